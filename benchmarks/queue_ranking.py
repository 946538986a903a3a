"""Recall of flipped labels in the first 20% of the review queue, with 10% of the labels flipped."""

import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import typer

from benchmarks.rendered_conversations import import_conversations
from eyeline.jobs.analysis_process import AnalyzerProcess
from eyeline.jobs.pending_analysis import PendingAnalysis
from eyeline.models.specs import ModelPaths
from eyeline.review.queue import ReviewQueue
from eyeline.storage.predictions import mark_stale
from eyeline.storage.project import Project
from eyeline.structures.annotations import ALL_FRAMES
from eyeline.structures.review_queue import QueueFilter


def flip_labels(project: Project, label_ids: np.ndarray) -> None:
    with project.transaction() as connection:
        flipped_answer = "CASE answer WHEN 'yes' THEN 'no' ELSE 'yes' END"
        connection.executemany(
            f"UPDATE labels SET answer = {flipped_answer} WHERE id = ?", label_ids[:, None].tolist()
        )
        for source in project.sources.list_records():
            mark_stale(project, source.id, *ALL_FRAMES)


def main(conversations_directory: Path, rounds: int = 20) -> None:
    with tempfile.TemporaryDirectory() as temp_directory:
        import_conversations(conversations_directory, Path(temp_directory, "p.eyeline"))
        with (
            Project.open(Path(temp_directory, "p.eyeline"), "write") as project,
            closing(AnalyzerProcess(ModelPaths(), "auto", reserved_cores=0)) as process,
        ):
            list(PendingAnalysis(project, process, print).analyze_all())
            ((label_count, laeo_count),) = project.query(
                "SELECT count(*), total(answer = 'yes') FROM labels"
            )
            recalls = []
            for seed in range(rounds):
                flipped_ids = (
                    np.random.default_rng(seed).permutation(label_count)[: label_count // 10] + 1
                )
                flip_labels(project, flipped_ids)
                baseline_order = np.ravel(
                    project.query("SELECT id FROM labels ORDER BY answer DESC")
                )
                orders = ReviewQueue.from_filter(project, QueueFilter()).item_ids, baseline_order
                recalls.append(
                    [np.isin(flipped_ids, order[: label_count // 5]).mean() for order in orders]
                )
                flip_labels(project, flipped_ids)
    print(f"{label_count} pairs, {laeo_count / label_count:.0%} of them LAEO")
    for name, recall in zip(("the queue", "LAEO labels first"), np.transpose(recalls), strict=True):
        print(f"{name}: {recall.mean():.0%} of the errors on average, {recall.min():.0%} at worst")


if __name__ == "__main__":
    typer.run(main)
