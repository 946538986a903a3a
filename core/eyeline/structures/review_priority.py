"""The priority by which the review queue orders its items."""

from eyeline.structures.annotations import Answer
from eyeline.structures.review_reasons import ReviewReason

_REASON_WEIGHTS = {
    ReviewReason.TWO_PAIRS: 0.15,
    ReviewReason.POOR_FIT: 0.03,
    ReviewReason.DEPTH: 0.03,
    ReviewReason.UNCERTAIN: 0.03,
    ReviewReason.AMBIGUOUS_HEAD: 0.1,
    ReviewReason.UNMATCHED_VERDICT: 2,
    ReviewReason.UNMATCHED_CORRECTION: 2,
}


def compute_review_priority(
    label: Answer | None, laeo: float | None, reasons: ReviewReason
) -> float:
    """Approximate the probability that `label`, or else the model's proposal, is wrong."""
    if laeo is None:
        error_probability = 0.3 * (label == Answer.YES)  # unusable for training without heads
    else:
        error_probability = {Answer.NO: laeo, Answer.UNSURE: 0.15}.get(
            label or Answer.YES, (1 - laeo) ** 2
        )
    return error_probability + sum(_REASON_WEIGHTS.get(reason, 0) for reason in reasons)
