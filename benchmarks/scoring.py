"""Model training, scoring and result caching for the training benchmarks."""

import json
import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from eyeline.datasets.head_crops import HeadDataset
from eyeline.datasets.project_pairs import PairDataset
from eyeline.evaluation.gaze_estimates import GazeEstimator
from eyeline.evaluation.metrics import score_gaze
from eyeline.models.checkpoints import save_weights
from eyeline.models.runtime.devices import select_device
from eyeline.training.config import TrainingConfig
from eyeline.training.gaze_task import train_head_network
from eyeline.training.initialization import load_initial_network
from eyeline.utils.json_records import write_json


def score_model(model_path: Path, heads: HeadDataset) -> dict[str, Any]:
    return asdict(score_gaze(GazeEstimator(model_path, select_device())(heads), heads.gaze))


def train_and_score(
    config: TrainingConfig,
    pairs: PairDataset | None,
    supervised_sets: list[HeadDataset],
    test_heads: HeadDataset,
) -> dict[str, Any]:
    torch.manual_seed(config.seed)
    network, metadata = load_initial_network(config.start)
    config = config.apply_model_defaults(metadata).apply_size_defaults(
        len(pairs or ()), sum(map(len, supervised_sets))
    )
    for _ in train_head_network(network, config, pairs, supervised_sets, select_device()):
        pass
    with TemporaryDirectory() as temp_directory:
        model_path = Path(temp_directory, "model.safetensors")
        save_weights(
            network,
            model_path,
            replace(metadata, crop_size=config.crop_size or 0).to_stored_dict(),
        )
        return score_model(model_path, test_heads)


def compute_cached(path: Path, compute: Callable[[], Any]) -> Any:
    """Return the JSON at `path`, writing `compute()` to it first if it does not exist."""
    if not path.exists():
        write_json(path, compute())
    return json.loads(path.read_bytes())


def run_parallel_jobs(directory: Path, jobs: dict[str, Callable[[], Any]]) -> dict[str, Any]:
    """Run `jobs` in single-threaded processes, which is faster than one multithreaded process."""
    context = multiprocessing.get_context("spawn")
    paths = [directory / f"{name}.json" for name in jobs]
    with ProcessPoolExecutor(os.cpu_count(), context, torch.set_num_threads, (1,)) as pool:
        return dict(zip(jobs, pool.map(compute_cached, paths, jobs.values()), strict=True))
