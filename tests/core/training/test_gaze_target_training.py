import pytest
import torch

import eyeline
from eyeline.datasets.gaze_target import (
    load_gaze_target_tracks,
)
from eyeline.errors import EyelineError
from eyeline.models.safe_pickle import read_tensors
from eyeline.training.config import TrainingConfig
from eyeline.training.gaze_target_batches import GazeTargetBatchSampler
from support import checkpoints, synthetic_datasets
from support.verdicts import add_scripted_verdicts


@pytest.fixture
def dataset_directory(tmp_path, demo_images, demo_scenes):
    return synthetic_datasets.write_gaze_target_dataset(
        tmp_path / "dataset", demo_images, demo_scenes
    )


def test_mirrored_clip_keeps_mask_and_target_consistent(dataset_directory):
    tracks = load_gaze_target_tracks("videoattentiontarget", dataset_directory, "train")[:1]
    batch = GazeTargetBatchSampler(TrainingConfig(batch=6), None, 0, [tracks])[0]["supervised"]
    on_left = batch["masks"][:, 0, :, :112].any(axis=(1, 2))
    assert 0 < on_left.sum() < 12 and (on_left == (batch["targets"][:, 0, 0] > 0.5)).all()


def test_vatnet_training_updates_only_unfrozen_layers(dataset_directory, predictions, tmp_path):
    add_scripted_verdicts(predictions)
    start = checkpoints.write_vatnet_checkpoint(tmp_path / "start.pt", True)
    datasets = {"videoattentiontarget": dataset_directory}
    report = eyeline.train(
        predictions.project.path, tmp_path / "run", start=start, datasets=datasets, steps=2
    )
    assert "videoattentiontarget: AUC" in [metric.name for metric in report.figures]
    assert all(
        f'"{name}"' in (tmp_path / "run/log.jsonl").read_text() for name in ("3D", "heatmap")
    )
    before, after = read_tensors(start), read_tensors(tmp_path / "run/model.safetensors")
    changed = {
        k.split(".")[0] for k, v in before.items() if not torch.equal(v.to(after[k]), after[k])
    }
    assert {"layer5_face", "convlstm_scene", "deconv1"} <= changed and "gaze_head.0.bias" in after
    assert not changed & {"layer4_face", "layer5_scene", "conv1_scene"}
    with pytest.raises(EyelineError, match="requires --videoattentiontarget"):
        eyeline.train(predictions.project.path, tmp_path / "other", start=start)
