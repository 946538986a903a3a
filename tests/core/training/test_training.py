import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from scipy.special import expit, logit

import eyeline
import eyeline_resources
from eyeline.analysis.analyzer import Analyzer
from eyeline.evaluation.report import TrainingOutcome
from eyeline.geometry.camera import compute_angle, normalize_vectors
from eyeline.media.discovery import open_source
from eyeline.models.model_bundle import ModelBundle
from eyeline.models.registry import read_model_metadata
from eyeline.models.specs import ModelPaths
from eyeline.storage.annotations import load_annotations
from eyeline.storage.project_models import get_adopted_paths
from eyeline.structures.annotations import Verdict
from eyeline.training.config import TrainingConfig
from eyeline.training.event_log import TRAINING_PHASE
from eyeline.training.initialization import RESNET18_REPOSITORY, download_weights
from eyeline.training.launcher import launch_training
from eyeline.training.run_directory import RunDirectory
from eyeline.utils.progress import WarningCollector
from support import rank_recorder, synthetic_datasets
from support.cli import read_csv_rows, run_cli
from support.exchange import import_ava
from support.paths import SHARED_DIRECTORY
from support.verdicts import add_scripted_verdicts, add_verdict

SHARED_DATA_DIRECTORY = SHARED_DIRECTORY / "data"


@pytest.fixture
def project_path(predictions):
    add_verdict(predictions, (1, 3), 50, 75)
    return predictions.project.path


@pytest.fixture
def image_path(demo_images, tmp_path):
    synthetic_datasets.save_image(demo_images[62], tmp_path / "frame.png")
    return tmp_path / "frame.png"


def read_step_events(directory):
    return [event for event in RunDirectory(directory).read_events(0)[0] if event.losses]


def test_train_command_writes_model_log_and_labels(ava_directory, image_path, tmp_path):
    project, output_directory = ava_directory / "p.eyeline", tmp_path / "run"
    import_ava(
        project,
        [ava_directory / "labels.csv"],
        [ava_directory / "boxes.csv"],
        ava_directory / "videos",
        reporter=WarningCollector(),
    )
    result = run_cli(
        "train", project, "--out", output_directory, "--steps", 3, "--batch", 2, "--seed", 7
    )
    assert (result.returncode, result.stderr) == (0, "")
    assert "3 LAEO pair(s)" in result.stdout and "Unvalidated" in result.stdout
    assert [event.completed for event in read_step_events(output_directory)] == [1, 2, 3]
    assert {"symmetry", "pseudo", "2D", "3D"} < read_step_events(output_directory)[0].losses.keys()
    assert [
        label["id"] for label in json.loads((output_directory / "labels.json").read_text())
    ] == [1, 2, 9]
    metadata = read_model_metadata(output_directory / "model.safetensors")
    assert (metadata.settings["seed"], metadata.trained_on) == (7, {"-talk_0001": [[2, 9]]})
    assert str(tmp_path) not in json.dumps(vars(metadata))
    assert not RunDirectory(output_directory).checkpoint_path.exists()
    assert (
        run_cli(
            "analyze",
            image_path,
            "--out",
            tmp_path,
            "--model",
            RunDirectory(output_directory).model_path,
        ).returncode
        == 0
    )
    assert len(read_csv_rows(tmp_path / "heads.csv")) == 3


@pytest.mark.skipif(not SHARED_DATA_DIRECTORY.is_dir(), reason="needs AVA's files in ../shared")
def test_fine_tuning_reduces_eye_line_error_on_ava_pair(tmp_path):
    labels = SHARED_DATA_DIRECTORY / "formats/ava_laeo/ava_laeo_val.9Y_l9NsnYE0.csv"
    boxes = SHARED_DATA_DIRECTORY / "formats/ava/ava_val_v2.2.9Y_l9NsnYE0_1322-1324.csv"
    import_ava(tmp_path / "p.eyeline", [labels], [boxes], SHARED_DATA_DIRECTORY / "scenes")
    report = eyeline.train(tmp_path / "p.eyeline", tmp_path, steps=30)
    assert max(metric.after - metric.before for metric in report.figures) < 1

    def measure_heads(model_path):
        """Return the head network's own gazes, before they are turned towards their targets."""
        source = open_source(SHARED_DATA_DIRECTORY / "scenes/9Y_l9NsnYE0_01323.mp4")
        chunks = Analyzer(ModelBundle(ModelPaths(model_path))).measure_heads(source, "ava")
        scenes = [measured.scene for chunk in chunks for measured in chunk]
        return sorted(scenes[37].heads, key=lambda head: head.box)

    before, after = measure_heads(None), measure_heads(RunDirectory(tmp_path).model_path)
    assert len(after) == 3
    eyes = np.array([head.eye for head in before[:2]])
    old, new = (
        compute_angle(np.array([h.gaze for h in heads[:2]]), normalize_vectors(eyes[::-1] - eyes))
        for heads in (before, after)
    )
    assert (np.degrees(old - new) > 1).all(), np.degrees([old, new])


