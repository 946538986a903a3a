"""Column headers and cell formats of the summary and agreement tables."""

from typing import Any

NO_OVERLAP_MESSAGE = (
    "no two reviewers have coded the same time; merge another reviewer's copy first"
)
SUMMARY_COLUMNS = {
    "Video": "{0.source}",
    "Pair": "{0.name_a} ↔ {0.name_b}",
    "Covered": "{0.covered_s:,.1f} s",
    "Mutual gaze": "{0.laeo_share:.1%}",
    "Episodes": "{0.episodes:,}",
    "Mean": "{0.mean_s:.2f} s",
    "Longest": "{0.longest_s:.2f} s",
    "Looked first": "{0.a_first} : {0.b_first}",
    "Flags": "{0.flags}",
}
AGREEMENT_COLUMNS = {
    "Video": "{0.source}",
    "Reviewers": "{0.reviewer_a}, {0.reviewer_b}",
    "Unit": "{0.unit}",
    "Count": "{0.count:,}",
    "Both coded": "{0.covered_s:,.1f} s",
    "Agreement": "{0.agreement:.1%}",
    "Kappa": "{0.kappa:.2f}",
    "Note": "{0.note}",
}


def format_cells(columns: dict[str, str], record: Any) -> list[str]:
    def format_cell(format_string: str) -> str:
        try:
            return format_string.format(record)
        except TypeError:  # the value is None
            return "-"

    return list(map(format_cell, columns.values()))
