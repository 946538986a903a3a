"""The interfaces between models and their callers. All arrays are NumPy arrays."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from eyeline.geometry.head_mesh import HeadMesh
from eyeline.models.metadata import ModelMetadata
from eyeline.models.specs import ModelPaths

type HeadBoxes = Mapping[Hashable, np.ndarray]  # (4,) boxes in pixels, by track key


class GazePredictor(Protocol):
    """Predicts 3D gaze. A `metadata.gaze_only` model need only set `gaze` and `gaze_error`."""

    metadata: ModelMetadata

    def predict(self, images: Sequence[np.ndarray], boxes: np.ndarray, /) -> np.ndarray:
        """Return (n,) HEAD_PREDICTION_DTYPE for n RGB `images` and (n, 4) `boxes`; n may be 0."""
        ...

    def predict_clips(self, clips: np.ndarray, /) -> np.ndarray:
        """Reduce (n, CLIP_LENGTH) outputs of `predict` to (n,) for each clip's center frame."""
        ...


class GazeTargetPredictor(Protocol):
    """Predicts 2D gaze targets. A recurrent model keeps one state per key of `head_boxes`."""

    def predict(
        self, image: np.ndarray, head_boxes: HeadBoxes, crop_boxes: HeadBoxes | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return (n, 64, 64) heatmaps and (n,) in-frame probabilities (NaN if not predicted).

        A model that crops heads uses `crop_boxes`, if given, in place of its own margin.
        """
        ...


class TargetProbabilities(NamedTuple):
    """The gaze targets of one frame. The first axis of each field is the observer."""

    heatmaps: np.ndarray  # (n, rows, columns), each summing to 1
    inside: np.ndarray  # (n,): the target is in the frame
    camera: np.ndarray  # (n,): the target is the camera
    people: np.ndarray  # (n, n): the target is the column's head


class SceneTargetPredictor(Protocol):
    """Predicts gaze targets in two stages, so that nearby frames can share scene features."""

    def encode_scene(self, image: np.ndarray) -> Any:
        """Return opaque features of an RGB `image`."""
        ...

    def decode_heads(
        self,
        scene_features: Any,
        image_size: np.ndarray,
        boxes: np.ndarray,
        cues: np.ndarray,
        head_features: np.ndarray,
    ) -> list[TargetProbabilities]:
        """Return a result for each frame. `boxes` (pixels) and the rest are (frame, head, ...)."""
        ...


class AnalysisModels(Protocol):
    """The models of one analysis, as `ModelBundle` provides them."""

    model_paths: ModelPaths
    device: str  # display name
    gaze_predictor: GazePredictor
    embedded_head_predictor: GazePredictor  # `gaze_predictor` itself, unless that is replaced
    embedded_target_predictor: SceneTargetPredictor
    gaze_target_predictor: GazeTargetPredictor | None  # replaces the embedded targets
    head_mesh: HeadMesh

    def detect_heads(
        self, image: np.ndarray, detection_pixels: int, threshold: float
    ) -> tuple[np.ndarray, np.ndarray]: ...

    def predict_heads(self, images: Sequence[np.ndarray], boxes: np.ndarray, /) -> np.ndarray: ...
