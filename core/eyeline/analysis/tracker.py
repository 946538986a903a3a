"""Multi-head tracking with the detector run on a subset of frames.

Frames are processed in short chunks that end on a detector frame. Boxes in between are
interpolated, and the head network runs on every head in every frame.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from eyeline.analysis.association import Track, associate_detections, compute_appearance_descriptor
from eyeline.analysis.config import TrackerConfig
from eyeline.geometry import boxes
from eyeline.media.shot_detection import DecodedFrame
from eyeline.media.source import Frame
from eyeline.models.protocols import AnalysisModels
from eyeline.structures.scene import Scene

BoxPrompts = dict[int, list[list[float]]]  # boxes known to be heads, by frame index
Detections = tuple[np.ndarray, np.ndarray]  # (n, 4) boxes in pixels and (n,) scores


@dataclass(frozen=True)
class Observation:
    frame_index: int
    track: Track
    score: float  # the track's score at this frame
    prediction: np.ndarray  # one HEAD_PREDICTION_DTYPE record


def compute_joint_features(detector_score: float, head_probability: float) -> np.ndarray:
    """Return the inputs of `TrackerConfig.joint_weights`."""
    return np.append(logit(np.clip([detector_score, head_probability], 0.001, 0.999)), 1)


@dataclass(frozen=True)
class TrackCandidate:
    box: np.ndarray
    detector_score: float
    track: Track | None

    def compute_track_score(self, head_probability: float, config: TrackerConfig) -> float:
        """Return the track's updated score, or 0 if the candidate is rejected."""
        features = compute_joint_features(self.detector_score, head_probability)
        joint = float(expit(features @ config.joint_weights))
        if self.track is None:
            return joint * (joint >= config.new_track_threshold)
        mean = 0.75 * self.track.score + 0.25 * joint
        return mean * (joint >= config.min_frame_score and mean >= config.min_track_score)


