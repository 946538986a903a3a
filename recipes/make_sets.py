"""Write the two small sets of renders with known gaze that ship with Eyeline."""

from pathlib import Path

import numpy as np
import typer

import eyeline_resources
from recipes.render_set import RenderSet


def main(build_directory: Path) -> None:
    rng, clips = np.random.default_rng(0), RenderSet(build_directory / "clips")
    clips.to_dataset(np.arange(3, len(clips), 14)[:900, None], rng).save(eyeline_resources.REPLAY)
    RenderSet(build_directory / "held_out").to_dataset(np.arange(0, 1500, 3)[:, None], rng).save(
        eyeline_resources.GENERAL
    )


if __name__ == "__main__":
    typer.run(main)
