"""Frames of one interval are correlated, so confidence margins count intervals."""

import numpy as np
import pytest
from numpy.lib.recfunctions import repack_fields
from scipy import stats

from eyeline.datasets.head_crops import JpegHeadDataset
from eyeline.datasets.project_pairs import PAIR_DTYPE, PairDataset
from eyeline.evaluation.metrics import compute_error_margin

RELEASED_FIELD_NAMES = ("eyes", "headings", "checked", "lens_known", "laeo", "held_out")
RELEASED_FIELD_NAMES += ("audited", "video", "time", "boxes", "pixels")


def test_repeated_frames_do_not_narrow_the_margin():
    gains = np.random.default_rng(0).normal(1, 2, 6)
    expected = stats.t.ppf(stats.norm.cdf(2), 5) * stats.sem(gains)
    for frame_count in (1, 20):
        margin = compute_error_margin(gains.repeat(frame_count), np.arange(6).repeat(frame_count))
        assert margin == pytest.approx(expected)
    assert compute_error_margin(gains, np.zeros(6)) == np.inf


def test_pairs_are_clustered_by_verdict_and_by_adjacency():
    samples = [
        ("a", 30, b"long", 0),
        ("a", 0, b"long", 0),
        ("a", 15, b"other", 0),
        ("a", 40, b"next", 1),
        ("b", 40, b"", 2),
        ("b", 41, b"", 2),
        ("b", 50, b"", 3),
    ]
    rows = np.zeros(len(samples), PAIR_DTYPE)
    rows["video"], rows["time"], rows["verdict_id"], expected = zip(*samples, strict=True)
    assert PairDataset(rows, JpegHeadDataset.from_clips([])).compute_cluster_ids().tolist() == list(
        expected
    )


def test_pair_file_keeps_released_field_names(tmp_path):
    rows = np.zeros(2, PAIR_DTYPE)
    rows["time"], rows["eyes"] = (0, 5), 2
    rows["is_verified"], rows["is_validation"], rows["eye_pixels"] = (1, 0), (0, 1), 0.5
    rows["has_known_focal"] = True
    released_rows = repack_fields(rows[list(PAIR_DTYPE.names[:-1])])
    released_rows.dtype.names = RELEASED_FIELD_NAMES
    JpegHeadDataset.from_clips([]).save(tmp_path / "pairs.npz", rows=released_rows)
    assert (PairDataset.load(tmp_path / "pairs.npz").rows == rows).all()
    PairDataset.load(tmp_path / "pairs.npz").save(tmp_path / "copy.npz")
    with np.load(tmp_path / "copy.npz") as arrays:
        assert set(arrays) == {"gaze", "data", "spans", "rows"}
        assert arrays["rows"].dtype.names == (*RELEASED_FIELD_NAMES, "verdict_id")
