import re
import sys
from math import cos, hypot, sin

import numpy as np
import pytest
import torch
from scipy.io import savemat

from eyeline.datasets.registry import DATASET_READERS, open_dataset
from eyeline.errors import EyelineError
from eyeline.training.batches import HeadBatchSampler
from eyeline.training.config import TrainingConfig
from support import synthetic_datasets


def test_gaze360_reads_the_requested_split(tmp_path):
    gazes_by_split = synthetic_datasets.write_gaze360_dataset(tmp_path, 3)
    assert len(np.unique(np.vstack(list(gazes_by_split.values())), axis=0)) == 9
    crops = set()
    for split, expected_gazes in gazes_by_split.items():
        dataset = open_dataset("gaze360", tmp_path, split)
        assert dataset.gaze == pytest.approx(expected_gazes, abs=1e-6)
        crops |= {dataset.get_crop(index, 0).tobytes() for index in range(len(dataset))}
    assert len(crops) == 9


def test_gaze360_clip_repeats_last_frame(tmp_path):
    expected_gazes = synthetic_datasets.write_gaze360_dataset(tmp_path)["test"]
    dataset = open_dataset("gaze360", tmp_path, "test")
    assert dataset.gaze == pytest.approx(expected_gazes, abs=1e-6)
    brightness = np.array([crop.mean() for crop in dataset.get_clip(5, temporal=True)])
    assert brightness / brightness[3] == pytest.approx([1, 1, 1, 1, 1 / 2, 1 / 3, 1 / 3], abs=0.02)


def test_gaze360_falls_back_to_metadata_file(tmp_path):
    expected_gazes = synthetic_datasets.write_gaze360_dataset(tmp_path, 4)["test"]
    (tmp_path / "validation.txt").unlink()
    table = {"recordings": np.array(["rec_000"], object), "recording": [0] * 4, "frame": [40] * 4}
    table |= {"person_identity": [0, 1, 2, 3], "split": [0, 1, 3, 1], "gaze_dir": expected_gazes}
    savemat(tmp_path / "metadata.mat", table)
    assert open_dataset("gaze360", tmp_path, "validation").gaze == pytest.approx(
        expected_gazes[[1, 3]]
    )


@pytest.mark.parametrize(
    "reformat",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n"),
        lambda text: "Gaze360\npath,x,y,z\n" + text.replace(" ", ","),
        lambda text: re.sub(r"(\d)\.(\d)", r"\1,\2", text).replace(" ", ";") + ";;;\n",
        lambda text: text.replace(" ", "\t").replace("/", "\\"),
    ],
)
def test_gaze360_list_accepts_csv_dialects(tmp_path, reformat):
    expected_gazes = synthetic_datasets.write_gaze360_dataset(tmp_path, 4)["test"]
    list_path = tmp_path / "test.txt"
    list_path.write_bytes(reformat(list_path.read_text()).encode())
    assert open_dataset("gaze360", tmp_path, "test").gaze == pytest.approx(expected_gazes, abs=1e-6)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (
            "rec_000/head/000000/000040.jpg 0 1",
            r"test\.txt: line 3: expected a numbered \.jpg path",
        ),
        ("rec_000/head/000000/000040.jpg 0 0 0", "line 3: the gaze is not a unit vector"),
        ("rec_000/head/000000/000099.jpg 0 0 1", r"000099\.jpg: labelled image does not exist"),
    ],
)
def test_gaze360_error_identifies_invalid_row(tmp_path, line, cause):
    synthetic_datasets.write_gaze360_dataset(tmp_path, 2)
    (tmp_path / "test.txt").write_text((tmp_path / "test.txt").read_text() + line)
    with pytest.raises(EyelineError, match=cause):
        open_dataset("gaze360", tmp_path, "test")


def test_xgaze_converts_bgr_and_pitch_yaw_order(tmp_path):
    synthetic_datasets.write_xgaze_dataset(tmp_path)
    train, test = (open_dataset("ethxgaze", tmp_path, split) for split in ("train", "test"))
    assert (len(train), len(test)) == (3, 4)
    assert test.gaze[3] == pytest.approx([cos(0.2) * sin(0.5), sin(0.2), -cos(0.2) * cos(0.5)])
    assert test.get_crop(3, 0)[0, 0].tolist() == [250, 0, 0]
    (tmp_path / "train/subject0000.h5").write_text("not HDF5")
    with pytest.raises(EyelineError, match=r"subject0000\.h5"):
        open_dataset("ethxgaze", tmp_path, "train")


def test_gazecapture_converts_targets_to_eye_frame(tmp_path):
    synthetic_datasets.write_gazecapture_dataset(tmp_path / "g")
    dataset, distance = open_dataset("gazecapture", tmp_path / "g", "validation"), hypot(100, 400)
    downward_gaze = np.array([0, -100, -distance]) / hypot(100, distance)
    assert dataset.gaze == pytest.approx(np.array([(0, 0, -1), downward_gaze]), abs=1e-6)
    crop = dataset.get_crop(0, 0)
    assert np.argwhere(crop[..., 0] > 128).mean(axis=0) == pytest.approx(len(crop) / 2, abs=1.5)


def test_hdf5_reader_reports_missing_h5py(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "h5py", None)
    expected = "no build for 3.15" if sys.version_info >= (3, 15) else "`datasets` extra"
    with pytest.raises(EyelineError, match=f"requires h5py.*{expected}"):
        open_dataset("gazecapture", tmp_path, "train")


@pytest.mark.parametrize("dataset_name", DATASET_READERS)
def test_dataset_error_names_invalid_directory(tmp_path, dataset_name):
    for directory in (tmp_path, tmp_path / "absent"):
        with pytest.raises(EyelineError, match=re.escape(str(directory))):
            open_dataset(dataset_name, directory, "train")


def test_loader_worker_is_deterministic_and_propagates_errors(tmp_path):
    synthetic_datasets.write_xgaze_dataset(tmp_path)
    sampler = HeadBatchSampler(
        TrainingConfig(batch=2), None, 0, [open_dataset("ethxgaze", tmp_path, "train")], None
    )
    (main_batch,), (worker_batch,) = (
        sampler.iter_batches(range(7, 8), torch.device("cpu"), n) for n in (0, 1)
    )
    assert torch.equal(main_batch["supervised"]["crops"], worker_batch["supervised"]["crops"])
    (tmp_path / "train/subject0000.h5").unlink()
    with pytest.raises(EyelineError, match=r"subject0000\.h5: no such file"):
        list(sampler.iter_batches(range(1), torch.device("cpu"), 1))
