"""Render the demo clip: three people in conversation."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import typer

from eyeline.geometry.camera import normalize_vectors
from eyeline.media.video_writer import open_video_writer
from recipes import backgrounds
from recipes.avatars import animation
from recipes.avatars.renderer import Lighting, Material, Model, Renderer
from recipes.avatars.rig import Avatar
from recipes.avatars.room import create_room

WIDTH, HEIGHT, FRAME_RATE, DURATION_S = 1280, 720, 25, 12
OVERSAMPLE = 2
EYE_TURN_S, HEAD_TURN_S = 0.15, 0.55  # the eyes arrive first
HEAD_ROTATION_FRACTION = 0.85  # of a turn; the eyes do the rest


@dataclass(frozen=True)
class Role:
    avatar: str
    eyes: tuple[float, float, float]
    body_yaw: float
    script: dict[float, str]  # from each time on, where they look
    speaks: tuple[float, float]


ROLES = {
    "left": Role(
        "White_M_3_Casual",
        (-0.52, -0.19, 1.68),
        -52,
        {0: "floor", 0.8: "right", 3.9: "middle", 7.4: "floor", 9.2: "middle"},
        (0.6, 3.8),
    ),
    "middle": Role(
        "Asian_F_2_Casual",
        (0.0, -0.13, 2.1),
        0,
        {0: "floor", 1.6: "camera", 4.4: "left", 7.2: "right", 10.8: "camera"},
        (4.4, 7.6),
    ),
    "right": Role(
        "Black_F_3_Busi",
        (0.52, -0.13, 1.66),
        52,
        {0: "left", 3.8: "floor", 7.8: "middle", 11.0: "floor"},
        (8.0, 10.8),
    ),
}
TARGET_POSITIONS = {name: role.eyes for name, role in ROLES.items()}
TARGET_POSITIONS |= {"floor": (0.0, 0.5, 1.2), "camera": (0.0, 0.0, 0.0)}
LIGHTING = Lighting(
    sky=np.array([0.52, 0.53, 0.56]),
    ground=np.array([0.26, 0.22, 0.19]),
    light_directions=normalize_vectors(
        np.array([(-0.5, -0.45, -0.75), (0.8, -0.2, -0.45), (0.2, -0.6, 0.8)])
    ),
    light_colors=np.array([(0.72, 0.68, 0.6), (0.26, 0.26, 0.3), (0.45, 0.36, 0.24)]),
)


def _ease_in_out(fraction: float) -> float:
    return float(0.5 - 0.5 * np.cos(np.pi * np.clip(fraction, 0, 1)))


def compute_gaze_angles(role: Role, time: float, duration: float) -> np.ndarray:
    """Yaw from the chest and pitch, in degrees, when a turn takes `duration`."""
    angles = np.zeros(2)
    for start, position in role.script.items():
        x, y, z = normalize_vectors(np.subtract(TARGET_POSITIONS[position], role.eyes))
        target_angles = np.degrees([np.arctan2(-x, -z), np.arcsin(-y)]) - (role.body_yaw, 0)
        angles += (target_angles - angles) * (
            _ease_in_out((time - start) / duration) if start else 1
        )
    return angles


def pose_avatar(avatar: Avatar, role: Role, time: float) -> tuple[np.ndarray, dict[str, float]]:
    phase = time + 7 * role.eyes[0]
    speech_level = _ease_in_out((time - role.speaks[0]) / 0.6) * _ease_in_out(
        (role.speaks[1] - time) / 0.6
    )
    sway = np.sin(phase * np.array([0.9, 2.3, 0.7])) * (1.2, 1 + 1.5 * speech_level, 2)
    head = np.r_[compute_gaze_angles(role, time, HEAD_TURN_S) * HEAD_ROTATION_FRACTION, 0] + sway
    eyes = (compute_gaze_angles(role, time, EYE_TURN_S) - head[:2]).clip(-28, 28)
    rotations = animation.create_look_rotations(head, eyes)
    rotations["Hips"] = animation.create_rotation(role.body_yaw)
    rotations["Spine"] = animation.create_rotation(
        0, 0.6 * np.sin(phase * 1.4), 0.8 * np.sin(phase * 0.6)
    )
    rotations |= animation.create_arm_rotations("Left", 84, 4, 16)
    rotations |= animation.create_arm_rotations(
        "Right", 84, 4 + 10 * speech_level, 16 + speech_level * (70 + 9 * np.sin(4 * time))
    )
    bones = avatar.compute_bone_transforms(rotations)
    bones[:, :3, 3] += role.eyes
    expression = animation.create_eyelid_expression(
        eyes[1], closed=0.12 + max(1 - abs(phase % 3.3 - 1) / 0.1, 0)
    )
    expression |= animation.create_symmetric_expression(
        smileClose=0.45 - 0.2 * speech_level, browUp=0.3 * speech_level
    )
    expression["AE_AA"] = speech_level * 0.5 * abs(np.sin(9 * time) * np.sin(3.7 * time))
    return bones, expression


def main(build_directory: Path, output_path: Path, seconds: float = DURATION_S) -> None:
    renderer = Renderer(WIDTH * OVERSAMPLE, HEIGHT * OVERSAMPLE)
    intrinsics = WIDTH * OVERSAMPLE, (WIDTH * OVERSAMPLE / 2, HEIGHT * OVERSAMPLE / 2)

    def read_frame() -> np.ndarray:
        return cv2.resize(renderer.read_pixels(), (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)

    renderer.begin_frame(*intrinsics, LIGHTING)
    Model(renderer, create_room()).draw(np.eye(4)[None], Material(), {})
    x, y = np.meshgrid(np.linspace(-1, 1, WIDTH), np.linspace(-0.7, 0.7, HEIGHT))
    blurred = cv2.GaussianBlur(read_frame()[..., :3], (0, 0), 3.5)
    background = (blurred * (1 - 0.22 * (x**2 + y**2))[..., None]).astype(np.uint8)

    avatars = [Avatar(build_directory / "avatars" / role.avatar) for role in ROLES.values()]
    models = [Model(renderer, avatar.parts) for avatar in avatars]
    with open_video_writer(output_path, WIDTH, HEIGHT, FRAME_RATE, quality=21) as write:
        for time in np.arange(0, seconds, 1 / FRAME_RATE).tolist():
            renderer.begin_frame(*intrinsics, LIGHTING)
            for role, avatar, model in zip(ROLES.values(), avatars, models, strict=True):
                bones, expression = pose_avatar(avatar, role, time)
                model.draw(bones, Material(skin=avatar.skin), expression)
            write(backgrounds.composite_over(read_frame(), background), time)


if __name__ == "__main__":
    typer.run(main)
