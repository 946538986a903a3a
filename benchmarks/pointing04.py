"""Head direction error on Pointing'04, whose file names end in the nominal tilt and pan."""

import re
from pathlib import Path

import numpy as np

import eyeline
from eyeline.geometry import boxes
from eyeline.geometry.camera import compute_angle, from_yaw_pitch, to_yaw_pitch


def compute_pointing_error(directory: Path, model: Path) -> float:
    """Return the mean error in degrees, after fitting a gain and an offset per axis.

    The fit is needed because the subjects turned less than the nominal angles.
    """
    nominal, head_directions = [], []
    for scene in eyeline.analyze(directory, model=model):
        if scene.heads:
            tilt, pan = re.findall(r"[-+]\d+", Path(scene.source).stem)
            nominal.append((int(pan), int(tilt)))
            head_directions.append(
                max(scene.heads, key=lambda head: boxes.get_sizes(np.array(head.box))).head
            )
    expected, measured = np.radians(nominal), to_yaw_pitch(np.array(head_directions) * (-1, -1, 1))
    fitted = [
        np.polyval(np.polyfit(measured_axis, expected_axis, 1), measured_axis)
        for measured_axis, expected_axis in zip(measured.T, expected.T, strict=True)
    ]
    return float(
        np.degrees(
            compute_angle(from_yaw_pitch(np.transpose(fitted)), from_yaw_pitch(expected))
        ).mean()
    )
