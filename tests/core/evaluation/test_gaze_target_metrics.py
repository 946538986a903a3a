import numpy as np
import pytest

from eyeline.evaluation.gaze_target_metrics import (
    FRAME_SCORE_DTYPE,
    GazeTargetScore,
    create_target_mask,
    score_frame,
)
from support import synthetic_datasets
from support.cli import run_cli


@pytest.fixture
def dataset_directory(tmp_path, demo_images, demo_scenes):
    return synthetic_datasets.write_gaze_target_dataset(
        tmp_path / "dataset", demo_images, demo_scenes
    )


def test_gaze_target_metrics_match_reference_values():
    assert (
        create_target_mask(np.array([0.5, 0.5])).sum() == 19 * 19
        and create_target_mask(np.zeros(2)).sum() == 100
    )
    heatmap, target = np.zeros((64, 64)), np.array([[0.5, 0.25]])
    heatmap[7:26, 23:32], heatmap[16, 24] = 1, 2
    auc, l2, *_ = score_frame(heatmap, 1, target, None)
    assert (auc, l2) == pytest.approx((9 / 19 + 10 / 19 / 2, 8 / 64))
    annotators = np.array([[24 / 64, 0.26], [1, 0.24]])
    auc, l2, min_l2, *_ = score_frame(heatmap, 1, annotators, (128, 128))
    assert (auc, l2, min_l2) == pytest.approx((0.74, 20 / 64, 0.01), abs=0.005)
    cases = ((0.9, target), (0.8, target * np.nan), (0.7, target))
    score = GazeTargetScore.from_frame_scores(
        np.array([score_frame(heatmap, c, t, None) for c, t in cases], FRAME_SCORE_DTYPE)
    )
    assert (score.inside, score.l2, score.average_precision) == pytest.approx((2, 8 / 64, 5 / 6))


def test_evaluate_scores_embedded_gaze_target_model(dataset_directory):
    result = run_cli("evaluate", "--videoattentiontarget", dataset_directory)
    assert "4 heads, 2 looking into the picture" in result.stdout, result.stderr
    metrics = dict(
        field.rsplit(" ", 1) for field in result.stdout.splitlines()[1].strip().split("; ")
    )
    assert float(metrics["AUC"]) > 0.92 and float(metrics["L2"]) < 0.08
