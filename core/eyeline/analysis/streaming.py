"""Frame-by-frame analysis for live cameras, without look-ahead and within a time budget."""

import time
from dataclasses import replace
from itertools import count
from typing import Any

from eyeline.analysis.analyzer import measure_frames
from eyeline.analysis.config import DEFAULT_TRACKER_CONFIG
from eyeline.analysis.gaze_targets import GazeTargetEstimator
from eyeline.analysis.intervals import LAEO_THRESHOLD
from eyeline.analysis.tracker import HeadTracker
from eyeline.geometry.camera import Camera
from eyeline.media.shot_detection import DecodedFrame, ShotBoundaryDetector, create_thumbnail
from eyeline.media.source import Frame
from eyeline.models.protocols import AnalysisModels
from eyeline.structures.scene import Head, Scene

DETECTION_INTERVAL_S = 0.3
FRAME_BUDGET_S = 0.04  # processing time for all heads of one frame
MIN_HEAD_COUNT, MAX_HEAD_COUNT = 3, 40
SIGNAL_TIME_CONSTANT_S = 0.25
ACTIVATION_THRESHOLD, DEACTIVATION_THRESHOLD = 0.7, 0.25  # on a signal's moving average


class StreamingAnalyzer:
    def __init__(self, models: AnalysisModels) -> None:
        self._tracker = HeadTracker(models, DEFAULT_TRACKER_CONFIG, count(1))
        self._shot_detector = ShotBoundaryDetector()
        self._last_detection_time = -DETECTION_INTERVAL_S
        self._seconds_per_head, self._models = FRAME_BUDGET_S / 6, models
        self._estimator, self._skipped_previous = GazeTargetEstimator(models), False

    def __call__(self, frame: Frame) -> Scene:
        thumbnail, start_time = create_thumbnail(frame.image), time.perf_counter()
        camera = Camera.from_image_size(*frame.image.shape[1::-1])
        # The first changed frame is skipped: the next one shows whether it was a flash.
        self._skipped_previous = not (
            self._skipped_previous or self._shot_detector.continues_shot(thumbnail)
        )
        if self._skipped_previous:
            return Scene("camera", frame.index, frame.time, camera, False, (), ())
        decoded_frame = DecodedFrame(
            frame, thumbnail, self._shot_detector.is_shot_boundary(thumbnail)
        )
        runs_detector = (
            decoded_frame.is_shot_boundary
            or not 0 <= frame.time - self._last_detection_time < DETECTION_INTERVAL_S
        )
        if runs_detector:
            self._last_detection_time = frame.time
            self._tracker.max_head_count = min(
                max(round(FRAME_BUDGET_S / self._seconds_per_head), MIN_HEAD_COUNT), MAX_HEAD_COUNT
            )
            observations = self._tracker.track_chunk(
                [decoded_frame], self._tracker.detect_heads([decoded_frame])
            )
        else:
            observations = self._tracker.track_without_detection(frame)
        mesh = self._models.head_mesh
        measured = list(measure_frames([decoded_frame], observations, camera, "camera", mesh))
        if observations and not runs_detector:
            self._seconds_per_head += 0.05 * (
                (time.perf_counter() - start_time) / len(observations) - self._seconds_per_head
            )
        (scene,) = self._estimator.add_targets(measured)
        return scene


def mirror_scene(scene: Scene) -> Scene:
    """Flip `scene` horizontally, for display only."""
    width = scene.camera.width

    def mirror_head(head: Head) -> Head:
        (x1, y1, x2, y2), (x, y) = head.box, head.target
        vectors: Any = {n: getattr(head, n) for n in ("eye", "head", "up", "gaze")}
        vectors = {name: (-vector[0], *vector[1:]) for name, vector in vectors.items()}
        return replace(head, box=(width - x2, y1, width - x1, y2), target=(width - x, y), **vectors)

    heatmaps = None if scene.heatmaps is None else scene.heatmaps[..., ::-1]
    return replace(scene, heads=tuple(map(mirror_head, scene.heads)), heatmaps=heatmaps)


class GazeSignalFilter:
    """Debounces mutual gaze (key: two track ids) and looking at the camera (one track id)."""

    def __init__(self) -> None:
        self.active_signals: set[tuple[int, ...]] = set()
        self._levels: dict[tuple[int, ...], float] = {}
        self._time = 0.0

    def update(self, scene: Scene) -> None:
        current_signals: set[tuple[int, ...]] = {
            (h.track,) for h in scene.heads if h.looks_at == "camera"
        }
        current_signals |= {
            (pair.track_a, pair.track_b) for pair in scene.pairs if pair.laeo >= LAEO_THRESHOLD
        }
        smoothing_factor = min(abs(scene.time_s - self._time) / SIGNAL_TIME_CONSTANT_S, 0.5)
        levels = {
            key: (1 - smoothing_factor) * self._levels.get(key, 0)
            + smoothing_factor * (key in current_signals)
            for key in current_signals | self.active_signals | self._levels.keys()
        }
        self.active_signals = {
            k
            for k in current_signals | self.active_signals
            if levels[k]
            > (DEACTIVATION_THRESHOLD if k in self.active_signals else ACTIVATION_THRESHOLD)
        }
        self._levels = {key: level for key, level in levels.items() if level > 0.01}
        self._time = scene.time_s
