"""Where people in a conversation stand and look. The room's axes are those of a level camera."""

from collections.abc import Iterator

import numpy as np

from eyeline.geometry import boxes
from eyeline.geometry.camera import Camera, compute_angle, normalize_vectors, sample_cone
from recipes.avatars import animation
from recipes.avatars.rig import Avatar

MIN_AVERTED_ANGLE_RAD = np.radians(
    20
)  # a glance that is not at somebody misses them by at least this


def sample_positions(
    count: int, camera: Camera, tilt: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Eyes round a circle, and the map to a camera `tilt` degrees above that sees every head."""
    view = np.eye(4)
    view[:3, :3] = animation.create_rotation(pitch=-tilt)
    while True:
        turn = rng.uniform(0, 2 * np.pi) + 2 * np.pi * np.arange(count) / count
        ring = np.c_[np.cos(turn), rng.normal(0, 0.12, count), np.sin(turn)]
        ring *= rng.uniform(0.45, 0.9)
        view[:3, 3] = rng.normal(0, 0.2), -0.2, rng.uniform(2, 3.6) * camera.focal / camera.width
        eyes = ring @ view[:3, :3].T + view[:3, 3]
        heads = boxes.from_center(camera.project(eyes), 0.4 * camera.focal / eyes[:, [2, 2]])
        apart = (boxes.compute_intersections(heads, heads) > 0).sum() == count
        if apart and (heads == boxes.clip_to_image(heads, camera.width, camera.height)).all():
            return ring, view


def sample_gazes(
    eyes: np.ndarray, laeo_fraction: float, rng: np.random.Generator
) -> Iterator[tuple[int | None, np.ndarray]]:
    """Whom each looks at, and the direction. The others look past them, down, or away."""
    is_talking = rng.random() < laeo_fraction  # the first two, to each other
    for index, eye in enumerate(eyes):
        others = [other for other in range(len(eyes)) if other != index]
        lines, target = normalize_vectors(eyes[others] - eye), rng.integers(len(others))
        engaged = is_talking and index < 2
        if engaged or rng.random() < 0.4:
            target *= not engaged
            yield others[target], lines[target]
            continue
        gaze = lines[target]
        while compute_angle(lines, gaze).min() < MIN_AVERTED_ANGLE_RAD or not -0.3 < gaze[1] < 0.7:
            gaze = sample_cone(
                lines[target],
                normalize_vectors(rng.normal(size=(1, 2)))
                * rng.uniform(MIN_AVERTED_ANGLE_RAD, 1.7),
            )[0]
        yield None, gaze


def sample_posture(
    avatar: Avatar, eye: np.ndarray, gaze: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, dict[str, float]]:
    """The body, head and eyes each do part of the turn."""
    yaw, pitch = np.degrees([np.arctan2(-gaze[0], -gaze[2]), np.arcsin(-gaze[1])])
    neck, eyes = rng.normal(0, 20), rng.normal((0, 0.3 * pitch), (9, 5)).clip(-25, 22)
    head = np.array([neck, pitch - eyes[1], rng.normal(0, 4)])
    body = animation.create_rotation(yaw - neck - eyes[0])
    # Turns do not add up exactly, so the eyes make up the rest.
    x, y, z = gaze @ body @ animation.create_rotation(*head)
    rotations = animation.create_look_rotations(
        head, np.degrees([np.arctan2(-x, -z), np.arcsin(-y)])
    ) | {"Hips": body}
    for side in ("Left", "Right"):
        rotations |= animation.create_arm_rotations(side, 84, *rng.uniform(0, (15, 80)))
    bones = avatar.compute_bone_transforms(rotations)
    bones[:, :3, 3] += eye - bones[avatar.bones.index("Head"), :3, 3]
    return bones, animation.create_eyelid_expression(eyes[1], 0.1)
