"""Precision of multi-view LAEO voting, and gaze label error, on a rendered Panoptic sequence."""

import json
from pathlib import Path

import typer

from eyeline.evaluation.label_error import score_label_error
from eyeline.formats.panoptic import find_sequences
from eyeline.jobs.panoptic_import import propose_pairs
from eyeline.models.model_bundle import ModelBundle
from eyeline.utils.progress import WarningCollector


def main(directory: Path) -> None:
    ground_truth, models = json.loads((directory / "truth.json").read_bytes()), ModelBundle()
    proposals = propose_pairs(find_sequences(directory)[0], models, WarningCollector())
    proposed_pairs = {
        str(proposal.frame): [observation.body.id for observation in proposal.observations]
        for proposal in proposals
    }
    correct_count = sum(ground_truth[frame] == pair for frame, pair in proposed_pairs.items())
    laeo_count = sum(map(bool, ground_truth.values()))
    print(f"{len(ground_truth)} seconds with {laeo_count} LAEO pairs")
    print(f"{correct_count} of {len(proposed_pairs)} proposals are correct")
    print(score_label_error(proposals, models))


if __name__ == "__main__":
    typer.run(main)
