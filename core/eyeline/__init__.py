"""Gaze estimation and mutual gaze (LAEO) detection in video."""

# Keeps `inspect.signature` working, as the result types are imported only for type checking.
from __future__ import annotations

import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from eyeline.errors import EyelineError
from eyeline.structures.scene import Head, Pair, Scene

if TYPE_CHECKING:
    from eyeline.evaluation.evaluator import EvaluationResult
    from eyeline.evaluation.report import TrainingReport
    from eyeline.review.agreement import Agreement
    from eyeline.review.summary import PairSummary

__all__ = [
    "EyelineError",
    "Head",
    "Pair",
    "Scene",
    "agreement",
    "analyze",
    "evaluate",
    "summary",
    "train",
]
PathArgument = str | os.PathLike[str]


def analyze(
    path: PathArgument,
    *,
    model: PathArgument | None = None,
    attention: PathArgument | None = None,
    template: PathArgument | None = None,
    device: str = "auto",
) -> Iterator[Scene]:
    """Yield a scene for every frame of a video, an image, or the files under a directory.

    An unreadable file raises EyelineError, after the directory's other files are analyzed.
    A damaged video yields its decodable frames and then issues a warning.
    """
    # Imported here so that `import eyeline` does not load torch.
    from eyeline.jobs.scene_iteration import iter_scenes
    from eyeline.models.registry import find_model_paths

    return iter_scenes(os.fspath(path), find_model_paths(model, attention, template), device)


def train(
    project: PathArgument | None,
    out: PathArgument,
    *,
    device: str = "auto",
    **settings: Any,
) -> TrainingReport | None:
    """Run `eyeline train`. `settings` are fields of `eyeline.training.config.TrainingConfig`.

    Under torchrun, only rank 0 returns a report.
    """
    from eyeline.training.config import TrainingConfig
    from eyeline.training.launcher import launch_training

    return launch_training(
        Path(project) if project else None,
        Path(out),
        TrainingConfig(**settings),
        device,
        _log_event,
    )


def evaluate(
    model: PathArgument | None = None,
    *,
    attention: PathArgument | None = None,
    project: PathArgument | None = None,
    imported: bool = False,
    datasets: dict[str, str] | None = None,
    split: Literal["train", "validation", "test"] = "test",
    device: str = "auto",
) -> EvaluationResult:
    """Run `eyeline evaluate`. `datasets` maps names such as "gaze360" to directories."""
    from eyeline.evaluation.evaluator import run_evaluation
    from eyeline.models.registry import find_model_paths
    from eyeline.training.event_log import EventReporter

    paths = find_model_paths(model, attention), Path(project) if project else None
    return run_evaluation(
        *paths, datasets or {}, split, imported, device, EventReporter(_log_event)
    )


def summary(
    project: PathArgument, *, basis: Literal["model", "reviewer", "consensus"] | None = None
) -> list[PairSummary]:
    """Return the rows of `eyeline export summary`."""
    from eyeline.jobs.exporting import summarize_sources
    from eyeline.review.source_intervals import IntervalBasis, load_source_intervals
    from eyeline.storage.project import Project

    with Project.open(Path(project), "read") as opened_project:
        return summarize_sources(
            load_source_intervals(opened_project, IntervalBasis(basis) if basis else None)
        )


def agreement(project: PathArgument) -> list[Agreement]:
    """Return the rows of `eyeline export agreement`."""
    from eyeline.review.agreement import compute_agreements
    from eyeline.storage.project import Project

    with Project.open(Path(project), "read") as opened_project:
        return compute_agreements(opened_project)


def _log_event(event: Any) -> None:
    if event.message:
        logging.getLogger("eyeline").log(
            logging.WARNING if event.is_error else logging.INFO, event.message
        )
