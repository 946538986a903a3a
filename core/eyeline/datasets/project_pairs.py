"""The dataset of labelled pairs, with crops and geometry, that a run extracts from a project."""

from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.lib.recfunctions import rename_fields

from eyeline.datasets.head_crops import JpegHeadDataset
from eyeline.geometry.camera import normalize_vectors, to_eye_frame
from eyeline.models.head_prediction import CLIP_LENGTH
from eyeline.models.metadata import ModelMetadata
from eyeline.utils.json_records import map_stored_keys

PAIR_DTYPE = np.dtype(
    [
        ("eyes", float, (2, 3)),  # camera frame, meters
        ("headings", float, (2, 3)),  # unit head directions in the camera frame
        ("is_verified", bool),  # see LabelMatch.is_verified
        ("has_known_focal", bool),
        ("laeo", bool),
        ("is_validation", bool),
        ("is_audited", bool),
        ("video", "U255"),
        ("time", float),  # seconds from the start of the video
        ("boxes", float, (2, CLIP_LENGTH, 4)),  # normalized by the frame size
        ("eye_pixels", float, (2, 2)),  # normalized by the frame size
        ("verdict_id", "S32"),  # of the sampled interval; empty for a keyframe label
    ]
)
# Field names of the `rows` array in `pairs.npz`.
_STORED_FIELD_NAMES = map_stored_keys(
    "eyes", "headings", "laeo", "video", "time", "boxes", "verdict_id"
) | {
    "is_verified": "checked",
    "has_known_focal": "lens_known",
    "is_validation": "held_out",
    "is_audited": "audited",
    "eye_pixels": "pixels",
}
MAX_CLUSTER_GAP_S = 1.0  # the spacing of imported keyframes


def compute_implied_gazes(eyes: np.ndarray) -> np.ndarray:
    """Return the eye-frame gazes (n, 2, 3) that LAEO implies for camera-frame `eyes` (n, 2, 3)."""
    return to_eye_frame(normalize_vectors(eyes[:, ::-1] - eyes), eyes)


@dataclass
class PairDataset:
    rows: np.ndarray  # (n,) of PAIR_DTYPE
    heads: JpegHeadDataset  # 2n heads, labelled with the implied gazes

    @classmethod
    def from_rows(cls, rows: np.ndarray, heads: JpegHeadDataset) -> PairDataset:
        return cls(rows, replace(heads, gaze=compute_implied_gazes(rows["eyes"]).reshape(-1, 3)))

    @classmethod
    def create_empty(cls) -> PairDataset:
        return cls.from_rows(np.zeros(0, PAIR_DTYPE), JpegHeadDataset.from_clips([]))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, selection: np.ndarray) -> PairDataset:
        head_indices = np.arange(2 * len(self)).reshape(-1, 2)
        return PairDataset(self.rows[selection], self.heads[head_indices[selection].ravel()])

    @property
    def training_subset(self) -> PairDataset:
        return self[self.rows["laeo"] & ~self.rows["is_validation"]]

    def compute_cluster_ids(self) -> np.ndarray:
        """Return ids (n,) that are equal for pairs of one verdict, or adjacent in time."""
        order = np.lexsort((self.rows["time"], self.rows["video"]))
        rows = self.rows[order]
        last_indices = {verdict_id: index for index, verdict_id in enumerate(rows["verdict_id"])}
        end_indices = [
            last_indices[verdict_id] if verdict_id else index
            for index, verdict_id in enumerate(rows["verdict_id"])
        ]
        inside_verdict = np.maximum.accumulate(end_indices)[:-1] >= np.arange(1, len(rows))
        adjacent = np.diff(rows["time"]) <= MAX_CLUSTER_GAP_S
        continues = (rows["video"][1:] == rows["video"][:-1]) & (inside_verdict | adjacent)
        return np.r_[0, np.cumsum(~continues)][np.argsort(order)]

    def get_trained_mask(self, metadata: ModelMetadata) -> np.ndarray:
        """Return a mask (n,) of the pairs inside the time spans of `metadata.trained_on`."""
        video_times = zip(self.rows["video"].tolist(), self.rows["time"].tolist(), strict=True)
        return np.array(
            [
                any(start <= time_s <= end for start, end in metadata.trained_on.get(video, ()))
                for video, time_s in video_times
            ],
            bool,
        )

    def merge_trained_spans(
        self, previous_spans: dict[str, list[list[float]]]
    ) -> dict[str, list[list[float]]]:
        """Extend `previous_spans` by each video's [start, end] training spans, in seconds."""
        spans = dict(previous_spans)
        rows = np.sort(self.rows[["video", "time", "is_validation"]]).tolist()
        for (video, is_validation), group in groupby(rows, lambda row: row[::2]):
            if not is_validation:
                times = [time for _, time, _ in group]
                spans[video] = [*spans.get(video, ()), [times[0], times[-1]]]
        return spans

    def save(self, path: Path) -> None:
        self.heads.save(path, rows=rename_fields(self.rows, _STORED_FIELD_NAMES))

    @classmethod
    def load(cls, path: Path) -> PairDataset:
        heads = JpegHeadDataset.load(path)
        with np.load(path) as arrays:
            stored_rows = arrays["rows"]
        rows = np.zeros(len(stored_rows), PAIR_DTYPE)
        for name, stored_name in _STORED_FIELD_NAMES.items():
            if stored_name in stored_rows.dtype.names:  # earlier releases stored no `verdict_id`
                rows[name] = stored_rows[stored_name]
        return cls(rows, heads)
