import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.special import expit

import eyeline
import eyeline_resources
from eyeline.evaluation.gaze_estimates import GAZE_ESTIMATE_DTYPE
from eyeline.evaluation.metrics import compute_average_precision, fit_calibration, score_gaze
from eyeline.evaluation.plots import plot_scores, save_figure
from eyeline.geometry.camera import from_yaw_pitch
from eyeline.models.checkpoints import save_weights
from eyeline.models.head_network import load_head_network
from support import synthetic_datasets
from support.cli import run_cli
from support.verdicts import add_scripted_verdicts


@given(st.lists(st.tuples(st.integers(0, 5), st.booleans()), min_size=1, max_size=30))
def test_average_precision_handles_ties(rows):
    scores, ground_truth = (np.array(column) for column in zip(*rows, strict=True))
    precisions = [ground_truth[scores >= score].mean() for score in scores[ground_truth]]
    expected = (
        pytest.approx(np.mean(precisions)) if 0 < ground_truth.sum() < len(ground_truth) else None
    )
    assert compute_average_precision(scores, ground_truth) == expected


def test_gaze_score_bins_by_yaw_and_predicted_error():
    yaws = np.radians(np.arange(-179.975, 180, 0.05))
    estimates, errors = np.zeros(len(yaws), GAZE_ESTIMATE_DTYPE), np.abs(yaws) / 10
    estimates["gaze"], estimates["gaze_error"] = from_yaw_pitch(np.c_[yaws, errors]), errors / 2
    ground_truth = from_yaw_pitch(np.c_[yaws, 0 * yaws])
    score = score_gaze(estimates, ground_truth)
    actual = score.error, score.frontal_error, score.constant_error, score.calibration_gap
    assert actual == pytest.approx((9, 2, 90, 4.5), abs=0.01)
    assert (score.bin_deg, set(score.by_yaw.counts)) == (1.8, {36})
    assert score.by_yaw.y == pytest.approx(np.abs(score.by_yaw.x) / 10, abs=0.01)
    assert score_gaze(estimates[::10], ground_truth[::10]).bin_deg == 18


def test_scores_without_valid_yaw_bins_are_plotted(tmp_path):
    estimates = np.array([((0, 0, -1), 0.2)] * 3, GAZE_ESTIMATE_DTYPE)
    score = score_gaze(estimates, from_yaw_pitch(np.full((3, 2), 0.1)))
    assert not score.by_yaw.counts
    save_figure(plot_scores({"small": score}), tmp_path / "plot.png")
    assert np.asarray(Image.open(tmp_path / "plot.png")).std() > 5


def test_calibration_recovers_coefficients_and_regularizes_small_samples():
    rng = np.random.default_rng(0)
    log_ratios = rng.normal(0, 3, 5000)
    ground_truth = rng.random(5000) < expit(0.9 * log_ratios + 1)
    assert fit_calibration(log_ratios, ground_truth) == pytest.approx((0.9, 1), abs=0.1)
    assert fit_calibration(np.array([-1, 1] * 5), np.array([False, True] * 5))[0] < 1


def test_evaluate_command_writes_json_and_plot(predictions, tmp_path):
    add_scripted_verdicts(predictions)
    synthetic_datasets.write_gaze360_dataset(tmp_path / "g", 60)
    arguments = "--project", predictions.project.path, "--gaze360", tmp_path / "g"
    result = run_cli("evaluate", *arguments, "--out", tmp_path / "out")
    assert (result.returncode, result.stderr) == (0, "")
    evaluation = json.loads((tmp_path / "out/evaluation.json").read_text())
    gaze = evaluation["gaze"]["gaze360"]
    assert gaze["heads"] == 60 and gaze["error"] < 17 < 70 < gaze["constant_error"]
    assert f"frontal error {gaze['frontal_error']:.1f}°" in result.stdout
    assert evaluation["laeo"]["average_precision"] > 0.98
    assert evaluation["laeo"]["eye_line_error"] < 23
    assert np.asarray(Image.open(tmp_path / "out/evaluation.png")).std() > 5


def test_evaluate_excludes_training_videos(predictions, tmp_path):
    project = predictions.project
    with pytest.raises(eyeline.EyelineError, match="no verdicts"):
        eyeline.evaluate(project=project.path)
    add_scripted_verdicts(predictions)
    network, metadata = load_head_network(eyeline_resources.HEAD_NETWORK)
    metadata = replace(
        metadata, trained_on={project.sources.list_records()[0].fingerprint[:16]: [[0, 1]]}
    )
    save_weights(network, tmp_path / "m.safetensors", metadata.to_stored_dict())
    laeo = eyeline.evaluate(tmp_path / "m.safetensors", project=project.path).laeo
    assert (laeo.pairs, laeo.trained_videos, laeo.average_precision) == (0, 1, None)
