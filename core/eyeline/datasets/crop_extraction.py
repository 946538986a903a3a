"""Extraction of the head crops of labelled pairs from their media sources."""

from collections import defaultdict
from collections.abc import Callable
from itertools import groupby

import numpy as np

from eyeline.analysis.temporal_context import get_clip_at
from eyeline.datasets.head_crops import JpegHeadDataset, encode_jpeg
from eyeline.datasets.label_matching import LabelMatch
from eyeline.datasets.project_labels import TrainingLabel
from eyeline.datasets.project_pairs import PAIR_DTYPE, PairDataset
from eyeline.errors import EyelineError
from eyeline.models.head_prediction import TEMPORAL_RADIUS
from eyeline.storage.predictions import PredictionStore
from eyeline.storage.project import Project
from eyeline.structures.annotations import Answer
from eyeline.utils.progress import ProgressReporter

type CropExtractor = Callable[[np.ndarray, np.ndarray], np.ndarray]  # (RGB frame, box) -> crop


def extract_pair_dataset(
    project: Project,
    matches: list[LabelMatch],
    is_validation: Callable[[TrainingLabel], bool],
    temporal: bool,
    extract_crop: CropExtractor,
    reporter: ProgressReporter,
) -> tuple[PairDataset, list[LabelMatch]]:
    """Return the dataset and, for each of its rows, the corresponding match.

    Matches without heads or with unreadable frames are omitted. Validation pairs get full clips
    even if `temporal` is false.
    """
    readable_matches, clips = list[LabelMatch](), list[list[np.ndarray]]()
    rows = []
    for source_id, group in groupby(
        (match for match in matches if match.heads), lambda match: match.label.source_id
    ):
        assert source_id is not None
        predictions, source_matches = PredictionStore(project, source_id), list(group)
        boxes = [
            _get_clip_boxes(predictions, match, temporal or is_validation(match.label))
            for match in source_matches
        ]
        boxes_by_frame, crops = defaultdict(set), {}
        for frame_index, box in (crop_key for pair in boxes for clip in pair for crop_key in clip):
            boxes_by_frame[frame_index].add(box)
        try:
            media_source = project.sources.open_media(predictions.source_id)
            for decoded_count, frame in enumerate(
                media_source.read_selected_frames(boxes_by_frame)
            ):
                source_progress = len(source_matches) * decoded_count // len(boxes_by_frame)
                reporter.update(
                    "Extracting head crops", len(readable_matches) + source_progress, len(matches)
                )
                for box in boxes_by_frame[frame.index]:
                    crops[frame.index, box] = encode_jpeg(extract_crop(frame.image, np.array(box)))
        except EyelineError as error:
            reporter.warn(error)
        for match, pair in zip(source_matches, boxes, strict=True):
            if all(crop_key in crops for clip in pair for crop_key in clip):
                readable_matches.append(match)
                rows.append(_build_pair_row(match, is_validation(match.label), pair))
                clips += ([crops[crop_key] for crop_key in clip] for clip in pair)
    return PairDataset.from_rows(
        np.array(rows, PAIR_DTYPE), JpegHeadDataset.from_clips(clips)
    ), readable_matches


def _build_pair_row(
    match: LabelMatch, is_validation: bool, clips: list[list[tuple[int, tuple]]]
) -> tuple[object, ...]:
    """Return the values of one PAIR_DTYPE row, in field order."""
    assert match.camera
    size = match.camera.width, match.camera.height
    label = match.label
    geometry = [head.eye for head in match.heads], [head.head for head in match.heads]
    return (
        *geometry,
        match.is_verified,
        match.has_known_focal,
        label.answer == Answer.YES,
        is_validation,
        label.is_audited,
        label.video,
        label.time_s,
        np.array([[box for _, box in clip] for clip in clips]) / np.tile(size, 2),
        match.camera.project(np.array(geometry[0])) / size,
        b"" if label.keyframe_id else str(label.id).encode(),
    )


def _get_clip_boxes(
    predictions: PredictionStore, match: LabelMatch, full_clip: bool
) -> list[list[tuple[int, tuple]]]:
    """Return, for each of the two heads, the (frame index, box) of each time step of its clip."""
    center_frame = match.frame_index or 0
    if not full_clip:
        return [[(center_frame, head.box)] for head in match.heads]
    rows = predictions.load_heads_at(
        center_frame + np.arange(-TEMPORAL_RADIUS, TEMPORAL_RADIUS + 1)
    ).tolist()
    return [
        get_clip_at(
            center_frame,
            {
                int(frame_index): (int(frame_index), tuple(box))
                for frame_index, row_track_id, *box in rows
                if row_track_id == track_id
            },
        )
        for track_id in match.track_ids
    ]
