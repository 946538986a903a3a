"""Incremental analysis of one source's missing frames, in any order."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from eyeline.analysis.analyzer import AnalysisRequest, find_resume_scene
from eyeline.analysis.association import match_boxes
from eyeline.jobs.analysis_driver import SceneProducer
from eyeline.jobs.box_prompts import collect_box_prompts, find_analysis_start, get_forced_tracks
from eyeline.models.head_prediction import TEMPORAL_RADIUS
from eyeline.models.metadata import ModelMetadata
from eyeline.models.registry import read_model_metadata
from eyeline.review.items import refresh_items
from eyeline.storage.analysis_status import mark_keyframe_analyzed
from eyeline.storage.keyframes import Keyframe, has_keyframes
from eyeline.storage.predictions import PredictionStore
from eyeline.structures.scene import Scene

STORE_INTERVAL_S = 0.25
MAX_MATCH_DISTANCE = 0.4  # in head sizes, between two analyses of one head in one frame


@dataclass(frozen=True)
class AnalysisUpdate:
    source_id: int
    generation: int
    frames: range  # including those that cannot be decoded
    scenes: list[Scene]
    tracks_merged: bool = False  # whether stored track ids changed


class IncrementalAnalysis:
    def __init__(self, analyzer: SceneProducer, predictions: PredictionStore) -> None:
        self._analyzer, self._predictions = analyzer, predictions
        self._project, self._source_id = predictions.project, predictions.source_id
        self.source = self._project.sources.open_media(self._source_id)
        self.has_labels = has_keyframes(self._project, self._source_id)
        self._generation, self._analyzed_mask = -1, np.zeros(len(self.source), bool)

    @property
    def analyzed_mask(self) -> np.ndarray:
        if (generation := self._predictions.get_generation()) != self._generation:
            self._generation, self._analyzed_mask = (
                generation,
                self._predictions.load_analyzed_mask(len(self.source)),
            )
        return self._analyzed_mask

    def find_missing_frame(self, start_frame: int) -> int | None:
        """Return the first unanalyzed frame from `start_frame` on, wrapping around, or None."""
        analyzed = self.analyzed_mask
        for start in (start_frame, 0):
            if not analyzed[start:].all():
                return start + int(analyzed[start:].argmin())
        return None

    def _restart_if_method_changed(self) -> None:
        """Discard stored results that a different analysis method produced."""
        method = self._analyzer.wait_until_ready()[0]
        if not method.can_extend(self._predictions.get_method()):
            self._predictions.reset_analysis(method, self.source)

    def analyze_from(self, start: int, limit: int | None = None) -> Iterator[AnalysisUpdate]:
        """Analyze and store from `start` to `limit` or the next analyzed frame, joining tracks."""
        self._restart_if_method_changed()
        start = find_analysis_start(self._predictions, self.analyzed_mask, start)
        end = len(self.source) if limit is None else min(limit, len(self.source))
        stop = start + int(np.r_[self.analyzed_mask[start:end], True].argmax())
        if stop == start:
            return
        reaches_stored_frames = stop < len(self.source) and bool(self._analyzed_mask[stop])
        box_prompts = collect_box_prompts(
            self._project, self._source_id, self.source, range(start, stop)
        )
        first_track_id = self._predictions.get_max_track_id() + 1
        previous_scene = find_resume_scene(self._predictions.load_scene, start)
        forced_until = get_forced_tracks(self._predictions, self.source, start)
        pending, overlap = list[Scene](), None
        next_store_time = time.monotonic() + STORE_INTERVAL_S * (limit is not None)
        for scene in self._analyzer.iter_scenes(
            self.source,
            AnalysisRequest(
                start,
                stop + reaches_stored_frames,
                first_track_id,
                previous_scene,
                box_prompts,
                forced_until,
            ),
        ):
            if scene.frame >= stop:
                overlap = scene
                break
            pending.append(scene)
            if time.monotonic() > next_store_time:
                if not (update := self._store_scenes(pending, range(start, scene.frame + 1))):
                    return
                yield update
                pending = []
                start = scene.frame + 1
                next_store_time = time.monotonic() + STORE_INTERVAL_S
        if update := self._store_scenes(pending, range(start, stop), overlap):
            yield update

    def _store_scenes(
        self, scenes: list[Scene], frames: range, overlap: Scene | None = None
    ) -> AnalysisUpdate | None:
        with self._project.transaction():
            if self._predictions.get_generation() != self._generation:
                return None  # an edit invalidated the results during this analysis
            self._predictions.add_scenes(scenes)
            merged = [
                self._predictions.merge_tracks(*track_ids)
                for track_ids in self._match_overlapping_tracks(overlap)
            ]
        self._analyzed_mask[frames.start : frames.stop] = True
        return AnalysisUpdate(self._source_id, self._generation, frames, scenes, any(merged))

    def _match_overlapping_tracks(self, scene: Scene | None) -> list[list[int]]:
        """Return the higher and lower track id of each head in both `scene` and its stored copy."""
        stored = scene and self._predictions.load_scene(scene.frame)
        if not (scene and stored) or scene.cut:
            return []
        new_boxes, stored_boxes = (
            np.reshape([h.box for h in s.heads], (-1, 4)) for s in (scene, stored)
        )
        matches = match_boxes(new_boxes, stored_boxes, MAX_MATCH_DISTANCE).items()
        return [sorted((stored.heads[j].track, scene.heads[i].track))[::-1] for j, i in matches]

    def analyze_range(self, first: int, stop: int) -> Iterator[AnalysisUpdate]:
        while not self.analyzed_mask[first:stop].all():
            yield from self.analyze_from(
                first + int(self._analyzed_mask[first:stop].argmin()), stop
            )

    def analyze_keyframe(self, keyframe: Keyframe) -> Iterator[AnalysisUpdate]:
        self._restart_if_method_changed()
        frame = keyframe.find_frame_index(self.source)
        if frame is not None:
            model_path = self._analyzer.model_paths.model
            metadata = read_model_metadata(model_path) if model_path else ModelMetadata()
            radius = TEMPORAL_RADIUS * metadata.get_clip_stride(self.source.frame_duration_s)
            yield from self.analyze_range(max(frame - radius, 0), frame + radius + 1)
        with self._project.transaction():
            if frame is not None and not self.analyzed_mask[frame]:
                return
            is_decodable = frame is not None and self._predictions.load_scene(frame)
            mark_keyframe_analyzed(self._project, keyframe, frame if is_decodable else None)
        refresh_items(self._project, self._source_id)

    def finish(self) -> None:
        with self._project.transaction():
            if self.analyzed_mask.all():
                self._predictions.mark_complete()
        refresh_items(self._project, self._source_id)
