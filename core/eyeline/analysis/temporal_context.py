"""Refines each observation's gaze with the neighboring frames of its track."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain

import numpy as np

from eyeline.analysis.association import Track
from eyeline.analysis.tracker import Observation
from eyeline.media.shot_detection import DecodedFrame
from eyeline.models.head_prediction import HEAD_PREDICTION_DTYPE, TEMPORAL_RADIUS
from eyeline.models.protocols import GazePredictor

TrackedChunk = tuple[list[DecodedFrame], list[Observation]]


def get_clip_at[Item](
    frame_index: int, items_by_frame: Mapping[int, Item], stride: int = 1
) -> list[Item]:
    """Return the clip centered on `frame_index`. A missing frame repeats its inner neighbor."""
    clip = [items_by_frame[frame_index]]
    for step in range(stride, TEMPORAL_RADIUS * stride + 1, stride):
        clip = [
            items_by_frame.get(frame_index - step, clip[0]),
            *clip,
            items_by_frame.get(frame_index + step, clip[-1]),
        ]
    return clip


def apply_temporal_model(
    gaze_predictor: GazePredictor, tracked_chunks: Iterable[TrackedChunk], stride: int = 1
) -> Iterator[TrackedChunk]:
    """Yield the frames with refined predictions, delayed by `TEMPORAL_RADIUS * stride` frames."""
    radius = TEMPORAL_RADIUS * stride
    pending_frames, buffered_observations = list[DecodedFrame](), list[Observation]()
    for chunk, observations in chain(tracked_chunks, [([], [])]):
        pending_frames += chunk
        buffered_observations += observations
        ready_frames = pending_frames[:-radius] if chunk else pending_frames
        if not ready_frames:
            continue
        first, last = ready_frames[0].frame.index, ready_frames[-1].frame.index
        tracks: dict[Track, dict[int, np.ndarray]] = {
            observation.track: {} for observation in buffered_observations
        }
        for observation in buffered_observations:
            tracks[observation.track][observation.frame_index] = observation.prediction
        ready_observations = [
            observation
            for observation in buffered_observations
            if first <= observation.frame_index <= last
        ]
        clips = np.array(
            [get_clip_at(o.frame_index, tracks[o.track], stride) for o in ready_observations],
            HEAD_PREDICTION_DTYPE,
        )
        predictions = gaze_predictor.predict_clips(clips) if ready_observations else clips
        yield (
            ready_frames,
            [
                replace(o, prediction=prediction)
                for o, prediction in zip(ready_observations, predictions, strict=True)
            ],
        )
        pending_frames = pending_frames[len(ready_frames) :]
        buffered_observations = [o for o in buffered_observations if o.frame_index > last - radius]
