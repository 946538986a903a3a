"""Files that ship with Eyeline. `recipes/` rebuilds them."""

from pathlib import Path

_DIRECTORY = Path(__file__).parent

DETECTOR = _DIRECTORY / "detector.safetensors"
HEAD_NETWORK = _DIRECTORY / "head_network.safetensors"
GAZE_TARGET_NETWORK = _DIRECTORY / "gaze_target.safetensors"
REPLAY = _DIRECTORY / "replay.npz"
GENERAL = _DIRECTORY / "general.npz"
TEMPLATE = _DIRECTORY / "template.json"
DEMO = _DIRECTORY / "demo.mp4"
ICON = _DIRECTORY / "icon.svg"
