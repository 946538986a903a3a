"""Assignment of head boxes to full-body boxes."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from eyeline.geometry import boxes

UNMATCHED_COST = 2.5  # the cost of leaving a body without a head
MAX_CONFIDENT_COST = 1.2  # a match with a higher cost is ambiguous
MIN_COST_MARGIN = 0.5  # so is one within this margin of the next best assignment


def compute_matching_costs(bodies: np.ndarray, heads: np.ndarray) -> np.ndarray:
    """Return (bodies, heads) costs, lowest for a plausibly sized head at a body's top center."""
    containment = boxes.compute_intersections(bodies, heads) / (boxes.get_areas(heads) + 1e-9)
    size, body = boxes.get_sizes(heads) + 1e-9, bodies[:, None]
    top_offset = np.abs(heads[:, 1] - body[..., 1]) / size
    lateral_offset = (boxes.get_centers(heads) - boxes.get_centers(body))[..., 0] / (
        boxes.get_extents(body)[..., 0] + 1
    )
    size_penalty = np.log((0.14 * boxes.get_sizes(body) + 1) / size).clip(0)
    return np.asarray(
        4 * (1 - containment)
        + 0.8 * top_offset.clip(max=2.5)
        + 3 * lateral_offset**2
        + 2 * size_penalty
    )


def assign_heads(bodies: np.ndarray, heads: np.ndarray) -> list[tuple[int | None, bool]]:
    """Return, for each body, its head's index (or None) and whether the match is ambiguous."""
    cost_matrix = np.c_[
        compute_matching_costs(bodies, heads), np.full((len(bodies), len(bodies)), UNMATCHED_COST)
    ]
    rows, columns = linear_sum_assignment(cost_matrix)
    best_cost = cost_matrix[rows, columns].sum()
    assignments: list[tuple[int | None, bool]] = []
    for row, column in zip(rows, columns.tolist(), strict=True):
        alternative_costs = cost_matrix.copy()
        alternative_costs[row, column] = 1e3
        has_close_alternative = (
            alternative_costs[linear_sum_assignment(alternative_costs)].sum() - best_cost
            < MIN_COST_MARGIN
        )
        is_ambiguous = bool(has_close_alternative or cost_matrix[row, column] > MAX_CONFIDENT_COST)
        assignments.append((column, is_ambiguous) if column < len(heads) else (None, False))
    return assignments
