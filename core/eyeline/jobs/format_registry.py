"""The registry of file formats, behind the command line, the menus and the file dialogs.

Functions are referenced as "module:function" and imported on first use, so that listing the
formats imports no reader or writer.
"""

from dataclasses import KW_ONLY, dataclass
from enum import Enum, Flag, StrEnum, auto
from pathlib import Path

from eyeline.errors import EyelineError
from eyeline.utils.file_names import OVERLAY_SUFFIX

TABLE_SUFFIXES = (".csv", ".txt")
# Suffixes of other programs' formats. An unknown suffix, as in `results.v2`, implies no format.
FOREIGN_SUFFIXES = (
    *(".tsv", ".xls", ".xlsx", ".ods", ".json", ".parquet", ".html", ".docx", ".zip", ".gz"),
    *(".gif", ".tif", ".tiff", ".bmp", ".webp"),
    *(".avi", ".mkv", ".mov", ".webm", ".wmv", ".mpg", ".mpeg", ".ts", ".flv", ".ogv"),
)


class ExportData(StrEnum):
    """A writer's input, from `structures.exported`. Each value references its loader."""

    INTERVALS = "eyeline.jobs.export_data:iter_intervals"  # Iterator[ExportedInterval]
    PAIR_FRAMES = "eyeline.jobs.export_data:iter_pair_frames"  # Iterator[PairFrame]
    SOURCE_PAIRS = "eyeline.jobs.export_data:load_source_pairs"  # SourcePairs
    SOURCE_TRACKS = "eyeline.jobs.export_data:load_source_tracks"  # SourceTracks
    SUMMARY = "eyeline.jobs.export_data:load_summary"  # RecordTable
    AGREEMENT = "eyeline.jobs.export_data:load_agreement"  # RecordTable
    POSES = "eyeline.jobs.pose_export:iter_poses"  # Iterator[ExportedPose]
    LABELS = "eyeline.jobs.label_export:load_labels"  # list[LabelRow]
    LABEL_REVIEWS = "eyeline.jobs.label_export:iter_label_reviews"  # Iterator[LabelReview]


class ExportScope(Enum):
    ALL_SOURCES = auto()  # one file for all selected sources
    PER_SOURCE = auto()  # one file for each selected source
    LABELS = auto()  # one file for the project's imported labels
    PROJECT = auto()  # one file that depends on neither the basis nor the selected source


class BasisUsage(Enum):
    SELECTABLE = auto()  # the file dialog offers each basis
    IMPLICIT = auto()  # the caller's basis or the default applies
    NONE = auto()  # verdicts do not affect the output


class ImportOption(Flag):
    """The `ImportOptions` that the window offers for a format."""

    NONE = 0
    SOURCE = auto()
    OVERWRITE = auto()
    TIERS = auto()
    UV_CHART = auto()
    BODY_BOXES = auto()  # with the video directory and type; each can be imported without files


@dataclass(frozen=True)
class ImportSpec:
    title: str | None  # menu text; None for no menu entry
    importer: str  # (ImportJob, ProgressReporter) -> Iterable[ImportResult]
    patterns: tuple[str, ...] = ()  # file dialog filter; empty to select a directory
    options: ImportOption = ImportOption.NONE
    shortcut: str = ""


@dataclass(frozen=True)
class ExportSpec:
    title: str | None  # menu text; None for no menu entry
    writer: str  # (data, Path) -> number of units written
    # None for a rendered format: `writer` is in the application and receives the ExportContext.
    data: ExportData | None
    suffixes: tuple[str, ...]  # accepted suffixes; the first is the default
    _: KW_ONLY
    unit: str | None = "row(s)"  # what the writer counts; None for a single figure
    stem_suffix: str = ""  # appended to the default file name; "-NAME" if empty
    scope: ExportScope = ExportScope.ALL_SOURCES
    basis_usage: BasisUsage = BasisUsage.SELECTABLE
    source_suffix: str | None = None  # of each file in an output directory; suffixes[0] if None
    file_lister: str | None = None  # Path -> list[Path], if the writer creates several files
    suffix_selects_encoding: bool = False  # the writer validates the suffix itself
    is_long_running: bool = False  # the window runs it in a subprocess, with a progress dialog
    shortcut: str = ""

    @property
    def supports_proposals(self) -> bool:
        """Whether unreviewed proposals accompany the verdicts if no basis is requested."""
        return self.data is ExportData.INTERVALS


