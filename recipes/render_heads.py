"""Render randomly dressed, posed and lit heads with their true pose and gaze."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import cv2
import numpy as np
import typer

from eyeline.training.augmentation import sample_log_uniform
from recipes.avatars import animation, props
from recipes.avatars.renderer import Lighting, Material, Model, Renderer
from recipes.avatars.rig import Avatar, Part, Surface, get_person_name, list_avatar_directories
from recipes.render_set import CLOSEUP_CONTEXT, CONTEXT, LABEL_DTYPE, RENDER_SIZE, RenderSet

OVERSAMPLE = 1.5
POSES_PER_OUTFIT = 25
HAIR_COLORS = np.array(
    [
        (0.06, 0.05, 0.05),
        (0.16, 0.11, 0.08),
        (0.32, 0.21, 0.13),
        (0.48, 0.28, 0.15),
        (0.55, 0.43, 0.28),
        (0.72, 0.6, 0.42),
        (0.62, 0.6, 0.58),
    ]
)
IRIS_COLORS = np.array(
    [(0.08, 0.05, 0.04), (0.22, 0.13, 0.07), (0.3, 0.3, 0.2), (0.33, 0.42, 0.5), (0.1, 0.07, 0.05)]
)


def sample_outfit(
    avatar: Avatar, rng: np.random.Generator, legs: bool = False, covered: bool = False
) -> tuple[list[Part], Material]:
    """`covered` is with a hat and a face mask."""
    hair = rng.choice(HAIR_COLORS) * rng.uniform(0.75, 1.2)
    head = avatar.bones.index("Head")
    volume = 0.0 if rng.random() < 0.5 or covered else rng.uniform(0, 0.022)
    outermost = Surface.WIG if avatar.has_wig else Surface.BODY
    parts = [
        _deform_part(part, volume * (part.surface == outermost), legs, rng) for part in avatar.parts
    ]
    if rng.random() < 0.22:
        parts += props.create_glasses(rng, head)
    if covered:
        parts += props.create_hat(rng, head, 1.17) + props.create_face_mask(rng, head)
    elif rng.random() < 0.12 and volume < 0.005:
        parts += props.create_hat(rng, head)
    elif rng.random() < 0.15:
        parts += props.create_hair_bun(rng, head, hair)
    clothes = (rng.random(3) * 0.5 + rng.random() * 0.7) * rng.uniform(0.1, 1)
    return parts, Material(
        skin=avatar.skin,
        hair=(*hair, rng.choice([0, 0.7, 1, 1])),
        clothes=(*clothes, rng.random() < 0.7),
        beard=rng.uniform(0.3, 1) * (rng.random() < 0.25 and not avatar.has_wig),
        strand_scale=(rng.uniform(0.04, 0.3), np.exp(rng.uniform(-3.5, -0.5))),
        gloss=rng.uniform(0, 0.08),
        iris=(*rng.choice(IRIS_COLORS) * rng.uniform(0.6, 1.3), rng.random() < 0.7),
        eye_shade=(rng.uniform(0.5, 1), rng.uniform(10, 70), rng.uniform(0, 1.5)),
    )


def _deform_part(part: Part, volume: float, legs: bool, rng: np.random.Generator) -> Part:
    """Ruffle the hair, and drop the legs unless they will be in view."""
    positions = part.positions
    if volume:
        _, y, z = positions.T
        scalp = np.clip((z * 0.6 - y - 0.05) / 0.03, 0, 1)
        if part.surface == Surface.WIG:
            scalp = np.clip(z / 0.06, 0.2, 1)
        waves = np.sin(positions @ rng.normal(0, rng.uniform(30, 150), (3, 5))).mean(axis=1)
        outward = positions - (0, 0, 0.08)
        outward /= np.linalg.norm(outward, axis=1, keepdims=True)
        positions = positions + outward * (scalp * volume * (1 + 1.2 * waves))[:, None]
    upper = legs | (positions[part.triangles[:, 0], 1] < 0.75)
    return replace(part, positions=positions, triangles=part.triangles[upper])


def sample_lighting(rng: np.random.Generator) -> Lighting:
    directions = rng.normal(size=(3, 3)) + np.array([0, -0.6, -0.4])
    tint = 1 + rng.normal(0, 0.1, (4, 3))
    ambient = rng.uniform(0.05, 0.7) * tint[3]
    return Lighting(
        sky=ambient,
        ground=ambient * rng.uniform(0.15, 0.9),
        light_directions=directions / np.linalg.norm(directions, axis=1, keepdims=True),
        light_colors=tint[:3] * (rng.random(3) * (1.2, 0.6, 0.35))[:, None],
    )


def sample_pose(
    rng: np.random.Generator, closeup: bool
) -> tuple[dict[str, np.ndarray], dict[str, float]]:
    """Close-ups are for the eyes, so they face the camera more, and roam and blink more."""
    head = np.clip(rng.normal((0, -3, 0), (26, 17, 8)), (-65, -45, -25), (65, 40, 25))
    # People's eyes tend to lead their heads.
    eyes = np.clip(rng.normal(head[:2] * 0.15, (14, 9)), (-36, -28), (36, 22))
    yaw = rng.uniform(-115, 115) if rng.random() < 0.6 else rng.uniform(-180, 180)
    if closeup and rng.random() < 0.7:
        yaw, eyes = rng.normal(0, 40), np.clip(rng.normal(0, (19, 11)), (-42, -30), (42, 24))
    body = animation.create_rotation(pitch=rng.normal(-3, 11)) @ animation.create_rotation(
        yaw - head[0], rng.normal(-2, 6)
    )
    rotations = {"Hips": body} | animation.create_look_rotations(head, eyes)
    for side in ("Left", "Right"):
        raised = rng.random() < 0.2
        swing = (rng.uniform(30, 80), rng.uniform(90, 145)) if raised else rng.uniform(0, (30, 90))
        rotations |= animation.create_arm_rotations(side, rng.uniform(65, 88), *swing)
    closed = 1.0 if rng.random() < 0.03 + 0.04 * closeup else rng.uniform(-0.15, 0.3)
    expression = animation.create_eyelid_expression(eyes[1], closed)
    for name in ("smileOpen", "smileClose", "squint", "browUp", "browDown"):
        if rng.random() < 0.25:
            expression |= animation.create_symmetric_expression(**{name: rng.uniform(0, 0.9)})
    expression[str(rng.choice(["AE_AA", "UW_U", "MouthOpen"]))] = max(rng.normal(0, 0.35), 0)
    return rotations, expression


def sample_clip(
    frames: int, closeup: bool, rng: np.random.Generator
) -> Iterator[tuple[dict[str, np.ndarray], dict[str, float], float, Lighting]]:
    """Rotations, expression, distance and light, with the head turning and the eyes jumping."""
    rotations, expression = sample_pose(rng, closeup)
    distance, lighting = sample_log_uniform(rng, 0.7, 6), sample_lighting(rng)
    speed = rng.normal(0, (1, 0.5, 0.3)) * sample_log_uniform(rng, 0.2, 7)  # degrees a frame
    bend, jump = rng.normal(0, 0.3), rng.integers(-2 * frames, 2 * frames)
    saccade = animation.create_rotation(*rng.normal(0, (12, 5)))
    for time in range(-(frames // 2), frames // 2 + 1):
        moved = {
            "Head": rotations["Head"] @ animation.create_rotation(*speed * (time + bend * time**2))
        }
        if 0 < jump <= time or time <= jump < 0:
            moved |= {eye: rotations[eye] @ saccade for eye in ("LeftEye", "RightEye")}
        yield rotations | moved, expression, distance, lighting


def render_outfit(
    renderer: Renderer, avatar: Avatar, context: float, frames: int, rng: np.random.Generator
) -> list[tuple[np.ndarray, np.ndarray]]:
    parts, material = sample_outfit(avatar, rng)
    model = Model(renderer, parts)
    outline, face_size = avatar.get_outline(parts), avatar.get_face_size()
    rendered = []
    clips = (
        sample_clip(frames, context <= CLOSEUP_CONTEXT, rng)
        for _ in range(POSES_PER_OUTFIT // frames)
    )
    for rotations, expression, distance, lighting in chain.from_iterable(clips):
        bones = avatar.compute_bone_transforms(rotations)
        head = bones[avatar.bones.index("Head")].copy()
        # With the eyes on the optical axis, the camera frame is this head's own view.
        bones[:, :3, 3] += (0, 0, distance) - head[:3, 3]
        points = outline @ head[:3, :3].T + (0, 0, distance)
        flat = points[:, :2] / points[:, 2:]
        low, high = flat.min(axis=0), flat.max(axis=0)
        focal = RENDER_SIZE / context / (high - low).max()
        middle = np.array([RENDER_SIZE / 2, RENDER_SIZE / 2 if context < 2.5 else RENDER_SIZE / 4])
        eye = middle - focal * (low + high) / 2
        renderer.begin_frame(focal * OVERSAMPLE, tuple(eye * OVERSAMPLE), lighting)
        model.draw(bones, material, expression)
        label = np.zeros((), LABEL_DTYPE)
        label["box"] = np.r_[eye + focal * low, eye + focal * high]
        label["eye"], label["rotation"], label["distance"] = eye, head[:3, :3], distance
        label["face_size"] = face_size * focal / distance
        label["gaze"] = -bones[avatar.bones.index("LeftEye"), :3, 2]
        label["forward"] = -head[:3, 2]
        label["is_head"] = 1
        image = cv2.resize(
            renderer.read_pixels(), (RENDER_SIZE, RENDER_SIZE), interpolation=cv2.INTER_AREA
        )
        rendered.append((image, label))
    return rendered


def main(
    build_directory: Path,
    name: str,
    count: int,
    context: float = CONTEXT,
    validation: bool = False,
    frames: int = 1,
    seed: int = 0,
) -> None:
    """Write COUNT renders whose side is CONTEXT times the head's, in clips of FRAMES."""
    rng = np.random.default_rng(seed)
    avatars = list_avatar_directories(build_directory, validation)
    renderer = Renderer(int(RENDER_SIZE * OVERSAMPLE), int(RENDER_SIZE * OVERSAMPLE))
    rendered: list[tuple[np.ndarray, np.ndarray]] = []
    while len(rendered) < count:
        directory = avatars[rng.integers(len(avatars))]
        avatar = Avatar(directory)
        for _ in range(3 if avatar.has_wig else 2):
            for image, label in render_outfit(renderer, avatar, context, frames, rng):
                label["origin"] = get_person_name(directory)
                rendered.append((image, label))
    RenderSet.save(build_directory / name, rendered[:count])


if __name__ == "__main__":
    typer.run(main)
