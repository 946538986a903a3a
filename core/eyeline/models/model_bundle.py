"""The loaded models of one analysis."""

from collections.abc import Sequence

import numpy as np

import eyeline_resources
from eyeline.geometry import boxes
from eyeline.geometry.head_mesh import get_embedded_mesh
from eyeline.models.embedded_target_predictor import EmbeddedTargetPredictor
from eyeline.models.head_detector import HeadDetector
from eyeline.models.locking import MODEL_LOAD_LOCK
from eyeline.models.protocols import SceneTargetPredictor
from eyeline.models.registry import load_gaze_predictor, load_gaze_target_predictor, load_head_mesh
from eyeline.models.runtime.devices import get_device_name, select_device
from eyeline.models.specs import ModelPaths

MAX_CENTER_OFFSET = 0.2  # head sizes between input and predicted box that trigger a second crop
GAZE_FIELDS = ["gaze", "gaze_error", "features"]


class ModelBundle:
    """Implements AnalysisModels."""

    def __init__(self, model_paths: ModelPaths | None = None, device: str = "auto") -> None:
        self.model_paths = model_paths or ModelPaths()
        gaze_path, gaze_target_path, mesh_path = self.model_paths.exclude_embedded()
        with MODEL_LOAD_LOCK:
            torch_device = select_device(device)
            self.device, device = get_device_name(torch_device), str(torch_device)
            embedded = load_gaze_predictor(eyeline_resources.HEAD_NETWORK, device)
            self.embedded_head_predictor = embedded
            self.gaze_predictor = load_gaze_predictor(gaze_path, device) if gaze_path else embedded
            is_gaze_only = self.gaze_predictor.metadata.gaze_only
            self._pose_predictor = embedded if is_gaze_only else self.gaze_predictor
            self.embedded_target_predictor: SceneTargetPredictor = EmbeddedTargetPredictor(
                eyeline_resources.GAZE_TARGET_NETWORK, torch_device
            )
            self._detector = HeadDetector(eyeline_resources.DETECTOR, torch_device)
            self.gaze_target_predictor = (
                load_gaze_target_predictor(gaze_target_path, device) if gaze_target_path else None
            )
            self.head_mesh = load_head_mesh(mesh_path) if mesh_path else get_embedded_mesh()

    def detect_heads(
        self, image: np.ndarray, detection_pixels: int, threshold: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """See `HeadDetector.__call__`."""
        return self._detector(image, detection_pixels, threshold)

    def predict_heads(self, images: Sequence[np.ndarray], input_boxes: np.ndarray) -> np.ndarray:
        """Return (n,) HEAD_PREDICTION_DTYPE for the head near each of (n, 4) `input_boxes`."""
        predictions = self._pose_predictor.predict(images, input_boxes)
        shift = np.abs(predictions["box"] - input_boxes).max(axis=1) / boxes.get_sizes(input_boxes)
        needs_retry = (shift > MAX_CENTER_OFFSET) & (predictions["is_head"] > 0.5)
        retry_indices = np.flatnonzero(needs_retry).tolist()
        predictions[retry_indices] = self._pose_predictor.predict(
            [images[i] for i in retry_indices], predictions["box"][retry_indices]
        )
        if self.gaze_predictor is not self._pose_predictor:
            gaze_predictions = self.gaze_predictor.predict(images, predictions["box"])
            predictions[GAZE_FIELDS] = gaze_predictions[GAZE_FIELDS]
        return predictions
