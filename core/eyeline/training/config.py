"""The configuration of a training run. The defaults fine-tune the embedded model."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

import eyeline_resources
from eyeline.datasets.names import GAZE_TARGET_DATASETS, DatasetName
from eyeline.errors import EyelineError
from eyeline.models.head_prediction import CROP_SIZE_RANGE
from eyeline.utils.json_records import map_stored_keys

if TYPE_CHECKING:
    from eyeline.models.metadata import ModelMetadata

EMBEDDED_START, IMAGENET_START = "embedded", "imagenet"
GazeLoss = Literal["aleatoric", "pinball"]
PseudoLabelMode = Literal["weighted", "naive", "confident", "none"]
Loss3D = Literal["plane", "cosine", "none"]
_CHOICES = {"gaze_loss": GazeLoss, "pseudo": PseudoLabelMode, "loss_3d": Loss3D}
_RANGES = {
    "steps": (0, 10**8),
    "batch": (1, 4096),
    "rate": (1e-9, 1),
    "seed": (0, 2**32),
    "crop_size": CROP_SIZE_RANGE,
    "replay_weight": (0, 100),
    "symmetry_weight": (0, 100),
    "symmetry_ramp": (0, 1),
    "laeo_ramp": (0, 1),
    "scale_floor": (1e-4, 1),
}


def resolve_start_path(start: str) -> Path:
    return eyeline_resources.HEAD_NETWORK if start == EMBEDDED_START else Path(start)


@dataclass(frozen=True)
class TrainingConfig:
    """The keywords of `eyeline.train`. None selects a default for the model and the data size."""

    STORED_KEYS = map_stored_keys(
        *("start", "datasets", "temporal", "steps", "batch", "rate", "seed", "crop_size"),
        *("replay", "replay_weight", "gaze_loss", "symmetry", "pseudo", "loss_2d", "loss_3d"),
        *("symmetry_weight", "symmetry_ramp", "laeo_ramp", "scale_floor"),
    )

    start: str = EMBEDDED_START  # or IMAGENET_START, or the path of a model or a ResNet
    datasets: dict[str, str] = field(default_factory=dict)  # directories by DatasetName
    temporal: bool = False
    steps: int | None = None
    batch: int | None = None  # pairs per process, plus twice as many dataset heads
    rate: float | None = None  # peak learning rate
    seed: int = 0
    crop_size: int | None = None
    replay: bool | None = None  # distill from the initial model to prevent forgetting
    replay_weight: float | None = None
    gaze_loss: GazeLoss = "aleatoric"
    symmetry: bool = True
    pseudo: PseudoLabelMode = "weighted"
    loss_2d: bool = True
    loss_3d: Loss3D = "plane"
    # The supplement does not state the following values, so they are reconstructed.
    symmetry_weight: float = 0.1
    symmetry_ramp: float = 0.3  # ramp lengths are fractions of `steps`
    laeo_ramp: float | None = None
    scale_floor: float = 0.05  # radians

    def __post_init__(self) -> None:
        for name, (low, high) in _RANGES.items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                raise EyelineError(name, f"{value} is outside the range {low} to {high}")
        choice_fields = [
            (name, getattr(self, name), literal_type) for name, literal_type in _CHOICES.items()
        ]
        for name, value, literal_type in choice_fields + [
            ("dataset", dataset_name, DatasetName) for dataset_name in self.datasets
        ]:
            if value not in get_args(literal_type):
                raise EyelineError(
                    name, f"{value!r} is not one of {', '.join(get_args(literal_type))}"
                )
        if self.trains_gaze_targets and (
            gaze_datasets := self.datasets.keys() - GAZE_TARGET_DATASETS
        ):
            raise EyelineError(
                min(gaze_datasets),
                "a 3D gaze dataset cannot be combined with a gaze target dataset",
            )

    @property
    def trains_gaze_targets(self) -> bool:
        """Whether the run trains VATnet instead of a head network."""
        return bool(GAZE_TARGET_DATASETS & self.datasets.keys())

    def format_paths(self, format_path: Callable[[Path], str]) -> TrainingConfig:
        """Return a copy with `format_path` applied to `start` and to the dataset directories."""
        start = (
            self.start
            if self.start in (EMBEDDED_START, IMAGENET_START)
            else format_path(Path(self.start))
        )
        return replace(
            self,
            start=start,
            datasets={name: format_path(Path(path)) for name, path in self.datasets.items()},
        )

    def apply_model_defaults(self, metadata: ModelMetadata) -> TrainingConfig:
        """Fill in the defaults that depend on the initial model's `metadata`."""
        is_pretrained = metadata.steps > 0
        config = self.fill_defaults(
            replay=is_pretrained,
            crop_size=metadata.crop_size,
            batch=8 if is_pretrained else 16,
            laeo_ramp=0.24 if self.datasets and not is_pretrained else 0.0,
        )
        if config.replay and not (is_pretrained and config.crop_size == metadata.crop_size):
            raise EyelineError(
                "replay", "requires a trained model and its own crop_size; use --no-replay"
            )
        return config

    def apply_size_defaults(self, pair_count: int, head_count: int) -> TrainingConfig:
        """Fill in the defaults that depend on the number of training pairs and dataset heads."""
        sample_count = max(pair_count, head_count // 2)
        (epoch_count, max_steps) = (6, 10_000) if self.replay else (16, 200_000)
        # Small samples get a lower rate and a higher replay weight, to limit overfitting.
        rate = 3e-4 * min(max(sample_count / 200, 0.03), 1) ** 0.5 if self.replay else 1e-3
        weight = 0.2 * min(max(150 / max(sample_count, 1), 1) ** 0.5, 10)
        steps = min(max(sample_count * epoch_count // (self.batch or 1), 40), max_steps)
        return self.fill_defaults(steps=steps, rate=rate, replay_weight=weight)

    def fill_defaults(self, **defaults: Any) -> TrainingConfig:
        return replace(
            self, **{name: value for name, value in defaults.items() if getattr(self, name) is None}
        )