def test_resumed_run_matches_uninterrupted_weights(project_path, predictions, tmp_path):
    config = TrainingConfig(steps=4, batch=2)

    def interrupt_run(event):
        if event.phase == TRAINING_PHASE and event.completed == 3:
            raise KeyboardInterrupt

    launch_training(project_path, tmp_path / "uninterrupted", config, "cpu", lambda _: None)
    with pytest.raises(KeyboardInterrupt):
        launch_training(project_path, tmp_path / "resumed", config, "cpu", interrupt_run)
    add_verdict(predictions, (1, 2), 140, 160)
    with pytest.raises(eyeline.EyelineError, match="unfinished run with different settings"):
        eyeline.train(project_path, tmp_path / "resumed", steps=5, batch=2)
    launch_training(project_path, tmp_path / "resumed", config, "cpu", lambda _: None)
    assert [event.completed for event in read_step_events(tmp_path / "resumed")] == [1, 2, 2, 3, 4]
    expected_weights, resumed_weights = (
        load_file(RunDirectory(tmp_path / name).model_path) for name in ("uninterrupted", "resumed")
    )
    assert all(
        torch.equal(expected_weights[name], resumed_weights[name]) for name in expected_weights
    )


def test_fine_tuning_interpolates_with_initial_weights(project_path, tmp_path):
    eyeline.train(
        project_path, tmp_path, steps=1, batch=2, rate=0.01
    )  # Adam's first step is its rate
    old, new = map(load_file, (eyeline_resources.HEAD_NETWORK, RunDirectory(tmp_path).model_path))
    weight_deltas = torch.cat([(new[name] - old[name]).abs().flatten().float() for name in old])
    assert weight_deltas[weight_deltas > 0].median() == pytest.approx(0.006, rel=0.1)


def test_torchrun_synchronizes_gradients_and_weights(project_path, tmp_path):
    arguments = "train", project_path, "--steps", 2, "--batch", 2, "--device", "cpu", "--out"
    launcher = "-m", "torch.distributed.run", "--nproc-per-node", 2, "--rdzv-backend", "c10d"
    launcher += "--rdzv-endpoint", "127.0.0.1:0", "--local-addr", "127.0.0.1"
    launcher += rank_recorder.__file__, tmp_path
    command = [sys.executable, *map(str, (*launcher, *arguments, tmp_path / "two"))]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("The model is") == 1
    first_rank_steps, second_rank_steps = (
        json.loads((tmp_path / f"rank-{rank}.json").read_bytes()) for rank in (0, 1)
    )
    assert first_rank_steps == second_rank_steps
    assert len({step["weights"] for step in first_rank_steps}) == 2
    eyeline.train(project_path, tmp_path / "one", steps=2, batch=2, device="cpu")
    single_events, distributed_events = (
        read_step_events(tmp_path / name) for name in ("one", "two")
    )
    assert [event.completed for event in distributed_events] == [1, 2]
    # The ranks draw different batches, so their gradients are equal only if they are averaged.
    assert distributed_events[0].losses["3D"] != pytest.approx(
        single_events[0].losses["3D"], rel=1e-3
    )
    assert read_model_metadata(RunDirectory(tmp_path / "two").model_path).settings["steps"] == 2


def test_joint_temporal_training_from_imagenet_replaces_only_gaze(
    project_path, image_path, tmp_path
):
    try:
        torch.save(download_weights(RESNET18_REPOSITORY), tmp_path / "resnet18.pth")
    except eyeline.EyelineError:
        pytest.skip("needs the Hugging Face hub")
    synthetic_datasets.write_gaze360_dataset(tmp_path / "a")
    synthetic_datasets.write_xgaze_dataset(tmp_path / "b")
    synthetic_datasets.write_gazecapture_dataset(tmp_path / "c")
    data = (
        "--gaze360",
        tmp_path / "a",
        "--ethxgaze",
        tmp_path / "b",
        "--gazecapture",
        tmp_path / "c",
    )
    method = "--temporal", "--gaze-loss", "pinball", "--pseudo", "none", "--loss-3d", "cosine"
    sizes = "--steps", 2, "--batch", 3, "--crop-size", 64, "--start", tmp_path / "resnet18.pth"
    result = run_cli("train", project_path, "--out", tmp_path / "run", *data, *method, *sizes)
    assert result.returncode == 0, result.stderr
    assert read_step_events(tmp_path / "run")[0].losses.keys() == {"gaze", "symmetry", "2D", "3D"}
    assert "Worse" in result.stdout
    model = RunDirectory(tmp_path / "run").model_path
    assert load_file(model)["temporal.shift.weight"].any()
    (old,), (new,) = (eyeline.analyze(image_path, model=model_path) for model_path in (None, model))
    assert [(head.box, head.eye) for head in old.heads] == [
        (head.box, head.eye) for head in new.heads
    ]
    assert old.heads[0].gaze != new.heads[0].gaze


def test_supervised_training_generalizes_to_validation_split(tmp_path):
    synthetic_datasets.write_gaze360_dataset(tmp_path / "g", 24, pitch_offset_deg=30)
    datasets = {"gaze360": tmp_path / "g"}
    report = eyeline.train(None, tmp_path, datasets=datasets, steps=15, batch=4, rate=3e-4)
    assert report.figures[0].name == "gaze360: error"
    assert report.figures[0].after < report.figures[0].before - 9


