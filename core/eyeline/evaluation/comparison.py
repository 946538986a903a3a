"""Calibration of a newly trained model, and its comparison with the baseline model."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import eyeline_resources
from eyeline.datasets.head_crops import HeadDataset, JpegHeadDataset
from eyeline.datasets.project_pairs import PairDataset
from eyeline.datasets.splits import MIN_VALIDATION_PAIRS
from eyeline.evaluation.example_grid import save_example_grid
from eyeline.evaluation.gaze_estimates import GazeEstimator, compute_log_likelihood_ratios
from eyeline.evaluation.metrics import (
    MIN_AUDITED_PAIRS,
    compute_average_precision,
    compute_error_margin,
    compute_errors_deg,
    fit_calibration,
    score_gaze,
)
from eyeline.evaluation.report import MetricComparison, TrainingOutcome, TrainingReport
from eyeline.geometry.camera import compute_angle
from eyeline.models.metadata import ModelMetadata
from eyeline.utils.progress import ProgressReporter, SubtaskReporter

COMPARISON_PHASE = "Comparing"
GENERAL_SET_TITLE, VALIDATION_PAIRS_TITLE = "General set", "Held-out pairs"
# Tolerated regressions: gaze error on the general set, and LAEO average precision.
MAX_ERROR_INCREASE_DEG, MAX_AP_DECREASE = 1.0, 0.05


@dataclass
class PairedEstimates:
    """The estimates of the baseline (`before`) and the trained model (`after`) for `dataset`."""

    dataset: HeadDataset
    before: np.ndarray
    after: np.ndarray

    def select_pairs(self, pairs: PairDataset, rows: np.ndarray) -> PairedEstimates:
        return PairedEstimates(
            pairs[rows].heads, self.before[rows.repeat(2)], self.after[rows.repeat(2)]
        )

    def compute_error_ratio(self) -> float:
        """Return the trained model's mean actual error divided by its mean predicted error."""
        actual = compute_angle(self.after["gaze"], self.dataset.gaze)
        return float(actual.mean() / self.after["gaze_error"].mean())

    def compute_gains_deg(self) -> np.ndarray:
        """Return the error reduction (n,) of each head."""
        ground_truth = self.dataset.gaze
        return np.asarray(
            compute_errors_deg(self.before, ground_truth)
            - compute_errors_deg(self.after, ground_truth)
        )

    def build_metrics(self, name: str) -> list[MetricComparison]:
        """Return the report rows of dataset `name`. The last row is the predicted error."""
        old, new = (
            score_gaze(estimates, self.dataset.gaze) for estimates in (self.before, self.after)
        )
        count, metric_name = new.heads, "error"
        if name == VALIDATION_PAIRS_TITLE:
            count, metric_name = new.heads // 2, "angle to the eye line"
        metrics = [MetricComparison(f"{name}: {metric_name}", count, old.error, new.error)]
        if name != VALIDATION_PAIRS_TITLE and old.frontal_error and new.frontal_error:
            frontal_errors = old.frontal_error, new.frontal_error
            metrics.append(
                MetricComparison(f"{name}: frontal error", new.frontal_heads, *frontal_errors)
            )
        return [
            *metrics,
            MetricComparison(f"{name}: stated error", count, old.stated_error, new.stated_error),
        ]


