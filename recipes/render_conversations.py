"""Render conversations laid out as AVA-LAEO: videos, boxes and true labels, and the true gazes."""

from contextlib import ExitStack
from enum import StrEnum
from itertools import combinations, count, product
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import typer

from eyeline.formats.csv_writer import open_csv_writer
from eyeline.geometry.camera import Camera
from eyeline.media.video_writer import open_video_writer
from eyeline.training.augmentation import sample_log_uniform
from recipes import backgrounds
from recipes.avatars import scene_layout
from recipes.avatars.renderer import Model, Renderer
from recipes.avatars.rig import Avatar, list_avatar_directories
from recipes.render_heads import sample_lighting, sample_outfit

WIDTH, HEIGHT, FRAME_RATE, OVERSAMPLE = 854, 480, 7, 1.5
TILT = 35  # degrees
DIM_GAIN, DIM_NOISE = 0.25, 6  # a quarter of the brightness, and a deviation in grey levels
BODY = np.array(list(product((-0.25, 0.25), (-0.15, 1.55), (-0.05, 0.05))))  # from the eyes
TRUTH_COLUMNS = (
    *("film", "second", "person", "x1", "y1", "x2", "y2"),
    *(f"{name}_{axis}" for name in ("eye", "gaze") for axis in "xyz"),
)


class DomainShift(StrEnum):
    NONE = "none"
    ABOVE = "above"
    DIM = "dim"
    COVERED = "covered"


class RenderedPerson(NamedTuple):
    target: int | None
    body: np.ndarray
    head: np.ndarray
    eye: np.ndarray
    gaze: np.ndarray


class Actor:
    def __init__(
        self, renderer: Renderer, directory: Path, covered: bool, rng: np.random.Generator
    ):
        self.avatar = Avatar(directory)
        parts, self.material = sample_outfit(self.avatar, rng, legs=True, covered=covered)
        self.model, self.outline = Model(renderer, parts), self.avatar.get_outline(parts)


def render_shot(
    renderer: Renderer,
    actors: list[Actor],
    tilt: float,
    laeo_fraction: float,
    rng: np.random.Generator,
) -> tuple[np.ndarray, list[RenderedPerson]]:
    camera = Camera(WIDTH, HEIGHT, WIDTH * sample_log_uniform(rng, 0.85, 1.7))
    eyes, view = scene_layout.sample_positions(
        int(rng.choice([2, 2, 2, 2, 3, 3, 3, 4])), camera, tilt, rng
    )

    def box(points: np.ndarray, position: np.ndarray) -> np.ndarray:
        pixels = camera.project(points @ position[:3, :3].T + position[:3, 3])
        return np.r_[pixels.min(axis=0), pixels.max(axis=0)]

    center, people = (WIDTH * OVERSAMPLE / 2, HEIGHT * OVERSAMPLE / 2), []
    renderer.begin_frame(camera.focal * OVERSAMPLE, center, sample_lighting(rng))
    looks = list(scene_layout.sample_gazes(eyes, laeo_fraction, rng))
    for person_index, eye, (target, gaze) in zip(
        rng.permutation(len(actors)), eyes, looks, strict=False
    ):
        actor = actors[person_index]
        bones, expression = scene_layout.sample_posture(actor.avatar, eye, gaze, rng)
        actor.model.draw(view @ bones, actor.material, expression)
        head = view @ bones[actor.avatar.bones.index("Head")]
        body = box(eye + BODY + rng.normal(0, 0.02, 3), view)
        people.append(
            RenderedPerson(target, body, box(actor.outline, head), head[:3, 3], view[:3, :3] @ gaze)
        )
    layer = cv2.resize(renderer.read_pixels(), (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)
    return backgrounds.composite_over(
        layer, backgrounds.generate_background(rng, WIDTH, HEIGHT)
    ), people


def dim_image(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    gray = DIM_GAIN * cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    gray += DIM_NOISE * rng.standard_normal(gray.shape, np.float32)
    return cv2.cvtColor(gray.clip(0, 255).astype(np.uint8), cv2.COLOR_GRAY2RGB)


def main(
    build_directory: Path,
    output_directory: Path,
    video_count: int = 12,
    seconds: int = 30,
    shift: DomainShift = DomainShift.NONE,
    validation: bool = True,
    laeo_fraction: float = 0.6,
    seed: int = 0,
) -> None:
    """Each second of a video is one still shot, with its keyframe in the middle.

    In LAEO_FRACTION of the shots the first two people look at each other. In others they may.
    """
    rng, label_ids, avatars = (
        np.random.default_rng(seed),
        count(),
        list_avatar_directories(build_directory, validation),
    )
    renderer = Renderer(int(WIDTH * OVERSAMPLE), int(HEIGHT * OVERSAMPLE))
    with ExitStack() as stack:
        labels, bodies, truth = (
            stack.enter_context(open_csv_writer(output_directory / f"{name}.csv", header))
            for name, header in (("labels", ()), ("boxes", ()), ("truth", TRUTH_COLUMNS))
        )
        for video_name in (f"talk{seed}-{index:02}" for index in range(video_count)):
            chosen = rng.permutation(len(avatars))[:4]
            actors = [
                Actor(renderer, avatars[i], shift == DomainShift.COVERED, rng) for i in chosen
            ]
            with open_video_writer(
                output_directory / "films" / f"{video_name}.mp4", WIDTH, HEIGHT, FRAME_RATE
            ) as write:
                for second in range(seconds):
                    image, people = render_shot(
                        renderer, actors, TILT * (shift == DomainShift.ABOVE), laeo_fraction, rng
                    )
                    middle, keyframe = second * FRAME_RATE, (video_name, f"{second:04}")
                    for frame in range(
                        max(middle - FRAME_RATE // 2, 0), middle + FRAME_RATE // 2 + 1
                    ):
                        write(
                            dim_image(image, rng) if shift == DomainShift.DIM else image,
                            frame / FRAME_RATE,
                        )
                    for person_index, rendered_person in enumerate(people):
                        box = (
                            (rendered_person.body / np.tile((WIDTH, HEIGHT), 2)).clip(0, 1).round(3)
                        )
                        bodies([(*keyframe, *box, 12, person_index)])
                        truth(
                            [
                                (
                                    *keyframe,
                                    person_index,
                                    *np.r_[
                                        rendered_person.head,
                                        rendered_person.eye,
                                        rendered_person.gaze,
                                    ].round(4),
                                )
                            ]
                        )
                    for a, b in combinations(range(len(people)), 2):
                        mutual = people[a].target == b and people[b].target == a
                        labels([(next(label_ids), *keyframe, a, b, int(mutual))])


if __name__ == "__main__":
    typer.run(main)