@pytest.mark.parametrize("origin", ["audit", "queue"])
def test_recalibration_requires_audited_labels(predictions, image_path, tmp_path, origin):
    add_scripted_verdicts(predictions, origin)
    report = eyeline.train(predictions.project.path, tmp_path, steps=0)
    assert report.outcome == TrainingOutcome.UNCLEAR
    old_calibration, new_calibration = (
        read_model_metadata(path).calibration
        for path in (eyeline_resources.HEAD_NETWORK, RunDirectory(tmp_path).model_path)
    )
    assert (tuple(new_calibration) != tuple(old_calibration)) == (origin == "audit")
    (old,), (new,) = (
        eyeline.analyze(image_path, model=model_path)
        for model_path in (None, RunDirectory(tmp_path).model_path)
    )
    old_probability, new_probability = (max(pair.laeo for pair in s.pairs) for s in (old, new))
    log_ratio = (logit(old_probability) - old_calibration[1]) / old_calibration[0]
    assert new_probability == pytest.approx(expit(np.polyval(new_calibration, log_ratio)), abs=0.02)


def test_degraded_model_is_reported_worse_and_not_adopted(predictions, tmp_path):
    add_scripted_verdicts(predictions)
    report = eyeline.train(predictions.project.path, tmp_path, steps=4, batch=2, rate=0.01)
    assert report.outcome == TrainingOutcome.WORSE
    assert get_adopted_paths(predictions.project, pytest.fail).model is None


def test_format_1_model_can_be_adopted_and_reverted(
    project_path, predictions, image_path, tmp_path
):
    embedded_weights = load_file(eyeline_resources.HEAD_NETWORK)
    weights = {k: v for k, v in embedded_weights.items() if not k.startswith(("temporal", "eyes"))}
    metadata = {"format": 1, "network": "HeadNetwork", "steps": 6600, "gaze_error_scale": 3.0}
    save_file(weights, tmp_path / "old.safetensors", {"eyeline": json.dumps(metadata)})
    assert run_cli("adopt", tmp_path / "old.safetensors", "--project", project_path).returncode == 0
    (tmp_path / "old.safetensors").unlink()
    assert predictions.load_scene(0) is None and load_annotations(predictions.project, Verdict)
    assert (
        run_cli("analyze", image_path, "--out", tmp_path, "--project", project_path).returncode == 0
    )
    sigmas_deg = [float(row["gaze_sigma_deg"]) for row in read_csv_rows(tmp_path / "heads.csv")]
    (embedded_scene,) = eyeline.analyze(image_path)
    assert np.mean(sigmas_deg) > 2 * np.mean([head.gaze_sigma_deg for head in embedded_scene.heads])
    get_adopted_paths(predictions.project, pytest.fail).model.unlink()
    errors = []
    assert get_adopted_paths(predictions.project, errors.append).model is None
    assert "is missing" in str(errors[0])
    assert "the embedded model" in run_cli("adopt", "--back", "--project", project_path).stdout


class CodeExecutionPayload:
    def __reduce__(self):
        return pytest.fail, ("the file's code ran",)


def test_invalid_training_request_raises_and_writes_no_model(predictions, tmp_path):
    project, output_directory = predictions.project.path, tmp_path / "run"
    torch.save({"conv1.weight": CodeExecutionPayload()}, tmp_path / "payload.pth")
    oversized_metadata = {"format": 2, "network": "HeadNetwork", "temporal": 10**6}
    save_file({}, tmp_path / "huge.safetensors", {"eyeline": json.dumps(oversized_metadata)})
    for project_argument, settings, cause in (
        (project, {"start": tmp_path / "huge.safetensors"}, "out of range"),
        (project, {}, "nothing to train on"),
        (None, {}, "requires a project"),
        (tmp_path / "absent.eyeline", {}, "absent.eyeline: no such file"),
        (project, {"steps": -1}, "steps: -1 is outside the range 0"),
        (project, {"pseudo": "bold"}, "'bold' is not one of weighted"),
        (project, {"crop_size": 112}, "--no-replay"),
        (project, {"start": tmp_path / "payload.pth"}, "payload.pth: expected .* ResNet-18"),
        (
            project,
            {"start": eyeline_resources.DETECTOR},
            "expected an Eyeline head network.*head detector",
        ),
    ):
        with pytest.raises(eyeline.EyelineError, match=cause):
            eyeline.train(project_argument, output_directory, **settings)
    with (
        RunDirectory(output_directory).acquire_lock(),
        pytest.raises(eyeline.EyelineError, match="another run is using it"),
    ):
        eyeline.train(project, output_directory)
    assert not RunDirectory(output_directory).model_path.exists()
    (tmp_path / "checkpoint.pt").write_text("unrelated file")
    with pytest.raises(eyeline.EyelineError, match=r"checkpoint\.pt: would be overwritten"):
        eyeline.train(project, tmp_path)
    assert (tmp_path / "checkpoint.pt").exists()
