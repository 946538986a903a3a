"""Bone rotations and expressions for a person who looks somewhere. Angles are in degrees."""

import numpy as np
from scipy.spatial.transform import Rotation


def create_rotation(yaw: float = 0, pitch: float = 0, roll: float = 0) -> np.ndarray:
    """Positive yaw faces image left and positive pitch faces up."""
    return np.asarray(Rotation.from_euler("YXZ", [yaw, -pitch, roll], degrees=True).as_matrix())


def create_look_rotations(head: np.ndarray, eyes: np.ndarray) -> dict[str, np.ndarray]:
    """Head (yaw, pitch, roll) relative to the chest; eyes (yaw, pitch) relative to the head."""
    neck = create_rotation(*head * 0.4)
    return {
        "Neck": neck,
        "Head": neck.T @ create_rotation(*head),
        "LeftEye": create_rotation(*eyes),
        "RightEye": create_rotation(*eyes),
    }


def create_arm_rotations(
    side: str, drop: float, forward: float, elbow: float
) -> dict[str, np.ndarray]:
    """Lower an arm from the T pose, swing it forward and bend it."""
    sign = 1 if side == "Left" else -1
    fingers = ("Index", "Middle", "Ring", "Pinky")
    return {
        f"{side}Shoulder": create_rotation(roll=sign * drop * 0.1),
        f"{side}Arm": create_rotation(pitch=forward) @ create_rotation(roll=sign * drop * 0.9),
        f"{side}ForeArm": create_rotation(yaw=sign * elbow),
    } | {
        f"{side}Hand{name}{i}": create_rotation(roll=sign * 18)
        for name in fingers
        for i in (1, 2, 3)
    }


def create_symmetric_expression(**amounts: float) -> dict[str, float]:
    return {side + name: amount for name, amount in amounts.items() for side in "LR"}


def create_eyelid_expression(eye_pitch: float, closed: float = 0.0) -> dict[str, float]:
    """Lids follow the eyes up and down."""
    lowered = min(max(-eye_pitch, 0) / 55 + closed, 1.0)
    return create_symmetric_expression(eyeClose=lowered, eyeOpen=max(eye_pitch, 0) / 30)
