"""Results of import jobs, which the application converts to text."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class IntervalImportResult:
    source_name: str
    interval_count: int
    new_count: int
    skipped_count: int = 0  # annotations that are predictions or in unselected tiers
    # The project's name for each person that the file names differently, matched by head boxes.
    project_names: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class TrackImportResult:
    source_name: str
    track_count: int
    new_box_count: int


@dataclass(frozen=True)
class CreatedPeople:
    names: list[str]


@dataclass(frozen=True)
class SkippedTiers:
    names: list[str]


@dataclass(frozen=True)
class SkippedPredictions:
    row_count: int


@dataclass(frozen=True)
class LabelImportResult:
    """The project's totals after the import. None for a count that the format cannot leave."""

    project_name: str
    label_count: int
    missing_video_count: int | None = None
    missing_boxes_count: int | None = None


@dataclass(frozen=True)
class DensePoseImportResult:
    mesh_name: str
    fitted_count: int
    fragment_count: int  # detections with too few pixels to fit
    placeholder_count: int  # IUV images added as sources because the input image is missing


@dataclass(frozen=True)
class PanopticImportResult:
    keyframe_count: int
    view_count: int


type ImportResult = (
    IntervalImportResult
    | TrackImportResult
    | CreatedPeople
    | SkippedTiers
    | SkippedPredictions
    | LabelImportResult
    | DensePoseImportResult
    | PanopticImportResult
)
