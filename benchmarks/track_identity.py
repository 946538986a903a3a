"""How often track ids persist when people cross, meet and reverse, or pass behind a pillar."""

from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import typer

from eyeline.analysis.analyzer import Analyzer
from eyeline.geometry import boxes
from eyeline.media.discovery import open_source
from eyeline.media.video_writer import open_video_writer
from eyeline.models.model_bundle import ModelBundle
from recipes import backgrounds
from recipes.render_set import RenderSet

WIDTH_PX, HEIGHT_PX, FPS = 640, 200, 25
SCENARIOS = ("pass", "meet and turn back", "pillar")


def generate_trajectories(scenario: str, rng: np.random.Generator) -> np.ndarray:
    """Return left edges (frames, people) in pixels, moving at 2 to 7 head sizes per second."""
    approach_x = np.arange(40, 240, rng.uniform(3.5, 12))
    pause_x = np.full(int(rng.uniform(0, 0.7) * FPS), 240)
    trajectory = np.r_[
        approach_x,
        pause_x,
        approach_x[::-1] if "back" in scenario else WIDTH_PX - 160 - approach_x[::-1],
    ]
    return np.c_[trajectory, WIDTH_PX - 160 - trajectory][:, : 1 if scenario == "pillar" else 2]


def run_scenario(
    scenario: str, bodies: RenderSet, analyzer: Analyzer, video: Path, seed: int
) -> list[bool]:
    """Return whether the track id persists, for each person detected at both ends of the clip."""
    rng = np.random.default_rng(seed)
    x_positions = generate_trajectories(scenario, rng)
    background = backgrounds.generate_background(rng, WIDTH_PX, HEIGHT_PX)
    people_shape = x_positions.shape[1:]
    sample_indices = rng.integers(len(bodies), size=people_shape)
    y_positions = rng.uniform(40, 52, people_shape)
    with open_video_writer(video, WIDTH_PX, HEIGHT_PX, FPS) as write_frame:
        for frame_index, row in enumerate(x_positions):
            image = background
            for index, left, top in zip(sample_indices, row, y_positions, strict=True):
                translation = np.array([[1, 0, left], [0, 1, top]])
                layer = cv2.warpAffine(bodies.images[index], translation, (WIDTH_PX, HEIGHT_PX))
                image = backgrounds.composite_over(layer, image)
            if scenario == "pillar":
                image[:, 275:365] = 90
            write_frame(image, frame_index / FPS)
    scenes = [scene for _, scene in analyzer.analyze(open_source(video), "")]

    def find_track_id(frame_index: int, index: int) -> int | None:
        box = bodies.labels["box"][sample_indices[index]] + np.tile(
            (x_positions[frame_index, index], y_positions[index]), 2
        )
        match_index = boxes.find_match(box, [head.box for head in scenes[frame_index].heads])
        return None if match_index is None else scenes[frame_index].heads[match_index].track

    end_track_ids = [
        (find_track_id(0, index), find_track_id(-1, index)) for index in range(len(sample_indices))
    ]
    return [first_id == last_id for first_id, last_id in end_track_ids if first_id and last_id]


def main(build_directory: Path, clips: int = 40, seed: int = 0) -> None:
    bodies, analyzer = RenderSet(build_directory / "bodies"), Analyzer(ModelBundle())
    with TemporaryDirectory() as temp_directory:
        for scenario in SCENARIOS:
            video, seeds = Path(temp_directory, "clip.mp4"), range(seed, seed + clips)
            results = [
                preserved
                for clip_seed in seeds
                for preserved in run_scenario(scenario, bodies, analyzer, video, clip_seed)
            ]
            print(f"{scenario}: {sum(results)} of {len(results)} keep their track")


if __name__ == "__main__":
    typer.run(main)