class ModelComparison:
    def __init__(
        self,
        before: GazeEstimator,
        after: GazeEstimator,
        validation_pairs: PairDataset,
        validation_datasets: dict[str, HeadDataset],
        reporter: ProgressReporter,
    ) -> None:
        """Run both estimators on `validation_datasets`, `validation_pairs` and the general set."""
        datasets = validation_datasets | {
            VALIDATION_PAIRS_TITLE: validation_pairs.heads,
            GENERAL_SET_TITLE: JpegHeadDataset.load(eyeline_resources.GENERAL),
        }
        self._results: dict[str, PairedEstimates] = {}
        completed, total = 0, 2 * sum(map(len, datasets.values()))
        for name, dataset in datasets.items():
            estimates = []
            for estimator in (before, after):
                subtask_reporter = SubtaskReporter(reporter, COMPARISON_PHASE, completed, total)
                estimates.append(estimator(dataset, subtask_reporter))
                completed += len(dataset)
            self._results[name] = PairedEstimates(dataset, *estimates)
        self._validation_pairs, self._metadata = validation_pairs, after.metadata
        self._pair_estimates = self._results.pop(VALIDATION_PAIRS_TITLE)
        self._is_untrained = ~validation_pairs.get_trained_mask(
            before.metadata
        ) & ~validation_pairs.get_trained_mask(after.metadata)
        is_laeo = self._is_untrained & validation_pairs.rows["laeo"]
        if is_laeo.sum() >= MIN_VALIDATION_PAIRS:
            self._results = {
                VALIDATION_PAIRS_TITLE: self._pair_estimates.select_pairs(validation_pairs, is_laeo)
            } | self._results
        self._notes = list[str]()

    def calibrate_model(self, uses_replay: bool) -> ModelMetadata:
        """Return the trained model's metadata, with refitted error scale and LAEO calibration."""
        if uses_replay:
            # The general set is easier than real video, so the scale may only increase.
            factor = max(self._results[GENERAL_SET_TITLE].compute_error_ratio(), 1)
        else:
            # Eye lines are noisy ground truth, so a dataset with gaze labels takes precedence.
            reference_name = min(
                self._results,
                key=lambda name: (name == GENERAL_SET_TITLE, name == VALIDATION_PAIRS_TITLE),
            )
            factor = self._results[reference_name].compute_error_ratio()
        for result in (self._pair_estimates, *self._results.values()):
            result.after["gaze_error"] *= factor
        metadata = replace(
            self._metadata, gaze_error_scale=round(self._metadata.gaze_error_scale * factor, 3)
        )
        audited = self._validation_pairs.rows[
            "is_audited"
        ] & ~self._validation_pairs.get_trained_mask(metadata)
        ground_truth = self._validation_pairs.rows["laeo"][audited]
        if len(ground_truth) >= MIN_AUDITED_PAIRS and 0 < ground_truth.sum() < len(ground_truth):
            self._notes.append(
                f"The LAEO probability was recalibrated on {len(ground_truth)} audited pairs."
            )
            log_ratios = compute_log_likelihood_ratios(
                self._validation_pairs, self._pair_estimates.after
            )[audited]
            return replace(metadata, calibration=fit_calibration(log_ratios, ground_truth))
        self._notes.append(
            "Too few held-out pairs were audited to recalibrate the LAEO probability."
        )
        return metadata

    def build_report(self, notes: list[str]) -> TrainingReport:
        metrics, regressions = list[MetricComparison](), list[str]()
        for name, result in self._results.items():
            metrics += (rows := result.build_metrics(name))
            if (
                name == GENERAL_SET_TITLE
                and max(row.after - row.before for row in rows[:-1]) > MAX_ERROR_INCREASE_DEG
            ):
                regressions.append("its error on the general set has risen")
            if name == VALIDATION_PAIRS_TITLE and (ap_metric := self._compare_average_precision()):
                metrics.append(ap_metric)
                if ap_metric.before - ap_metric.after > MAX_AP_DECREASE:
                    regressions.append("it is worse at telling LAEO from not LAEO")
        return TrainingReport(*self._classify_outcome(regressions), notes + self._notes, metrics)

    def _compare_average_precision(self) -> MetricComparison | None:
        old, new = (
            compute_average_precision(
                compute_log_likelihood_ratios(self._validation_pairs, estimates)[
                    self._is_untrained
                ],
                self._validation_pairs.rows["laeo"][self._is_untrained],
            )
            for estimates in (self._pair_estimates.before, self._pair_estimates.after)
        )
        name = f"{VALIDATION_PAIRS_TITLE}: LAEO average precision"
        return (
            MetricComparison(name, int(self._is_untrained.sum()), old, new, "")
            if old and new
            else None
        )

    def _classify_outcome(self, regressions: list[str]) -> tuple[TrainingOutcome, str]:
        name, result = next(iter(self._results.items()))
        gains = (
            result.compute_gains_deg()
            .reshape(-1, 2 if name == VALIDATION_PAIRS_TITLE else 1)
            .mean(axis=1)
        )
        samples = (
            self._validation_pairs[self._is_untrained & self._validation_pairs.rows["laeo"]]
            if name == VALIDATION_PAIRS_TITLE
            else None
        )
        cluster_ids = (samples or result.dataset).compute_cluster_ids()
        margin, scope_text = compute_error_margin(gains, cluster_ids), "on what was held out"
        if name != GENERAL_SET_TITLE and gains.mean() < -margin:
            regressions = [f"it is {-gains.mean():.1f}° further off {scope_text}", *regressions]
        if name == GENERAL_SET_TITLE:
            suffix = "".join(f", and {regression}" for regression in regressions)
            return (
                TrainingOutcome.UNVALIDATED,
                f"Unvalidated: too little could be held out{suffix}.",
            )
        if regressions:
            return TrainingOutcome.WORSE, f"Worse: {', and '.join(regressions)}."
        if gains.mean() > margin:
            return TrainingOutcome.BETTER, f"Better: it is {gains.mean():.1f}° closer {scope_text}."
        cause = "could be chance" if np.isfinite(margin) else "comes from a single interval"
        return TrainingOutcome.UNCLEAR, f"No clear change: the difference {scope_text} {cause}."

    def save_examples(self, path: Path) -> None:
        results = [
            self._results[name]
            for name in dict.fromkeys([next(iter(self._results)), GENERAL_SET_TITLE])
        ]
        save_example_grid(
            [(result.dataset, result.before["gaze"], result.after["gaze"]) for result in results],
            path,
        )
