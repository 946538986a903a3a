"""The contents of `report.json`. This module does not import torch."""

import json
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from eyeline.errors import wrap_os_errors
from eyeline.utils.json_records import from_stored_dict, map_stored_keys

TABLE_HEADERS = ["", "Count", "Before", "After"]


class TrainingOutcome(StrEnum):
    BETTER = "better"
    UNCLEAR = "unclear"
    WORSE = "worse"
    UNVALIDATED = "unvalidated"


@dataclass(frozen=True)
class MetricComparison:
    STORED_KEYS = map_stored_keys("name", "count", "before", "after", "unit")

    name: str
    count: int  # number of pairs or heads evaluated
    before: float
    after: float
    unit: str = "°"

    def to_row(self) -> list[str]:
        digits = 1 if self.unit else 3
        values = (f"{value:.{digits}f}{self.unit}" for value in (self.before, self.after))
        return [self.name, f"{self.count:,}", *values]


@dataclass(frozen=True)
class TrainingReport:
    STORED_KEYS = map_stored_keys("outcome", "summary", "notes", "figures")

    outcome: TrainingOutcome
    summary: str
    notes: list[str]
    figures: list[MetricComparison]

    @classmethod
    def load(cls, path: Path) -> TrainingReport:
        with wrap_os_errors(path):
            stored = json.loads(path.read_bytes())
        metrics = [from_stored_dict(MetricComparison, metric) for metric in stored["figures"]]
        outcome = TrainingOutcome(stored["outcome"])
        return from_stored_dict(cls, stored | {"outcome": outcome, "figures": metrics})
