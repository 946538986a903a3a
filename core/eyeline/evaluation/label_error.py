"""The error of LAEO gaze labels against Panoptic's ground truth geometry (supplement D.3)."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from eyeline.analysis.analyzer import fit_predicted_heads
from eyeline.datasets.depth_refinement import refine_depths
from eyeline.datasets.project_pairs import PAIR_DTYPE, compute_implied_gazes
from eyeline.errors import EyelineError
from eyeline.formats.panoptic import find_sequences
from eyeline.geometry.camera import compute_angle
from eyeline.jobs.panoptic_import import PairProposal, propose_pairs
from eyeline.models.model_bundle import ModelBundle
from eyeline.utils.json_records import map_stored_keys
from eyeline.utils.progress import ProgressReporter


@dataclass(frozen=True)
class LabelErrorScore:
    """Mean angles in degrees between the true gaze and the label implied by fitted head poses."""

    STORED_KEYS = map_stored_keys(
        "pairs", "depth_error", "estimated", "settled", "true_focal", "true_eyes"
    )

    pairs: int
    depth_error: float  # relative, with the assumed focal length
    estimated: float  # with the assumed focal length
    settled: float  # the same, after depth refinement
    true_focal: float  # with the true focal length
    true_eyes: float  # with the true focal length, and the true 2D eye positions


def evaluate_label_error(
    directory: Path, models: ModelBundle, reporter: ProgressReporter
) -> LabelErrorScore:
    proposals = [
        proposal
        for sequence in find_sequences(directory)
        for proposal in propose_pairs(sequence, models, reporter)
    ]
    if not proposals:
        raise EyelineError(directory, "multi-view voting found no LAEO pair")
    return score_label_error(proposals, models)


def score_label_error(proposals: list[PairProposal], models: ModelBundle) -> LabelErrorScore:
    true_eyes, assumed_eyes, true_focal_eyes, true_pixel_eyes = np.swapaxes(
        [_estimate_eye_positions(proposal, models) for proposal in proposals], 0, 1
    )
    rows = np.zeros(len(true_eyes), PAIR_DTYPE)
    rows["eyes"] = assumed_eyes
    predictions = np.array(
        [observation.prediction for proposal in proposals for observation in proposal.observations]
    )
    errors = (
        float(
            np.degrees(
                compute_angle(compute_implied_gazes(eyes), compute_implied_gazes(true_eyes))
            ).mean()
        )
        for eyes in (
            assumed_eyes,
            refine_depths(rows, predictions)["eyes"],
            true_focal_eyes,
            true_pixel_eyes,
        )
    )
    return LabelErrorScore(
        len(true_eyes), float(np.abs(assumed_eyes[..., 2] / true_eyes[..., 2] - 1).mean()), *errors
    )


def _estimate_eye_positions(proposal: PairProposal, models: ModelBundle) -> list[np.ndarray]:
    """Return eye positions (2, 3): ground truth, assumed focal, true focal, true focal and 2D."""
    true_eyes = np.array([observation.pose.eye for observation in proposal.observations])
    predictions = np.array([observation.prediction for observation in proposal.observations])
    assumed_eyes, true_focal_eyes = (
        fit_predicted_heads(predictions, camera, models.head_mesh)[1]
        for camera in (proposal.source.camera, proposal.view.camera)
    )
    return [
        true_eyes,
        assumed_eyes,
        true_focal_eyes,
        true_eyes * true_focal_eyes[:, 2:] / true_eyes[:, 2:],
    ]
