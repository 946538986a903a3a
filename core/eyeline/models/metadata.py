"""Model metadata and its stored form, readable without torch."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from eyeline.errors import EyelineError, wrap_os_errors
from eyeline.geometry.laeo import CALIBRATION
from eyeline.media.discovery import check_readable
from eyeline.models.head_prediction import CROP_CONTEXT, CROP_SIZE, CROP_SIZE_RANGE

MODEL_FORMAT_VERSION = 3
MAX_LSTM_WIDTH = 1024
HEAD_NETWORK_STORED_NAME = "HeadNetwork"
# Maps each JSON key of the model format to a field of ModelMetadata.
_FIELDS_BY_STORED_KEY = {
    "steps": "steps",
    "gaze_error_scale": "gaze_error_scale",
    "temporal": "temporal",
    "eyes": "eyes",
    "crop_size": "crop_size",
    "gaze_only": "gaze_only",
    "calibration": "calibration",
    "trained_on": "trained_on",
    "settings": "settings",
}


@dataclass(frozen=True)
class ModelMetadata:
    """A gaze model's configuration. The defaults are those of model format 1."""

    steps: int = 0  # completed training steps
    gaze_error_scale: float = 1.0  # calibration factor of the predicted uncertainty
    temporal: int = 0  # LSTM width; 0 for a single-frame model
    eyes: bool = False  # has an eye network; the backbone then runs at half resolution
    crop_size: int = CROP_SIZE  # pixels
    gaze_only: bool = False  # predicts no head pose, which the embedded network then provides
    calibration: tuple[float, float] = CALIBRATION  # slope and offset of the LAEO log odds
    trained_on: dict[str, list[list[float]]] = field(default_factory=dict)  # seconds, by video
    settings: dict[str, Any] = field(default_factory=dict)  # training configuration
    # Properties of an architecture, which are not stored:
    crop_context: float = CROP_CONTEXT  # crop side divided by head size
    clip_fps: float | None = None  # sampling rate of clips; None for consecutive frames

    def get_clip_stride(self, frame_duration_s: float) -> int:
        """Return the number of video frames between consecutive frames of a clip."""
        if self.clip_fps is None or frame_duration_s <= 0:
            return 1
        return max(int(round(1 / frame_duration_s, 2) // self.clip_fps), 1)

    def to_stored_dict(self) -> dict[str, Any]:
        return {key: getattr(self, name) for key, name in _FIELDS_BY_STORED_KEY.items()}


def read_configuration(path: Path, stored_name: str | None) -> dict[str, Any]:
    """Read an Eyeline model file's JSON header, whose `network` must be `stored_name` if given."""
    check_readable(path)
    try:
        with wrap_os_errors(path), safe_open(path, "np") as file:
            configuration = json.loads((file.metadata() or {}).get("eyeline", "{}"))
    except (SafetensorError, json.JSONDecodeError) as error:
        raise EyelineError(path, "not a safetensors model file") from error
    if "network" not in configuration or stored_name not in (None, configuration["network"]):
        raise EyelineError(path, f"not an Eyeline {stored_name or 'model'} file")
    if (version := configuration["format"]) > MODEL_FORMAT_VERSION:
        raise EyelineError(path, f"model format {version} requires a newer version of Eyeline")
    return dict(configuration)


def read_head_network_metadata(path: Path) -> ModelMetadata:
    stored = read_configuration(path, HEAD_NETWORK_STORED_NAME)
    metadata = ModelMetadata(
        **{name: stored[key] for key, name in _FIELDS_BY_STORED_KEY.items() if key in stored}
    )
    for key, (low, high) in ("temporal", (0, MAX_LSTM_WIDTH)), ("crop_size", CROP_SIZE_RANGE):
        if stored.get(key, low) not in range(low, high + 1):
            raise EyelineError(path, f"{key} {stored[key]!r:.40} is out of range {low} to {high}")
    return metadata
