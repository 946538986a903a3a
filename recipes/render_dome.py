"""Render a conversation from 31 cameras, laid out as a sequence of CMU Panoptic."""

import json
from pathlib import Path

import cv2
import numpy as np
import typer

from eyeline.formats.panoptic import FRAME_RATE, SKELETON_DIRECTORY_NAME
from eyeline.geometry.camera import normalize_vectors
from eyeline.geometry.head_mesh import get_embedded_mesh
from eyeline.geometry.multiview import FACE_JOINTS
from recipes import backgrounds
from recipes.avatars import scene_layout
from recipes.avatars.renderer import Renderer
from recipes.avatars.rig import list_avatar_directories
from recipes.render_conversations import Actor
from recipes.render_heads import sample_lighting

# Panoptic's lens and dome, at two thirds of its resolution.
WIDTH, HEIGHT, FOCAL = 1280, 720, 940
CAMERA_COUNT, RADIUS, EYE_HEIGHT = 31, 2.7, 1.6
LIMBS = ("Arm", "ForeArm", "Hand", "UpLeg", "Leg", "Foot")
BONES = ["Neck", "Head", "Hips", *(side + limb for side in ("Left", "Right") for limb in LIMBS)]


def create_views(rng: np.random.Generator) -> list[np.ndarray]:
    """From the world, whose y points down, to each."""
    views = []
    for index in range(CAMERA_COUNT):
        turn, height = 2 * np.pi * index / CAMERA_COUNT, rng.uniform(1, 3.2)
        position = np.array([RADIUS * np.cos(turn), -height, RADIUS * np.sin(turn)])
        forward = normalize_vectors(rng.normal((0, -1.2, 0), 0.1) - position)
        right = normalize_vectors(np.cross((0, 1, 0), forward))
        rotation = np.array([right, np.cross(forward, right), forward])
        views.append(np.vstack([np.c_[rotation, -rotation @ position], (0, 0, 0, 1)]))
    return views


def compute_joints(actor: Actor, bones: np.ndarray) -> list[float]:
    """As joints19, in centimetres."""
    avatar, rest = actor.avatar, np.zeros((19, 3))
    rest[:15] = [avatar.pivots[name] for name in BONES]
    rest[FACE_JOINTS] = get_embedded_mesh().get_points(
        "nose", "left_eye", "left_ear", "right_eye", "right_ear"
    )
    moves = bones[[avatar.bones.index(name) for name in BONES + ["Head"] * 4]]
    placed = (moves[:, :3, :3] @ rest[..., None])[..., 0] + moves[:, :3, 3]
    return list(np.c_[100 * placed, np.full(19, 0.8)].round(2).ravel())


def main(build_directory: Path, output_directory: Path, seconds: int = 80, seed: int = 0) -> None:
    """Three people, a new pose each second. truth.json lists who looks at each other."""
    rng, avatars = (
        np.random.default_rng(seed),
        list_avatar_directories(build_directory, validation=True),
    )
    renderer, views, truth = Renderer(WIDTH, HEIGHT), create_views(rng), {}
    centers = rng.normal((WIDTH / 2, HEIGHT / 2), 8, (CAMERA_COUNT, 2))
    room_images = [backgrounds.generate_background(rng, WIDTH, HEIGHT) for _ in views]
    (output_directory / SKELETON_DIRECTORY_NAME).mkdir(parents=True, exist_ok=True)
    for second in range(seconds):
        if second % 10 == 0:
            actors = [
                Actor(renderer, avatars[i], False, rng) for i in rng.permutation(len(avatars))[:3]
            ]
        turns = rng.uniform(0, 2 * np.pi) + rng.normal(2 * np.pi * np.arange(3) / 3, 0.15)
        eyes = np.c_[np.cos(turns), rng.normal(0, 0.1, 3), np.sin(turns)] * rng.uniform(0.6, 1)
        eyes[:, 1] -= EYE_HEIGHT
        looks, frame = list(scene_layout.sample_gazes(eyes, 0.5, rng)), round(second * FRAME_RATE)
        posed = [
            scene_layout.sample_posture(actor.avatar, eye, gaze, rng)
            for actor, eye, (_, gaze) in zip(actors, eyes, looks, strict=True)
        ]
        truth[frame] = [a for a, (b, _) in enumerate(looks) if b is not None and looks[b][0] == a]
        bodies = [{"id": n, "joints19": compute_joints(actors[n], posed[n][0])} for n in range(3)]
        (output_directory / SKELETON_DIRECTORY_NAME / f"body3DScene_{frame:08}.json").write_text(
            json.dumps({"bodies": bodies})
        )
        for node, view in enumerate(views):
            renderer.begin_frame(FOCAL, tuple(centers[node] + 0.5), sample_lighting(rng))
            for actor, (bones, expression) in zip(actors, posed, strict=True):
                actor.model.draw(view @ bones, actor.material, expression)
            image = backgrounds.composite_over(renderer.read_pixels(), room_images[node])
            path = output_directory / f"hdImgs/00_{node:02}/00_{node:02}_{frame:08}.jpg"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(cv2.imencode(".jpg", image[..., ::-1])[1].tobytes())
    calibrations = [
        {"name": f"00_{node:02}", "type": "hd", "resolution": [WIDTH, HEIGHT], "distCoef": [0] * 5}
        | {"K": [[FOCAL, 0, x], [0, FOCAL, y], [0, 0, 1]], "R": view[:3, :3].tolist()}
        | {"t": (100 * view[:3, 3:]).tolist()}
        for node, (view, (x, y)) in enumerate(zip(views, centers.tolist(), strict=True))
    ]
    (output_directory / "truth.json").write_text(json.dumps(truth))
    (output_directory / f"calibration_{output_directory.name}.json").write_text(
        json.dumps({"cameras": calibrations})
    )


if __name__ == "__main__":
    typer.run(main)