@dataclass(frozen=True)
class FormatSpec:
    name: str
    import_spec: ImportSpec | None = None
    export_spec: ExportSpec | None = None


FORMATS = [
    FormatSpec(
        "ava-laeo",
        ImportSpec(
            "AVA-LAEO",
            "eyeline.jobs.ava_import:import_ava",
            options=ImportOption.BODY_BOXES,
            shortcut="Ctrl+I",
        ),
        ExportSpec(
            "AVA-LAEO",
            "eyeline.formats.ava:write_labels",
            ExportData.LABELS,
            TABLE_SUFFIXES,
            unit="label(s)",
            stem_suffix="-corrected",
            scope=ExportScope.LABELS,
            basis_usage=BasisUsage.IMPLICIT,
            shortcut="Ctrl+Shift+E",
        ),
    ),
    FormatSpec(
        "mgtr",
        ImportSpec(None, "eyeline.jobs.ava_import:import_ava", options=ImportOption.BODY_BOXES),
    ),
    FormatSpec("uco-laeo", ImportSpec("UCO-LAEO", "eyeline.jobs.uco_import:import_uco")),
    FormatSpec(
        "csv",
        ImportSpec(
            "Intervals or frames as CSV",
            "eyeline.jobs.interval_import:import_tables",
            ("*.csv", "*.tsv", "*.txt"),
            ImportOption.SOURCE | ImportOption.OVERWRITE,
        ),
        ExportSpec(
            "Intervals as CSV",
            "eyeline.formats.interval_table:write_intervals",
            ExportData.INTERVALS,
            TABLE_SUFFIXES,
            unit="interval(s)",
            stem_suffix="-intervals",
            shortcut="Ctrl+E",
        ),
    ),
    FormatSpec(
        "frames",
        export_spec=ExportSpec(
            "Frames as CSV",
            "eyeline.formats.interval_table:write_frames",
            ExportData.PAIR_FRAMES,
            TABLE_SUFFIXES,
        ),
    ),
    FormatSpec(
        "summary",
        export_spec=ExportSpec(
            None,
            "eyeline.formats.record_table:write_records",
            ExportData.SUMMARY,
            TABLE_SUFFIXES,
            unit="pair(s)",
            basis_usage=BasisUsage.IMPLICIT,
        ),
    ),
    FormatSpec(
        "plot",
        export_spec=ExportSpec(
            None,
            "export:write_plot",
            None,
            (".png", ".svg", ".pdf"),
            unit=None,
            stem_suffix="-summary",
            basis_usage=BasisUsage.IMPLICIT,
            suffix_selects_encoding=True,
        ),
    ),
    FormatSpec(
        "agreement",
        export_spec=ExportSpec(
            None,
            "eyeline.formats.record_table:write_records",
            ExportData.AGREEMENT,
            TABLE_SUFFIXES,
            scope=ExportScope.PROJECT,
            basis_usage=BasisUsage.NONE,
        ),
    ),
    FormatSpec(
        "elan",
        ImportSpec(
            "ELAN tiers",
            "eyeline.jobs.interval_import:import_elan",
            ("*.eaf",),
            ImportOption.SOURCE | ImportOption.OVERWRITE | ImportOption.TIERS,
        ),
        ExportSpec(
            "This video for ELAN",
            "eyeline.formats.elan:write_eaf",
            ExportData.SOURCE_PAIRS,
            (".eaf", ".xml"),
            unit="annotation(s)",
            stem_suffix="-laeo",
            scope=ExportScope.PER_SOURCE,
        ),
    ),
    FormatSpec(
        "cvat",
        ImportSpec(
            "CVAT tracks",
            "eyeline.jobs.track_import:import_cvat",
            ("*.xml", "*.zip"),
            ImportOption.SOURCE,
        ),
        ExportSpec(
            "Its tracks for CVAT",
            "eyeline.formats.cvat:write_cvat",
            ExportData.SOURCE_TRACKS,
            (".xml",),
            unit="track(s)",
            stem_suffix="-heads",
            scope=ExportScope.PER_SOURCE,
            basis_usage=BasisUsage.NONE,
        ),
    ),
    FormatSpec(
        "mot",
        ImportSpec(
            "MOT tracks",
            "eyeline.jobs.track_import:import_mot",
            ("*.txt", "*.csv"),
            ImportOption.SOURCE,
        ),
        ExportSpec(
            "Its tracks as MOT",
            "eyeline.formats.mot:write_mot",
            ExportData.SOURCE_TRACKS,
            (".txt", ".csv"),
            unit="track(s)",
            stem_suffix="-heads",
            scope=ExportScope.PER_SOURCE,
            basis_usage=BasisUsage.NONE,
            source_suffix="",
            file_lister="eyeline.formats.mot:list_mot_files",
        ),
    ),
    FormatSpec(
        "video",
        export_spec=ExportSpec(
            "Its overlay video",
            "export:write_overlay_video",
            None,
            (".mp4", ".m4v"),
            unit="frame(s)",
            stem_suffix=OVERLAY_SUFFIX,
            scope=ExportScope.PER_SOURCE,
            source_suffix=f"{OVERLAY_SUFFIX}.mp4",
            is_long_running=True,
        ),
    ),
    FormatSpec(
        "snapshot",
        export_spec=ExportSpec(
            None,
            "export:write_snapshot",
            None,
            (".png", ".jpg", ".jpeg", ".pdf"),
            unit="picture(s)",
            stem_suffix=OVERLAY_SUFFIX,
            scope=ExportScope.PER_SOURCE,
            source_suffix=f"{OVERLAY_SUFFIX}.png",
            suffix_selects_encoding=True,
        ),
    ),
    FormatSpec(
        "labels",
        export_spec=ExportSpec(
            "The labels' details",
            "eyeline.formats.label_table:write_label_reviews",
            ExportData.LABEL_REVIEWS,
            TABLE_SUFFIXES,
            unit="label(s)",
            stem_suffix="-review",
            scope=ExportScope.LABELS,
            basis_usage=BasisUsage.IMPLICIT,
        ),
    ),
    FormatSpec(
        "fits",
        export_spec=ExportSpec(
            "Fits",
            "eyeline.formats.pose_table:write_poses",
            ExportData.POSES,
            TABLE_SUFFIXES,
            unit="fit(s)",
            basis_usage=BasisUsage.NONE,
        ),
    ),
    FormatSpec(
        "densepose",
        ImportSpec(
            "DensePose fits",
            "eyeline.jobs.densepose_import:import_densepose",
            ("*_IUV.png", "*.pkl", "*.pt", "*.pth"),
            ImportOption.UV_CHART,
        ),
    ),
    FormatSpec(
        "panoptic", ImportSpec("CMU Panoptic", "eyeline.jobs.panoptic_import:import_panoptic")
    ),
]


def get_import_specs() -> dict[str, ImportSpec]:
    return {spec.name: spec.import_spec for spec in FORMATS if spec.import_spec}


def get_export_specs() -> dict[str, ExportSpec]:
    return {spec.name: spec.export_spec for spec in FORMATS if spec.export_spec}


def check_export_suffix(format_name: str, path: Path) -> None:
    """Raise if the suffix of `path` names a file format other than `format_name`."""
    specs, suffix = get_export_specs(), path.suffix.lower()
    spec = specs[format_name]
    if spec.suffix_selects_encoding or suffix in spec.suffixes or path.is_dir():
        return
    if suffix in FOREIGN_SUFFIXES or any(suffix in other.suffixes for other in specs.values()):
        expected = " or ".join(spec.suffixes)
        raise EyelineError(path, f"the suffix for {format_name} is {expected}, not {path.suffix}")