class HeadTracker:
    def __init__(
        self,
        models: AnalysisModels,
        config: TrackerConfig,
        track_ids: Iterator[int],
        box_prompts: BoxPrompts | None = None,
        is_single_image: bool = False,
    ) -> None:
        if is_single_image:
            config = replace(config, new_track_threshold=config.image_head_threshold)
        self._models, self._config, self._track_ids = models, config, track_ids
        self._detection_pixels = (
            config.image_detection_pixels if is_single_image else config.video_detection_pixels
        )
        self._box_prompts = box_prompts or {}
        self.max_head_count: int | None = None  # if set, only the largest heads are tracked
        self._tracks: list[Track] = []
        self._time = -np.inf  # of the last processed frame, in seconds

    def resume(self, scene: Scene, forced_until: Mapping[int, float]) -> None:
        """Continue the tracks of `scene`. `forced_until` holds `forced_until_time` by track id."""
        self._time = time = scene.time_s
        self._tracks = [Track(h.track, np.array(h.box), time, h.score) for h in scene.heads]
        for track in self._tracks:
            track.forced_until_time = forced_until.get(track.id, -np.inf)

    def split_into_chunks(
        self, decoded_frames: Iterable[DecodedFrame]
    ) -> Iterator[list[DecodedFrame]]:
        """Group frames into chunks that end on a detector frame.

        Detection runs at the configured interval, on the first frame, on frames with box prompts,
        and on both sides of a shot boundary or flash.
        """
        chunk, last_detection_time = list[DecodedFrame](), -np.inf
        for decoded_frame in decoded_frames:
            frame = decoded_frame.frame
            is_boundary = decoded_frame.is_shot_boundary or decoded_frame.is_flash
            if is_boundary and chunk:
                yield chunk
                chunk = []
            chunk.append(decoded_frame)
            is_detection_due = (
                frame.time - last_detection_time >= self._config.detection_interval_s
                or len(chunk) == self._config.max_chunk_length
            )
            if is_boundary or is_detection_due or frame.index in self._box_prompts:
                yield chunk
                chunk, last_detection_time = [], frame.time
        if chunk:
            yield chunk

    def detect_heads(self, chunk: list[DecodedFrame]) -> Detections:
        """Run the detector on the chunk's last frame. Uses no tracks, so it can be prefetched."""
        image, scale = chunk[-1].frame.analysis_image, chunk[-1].frame.analysis_scale
        detected_boxes, scores = self._models.detect_heads(
            image, round(self._detection_pixels * scale), self._config.min_detection_score
        )
        min_size = min(
            self._config.min_head_size_px, self._config.min_head_size_fraction * max(image.shape)
        )
        is_large_enough = boxes.get_sizes(detected_boxes) >= min_size
        return detected_boxes[is_large_enough] / scale, scores[is_large_enough]

    def track_chunk(self, chunk: list[DecodedFrame], detections: Detections) -> list[Observation]:
        """Update the tracks with the chunk's `detections`, and return its observations."""
        last_frame = chunk[-1].frame
        self._tracks = [
            track
            for track in self._tracks
            if last_frame.time - track.last_seen_time < self._config.max_track_age_s
            and not chunk[0].is_shot_boundary
        ]
        previous_boxes = {track: track.box for track in self._list_active_tracks()}
        candidates = self._build_candidates(last_frame, *detections)
        last_predictions = self._confirm_candidates(last_frame, candidates)
        last_predictions |= self._track_box_prompts(
            last_frame, [track.box for track in last_predictions]
        )
        intermediate_observations = self._predict_intermediate_frames(
            chunk[:-1], previous_boxes, last_predictions, last_frame.time
        )
        self._time = last_frame.time
        if chunk[-1].is_flash:  # tracks hidden by a flash stay active
            for track in previous_boxes:
                track.last_seen_time = last_frame.time
        return intermediate_observations + [
            Observation(last_frame.index, track, track.score, prediction)
            for track, prediction in last_predictions.items()
        ]

    def track_without_detection(self, frame: Frame) -> list[Observation]:
        """Run the head network at the extrapolated boxes of the active tracks."""
        tracks = self._list_active_tracks()
        input_boxes = np.reshape([t.predict_box(frame.time, self._config) for t in tracks], (-1, 4))
        predictions = self._predict_heads([frame] * len(input_boxes), input_boxes)
        kept_indices = _select_visible_heads(predictions, self._config.min_frame_score, frame)
        for index in kept_indices:
            tracks[index].update_box(predictions["box"][index], frame.time)
        self._time = frame.time
        return [
            Observation(frame.index, tracks[i], tracks[i].score, predictions[i])
            for i in kept_indices
        ]

    def _list_active_tracks(self) -> list[Track]:
        """Return the tracks that were observed in the last processed frame."""
        return [track for track in self._tracks if track.last_seen_time == self._time]

    def _predict_heads(self, frames: list[Frame], head_boxes: np.ndarray) -> np.ndarray:
        """Predict on each frame's `analysis_image`, with coordinates in pixels of `image`."""
        scales = np.array([frame.analysis_scale for frame in frames])[:, None]
        images = [frame.analysis_image for frame in frames]
        predictions = self._models.predict_heads(images, head_boxes * scales)
        for name in ("box", "points", "point_errors"):
            predictions[name].T[...] /= scales[:, 0]
        return predictions

    def _track_box_prompts(
        self, frame: Frame, known_boxes: list[np.ndarray]
    ) -> dict[Track, np.ndarray]:
        """Start a track at each box prompt of `frame` that matches none of `known_boxes`."""
        predictions_by_track = {}
        for box in np.reshape(self._box_prompts.get(frame.index, []), (-1, 4)):
            if boxes.find_match(box, known_boxes) is None:
                (prediction,) = self._predict_heads([frame], box[None])
                prediction["box"], track = box, self._start_track(box, frame.time)
                track.score = self._config.forced_detection_score
                track.forced_until_time = frame.time + self._config.forced_detection_duration_s
                predictions_by_track[track] = prediction
                known_boxes.append(box)
        return predictions_by_track

    def _build_candidates(
        self, frame: Frame, detected_boxes: np.ndarray, scores: np.ndarray
    ) -> list[TrackCandidate]:
        config = self._config
        associations = associate_detections(self._tracks, detected_boxes, frame, config)

        def create_candidate(box: np.ndarray, score: float, track: Track | None) -> TrackCandidate:
            is_forced = track and frame.time < track.forced_until_time
            return TrackCandidate(box, config.forced_detection_score if is_forced else score, track)

        candidates = [
            create_candidate(box, score, associations.get(index))
            for index, (box, score) in enumerate(zip(detected_boxes, scores, strict=True))
            if index in associations or score >= config.min_candidate_score
        ]
        candidates += [
            create_candidate(t.predict_box(frame.time, config), config.min_detection_score, t)
            for t in self._list_active_tracks()
            if t not in associations.values()
        ]
        # Hysteresis for `max_head_count`: only a head 25% larger displaces a tracked one.
        candidates.sort(key=lambda c: -boxes.get_sizes(c.box) * (1.25 if c.track else 1))
        return candidates[: self.max_head_count]

    def _confirm_candidates(
        self, frame: Frame, candidates: list[TrackCandidate]
    ) -> dict[Track, np.ndarray]:
        """Verify `candidates` with the head network, and start or update their tracks."""
        input_boxes = np.reshape([candidate.box for candidate in candidates], (-1, 4))
        predictions = self._predict_heads([frame] * len(input_boxes), input_boxes)
        scores = np.array(
            [
                candidate.compute_track_score(probability, self._config)
                for candidate, probability in zip(candidates, predictions["is_head"], strict=True)
            ]
        )
        accepted = np.flatnonzero((scores > 0) & _is_in_view(predictions["box"], frame))
        # Among duplicates, prefer a tracked box, then a detected one.
        ranks = scores + [
            2 * bool(c.track) + (c.detector_score > self._config.min_detection_score)
            for c in candidates
        ]
        kept_indices = accepted[
            boxes.non_max_suppression(predictions["box"][accepted], ranks[accepted])
        ]
        is_isolated = (boxes.compute_intersections(input_boxes, input_boxes) > 0).sum(axis=1) == 1
        predictions_by_track = {}
        for index in sorted(kept_indices.tolist(), key=lambda index: input_boxes[index, 0]):
            box = predictions["box"][index]
            track = candidates[index].track or self._start_track(box, frame.time)
            track.update_box(box, frame.time)
            track.score = float(scores[index])
            if is_isolated[index] or track.appearance is None:
                track.update_appearance(compute_appearance_descriptor(frame.image, box))
            predictions_by_track[track] = predictions[index]
        return predictions_by_track

    def _start_track(self, box: np.ndarray, time: float) -> Track:
        self._tracks.append(Track(next(self._track_ids), box, time, 0))
        return self._tracks[-1]

    def _predict_intermediate_frames(
        self,
        chunk: list[DecodedFrame],
        previous_boxes: dict[Track, np.ndarray],
        last_predictions: dict[Track, np.ndarray],
        end_time: float,
    ) -> list[Observation]:
        """Predict at interpolated boxes. A track seen at only one end needs a higher score."""
        continuous_tracks = [track for track in previous_boxes if track in last_predictions]
        tracks = continuous_tracks + [
            track
            for track in (*last_predictions, *previous_boxes)
            if track not in continuous_tracks
        ]
        if not chunk or not tracks:
            return []
        first_boxes = np.array([previous_boxes.get(track, track.box) for track in tracks])
        last_boxes = np.array([track.box for track in tracks])
        frames = [decoded_frame.frame for decoded_frame in chunk]
        fractions = np.array([(f.time - self._time) / (end_time - self._time) for f in frames])
        input_boxes = first_boxes + fractions[:, None, None] * (last_boxes - first_boxes)
        predictions = self._predict_heads(
            [frame for frame in frames for _ in tracks], input_boxes.reshape(-1, 4)
        )
        thresholds = np.full(len(tracks), self._config.min_score_without_detection)
        thresholds[: len(continuous_tracks)] = self._config.min_frame_score
        return [
            Observation(frame.index, tracks[index], tracks[index].score, row[index])
            for frame, row in zip(frames, predictions.reshape(len(chunk), -1), strict=True)
            for index in _select_visible_heads(row, thresholds, frame)
        ]


def _select_visible_heads(
    predictions: np.ndarray, thresholds: float | np.ndarray, frame: Frame
) -> np.ndarray:
    """Return the indices of heads in view above `thresholds`. Of duplicates, the first is kept."""
    head_boxes = predictions["box"]
    indices = np.flatnonzero((predictions["is_head"] > thresholds) & _is_in_view(head_boxes, frame))
    return np.asarray(indices[boxes.non_max_suppression(head_boxes[indices], -indices)])


def _is_in_view(head_boxes: np.ndarray, frame: Frame) -> np.ndarray:
    """Whether more than 20% of each box lies inside the frame."""
    height, width = frame.image.shape[:2]
    visible_areas = boxes.get_areas(boxes.clip_to_image(head_boxes, width, height))
    return visible_areas > 0.2 * boxes.get_areas(head_boxes) + 1
