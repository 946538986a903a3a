"""The ablations of the paper's supplement on rendered data, scaled down for two CPU cores."""

from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple, get_args

import numpy as np
import typer

from benchmarks.baseline_pairs import load_estimated_pairs, load_ground_truth_pairs
from benchmarks.rendered_conversations import ensure_rendered, load_ground_truth_heads
from benchmarks.scoring import run_parallel_jobs, train_and_score
from eyeline.datasets.head_crops import HeadDataset
from eyeline.evaluation.metrics import BinnedCurve, GazeScore
from eyeline.evaluation.plots import plot_scores, save_figure
from eyeline.geometry.camera import to_yaw_pitch
from eyeline.training.config import IMAGENET_START, GazeLoss, TrainingConfig

MAX_NARROW_YAW_DEG = 30
VARIANTS: dict[str, dict[str, Any]] = {
    "all four losses": {},
    "pinball": {"gaze_loss": "pinball"},
    "naive pseudo": {"pseudo": "naive"},
    "confident pseudo": {"pseudo": "confident"},
    "cosine 3D": {"loss_3d": "cosine"},
}


class Experiment(NamedTuple):
    config: TrainingConfig
    pairs: str | float = ""  # "fitted", or the relative noise on ground truth depths
    supervised_subset: str = ""  # heads with gaze labels: "all", or a "narrow" yaw range
    seed_count: int = 1


def build_experiments(steps: int, seed_count: int, crop_size: int) -> dict[str, Experiment]:
    base = TrainingConfig(IMAGENET_START, steps=steps, crop_size=crop_size)
    experiments = {
        name: Experiment(
            replace(base, **overrides), "fitted", seed_count=1 if overrides else seed_count
        )
        for name, overrides in VARIANTS.items()
    }
    for loss, symmetry in product(get_args(GazeLoss), (False, True)):
        # Losses on yaw and pitch converge more slowly.
        long_config = replace(base, gaze_loss=loss, symmetry=symmetry, steps=2 * steps)
        experiments[f"supervised, {loss}{' and symmetry' * symmetry}"] = Experiment(
            long_config, supervised_subset="all"
        )
    for noise, use_2d_loss in product((0.1, 0.3, 0.5), (True, False)):
        name = f"depth noise {noise}, {'with' if use_2d_loss else 'without'} 2D"
        experiments[name] = Experiment(
            replace(base, loss_2d=use_2d_loss), noise, seed_count=seed_count
        )
    experiments["narrow yaw"] = Experiment(base, supervised_subset="narrow")
    experiments["narrow yaw and pairs"] = Experiment(
        replace(base, laeo_ramp=0.24), "fitted", "narrow"
    )
    return experiments


def run_experiment(build_directory: Path, experiment: Experiment, seed: int) -> dict[str, Any]:
    heads, test_heads = (
        load_ground_truth_heads(ensure_rendered(build_directory, "none", split))
        for split in ("train", "test")
    )
    narrow_mask = np.abs(to_yaw_pitch(heads.gaze)[:, 0]) < np.radians(MAX_NARROW_YAW_DEG)
    supervised_sets: dict[str, list[HeadDataset]] = {
        "": [],
        "all": [heads],
        "narrow": [heads[narrow_mask]],
    }
    pairs = (
        load_ground_truth_pairs(build_directory, experiment.pairs, seed)
        if isinstance(experiment.pairs, float)
        else None
    )
    pairs = load_estimated_pairs(build_directory) if experiment.pairs == "fitted" else pairs
    return train_and_score(
        replace(experiment.config, seed=seed),
        pairs,
        supervised_sets[experiment.supervised_subset],
        test_heads,
    )


def main(
    build_directory: Path,
    output_directory: Path,
    steps: int = 150,
    seeds: int = 3,
    crop_size: int = 64,
) -> None:
    """BUILD_DIRECTORY holds the unpacked avatars. Results are cached in OUTPUT_DIRECTORY."""
    load_estimated_pairs(build_directory)
    for split in ("train", "test"):
        load_ground_truth_heads(ensure_rendered(build_directory, "none", split))
    experiments = build_experiments(steps, seeds, crop_size)
    jobs = [
        (name, seed)
        for name, experiment in experiments.items()
        for seed in range(experiment.seed_count)
    ]
    results = run_parallel_jobs(
        output_directory,
        {
            f"{name}, seed {seed}": partial(
                run_experiment, build_directory, experiments[name], seed
            )
            for name, seed in jobs
        },
    )
    print("| Run | All heads | Range over seeds | Frontal | Constant |")
    for name, experiment in experiments.items():
        scores = [results[f"{name}, seed {seed}"] for seed in range(experiment.seed_count)]
        errors, frontal_errors = (
            [score[key] for score in scores] for key in ("error", "frontal_error")
        )
        error_range = f"{min(errors):.1f} to {max(errors):.1f}" * (experiment.seed_count > 1)
        cells = np.mean(errors), error_range, np.mean(frontal_errors), scores[0]["constant_error"]
        print("| {} | {:.1f} | {} | {:.1f} | {:.1f} |".format(name, *cells))
    plotted = {
        name: results[f"{name}, seed 0"] for name in experiments if name.startswith("narrow")
    }
    for score in plotted.values():
        score |= {key: BinnedCurve(**score[key]) for key in ("by_yaw", "by_stated")}
    figure = plot_scores({name: GazeScore(**score) for name, score in plotted.items()})
    save_figure(figure, output_directory / "yaw.png")


if __name__ == "__main__":
    typer.run(main)
