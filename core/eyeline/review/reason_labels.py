"""The labels of review reasons, and the reasons that blind mode may show."""

from eyeline.structures.review_reasons import ReviewReason

BLIND_MODE_REASONS = (
    ReviewReason.NO_HEAD
    | ReviewReason.AMBIGUOUS_HEAD
    | ReviewReason.UNMATCHED_VERDICT
    | ReviewReason.UNMATCHED_CORRECTION
    | ReviewReason.DISPUTED
)
REASON_LABELS = {
    ReviewReason.DISAGREE: "model and label disagree",
    ReviewReason.TWO_PAIRS: "one person in two pairs",
    ReviewReason.POOR_FIT: "poor fit",
    ReviewReason.DEPTH: "implausible depth",
    ReviewReason.UNCERTAIN: "high uncertainty",
    ReviewReason.AMBIGUOUS_HEAD: "doubtful head",
    ReviewReason.NO_HEAD: "no head found",
    ReviewReason.UNMATCHED_VERDICT: "verdict no longer matches its heads",
    ReviewReason.UNMATCHED_CORRECTION: "fix no longer matches a head",
    ReviewReason.DISPUTED: "reviewers disagree",
}


def format_reasons(reasons: ReviewReason) -> str:
    return ", ".join(REASON_LABELS[reason] for reason in reasons)
