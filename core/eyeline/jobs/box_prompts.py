"""Box prompts: drawn and imported head boxes that the analysis must include."""

from collections import defaultdict

import numpy as np

from eyeline.analysis.config import FORCED_DETECTION_DURATION_S
from eyeline.analysis.tracker import BoxPrompts
from eyeline.geometry import boxes
from eyeline.media.source import MediaSource
from eyeline.storage.annotations import load_annotations
from eyeline.storage.imported_boxes import load_imported_boxes
from eyeline.storage.imported_poses import load_imported_poses
from eyeline.storage.keyframes import load_head_boxes, load_keyframes_between
from eyeline.storage.predictions import PredictionStore
from eyeline.storage.project import Project
from eyeline.structures.annotations import AddedHead


def collect_box_prompts(
    project: Project, source_id: int, source: MediaSource, frames: range
) -> BoxPrompts:
    """Return the prompts for `frames`. Every keyframe has an entry, which forces a detector run."""
    prompts: BoxPrompts = defaultdict(list)
    for added in load_annotations(project, AddedHead, source_id=source_id):
        prompts[added.frame].append(added.box)
    for pose in load_imported_poses(project, source_id, frames[0], frames[-1]):
        prompts[pose.frame_index].append(pose.box)
    size, times = (source.width, source.height), source.times[[frames[0], frames[-1]]] + (-1, 1)
    track_boxes = load_imported_boxes(project, source_id, frames[0], frames[-1])
    rows = np.reshape([(row.frame_index, *row.box) for row in track_boxes], (-1, 5))
    rows[:, 1:] = boxes.clip_to_image(rows[:, 1:], *size)
    for frame, *box in rows[boxes.get_areas(rows[:, 1:]) > 4].tolist():
        prompts[int(frame)].append(box)
    for keyframe in load_keyframes_between(project, source_id, *times.tolist()):
        if (frame_index := keyframe.find_frame_index(source)) is not None:
            head_boxes = boxes.clip_to_image(load_head_boxes(project, keyframe, *size), *size)
            prompts[frame_index] += head_boxes[boxes.get_areas(head_boxes) > 4].tolist()
    return dict(prompts)


def _list_drawn_heads(predictions: PredictionStore, frame_index: int) -> list[AddedHead]:
    """Return the heads drawn before `frame_index` whose span includes it."""
    heads = load_annotations(predictions.project, AddedHead, source_id=predictions.source_id)
    return [head for head in heads if head.frame < frame_index <= head.last_frame]


def find_analysis_start(
    predictions: PredictionStore, analyzed_mask: np.ndarray, frame_index: int
) -> int:
    """Return the frame from which to analyse in order to reach `frame_index`.

    A drawn head's span is analysed in order. The head's score is too low to start a
    track, so an analysis that began inside the span would miss it.
    """
    while not analyzed_mask[frame_index] and (heads := _list_drawn_heads(predictions, frame_index)):
        first_frame = min(head.frame for head in heads)
        if (analyzed_offsets := np.flatnonzero(analyzed_mask[first_frame:frame_index])).size:
            return first_frame + int(analyzed_offsets[-1]) + 1
        frame_index = first_frame
    return frame_index


def get_forced_tracks(
    predictions: PredictionStore, source: MediaSource, frame_index: int
) -> dict[int, float]:
    """Return `AnalysisRequest.forced_until` for an analysis that resumes at `frame_index`."""
    heads = _list_drawn_heads(predictions, frame_index)
    matches = predictions.match_boxes([(head.frame, head.box) for head in heads])
    return {
        int(track_id): float(source.times[frame]) + FORCED_DETECTION_DURATION_S
        for track_id, frame in np.c_[matches.track_ids, matches.frames][matches.is_matched]
    }
