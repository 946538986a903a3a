"""The analysis pipeline: detection, tracking, pose fitting and LAEO estimation."""

import json
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from itertools import count, takewhile

import numpy as np

import eyeline_resources
from eyeline.analysis.attention import apply_gaze_target_model
from eyeline.analysis.config import DEFAULT_TRACKER_CONFIG, TrackerConfig
from eyeline.analysis.gaze_targets import GazeTargetEstimator, MeasuredFrame
from eyeline.analysis.temporal_context import apply_temporal_model
from eyeline.analysis.temporal_filter import HeadMeasurement
from eyeline.analysis.tracker import BoxPrompts, HeadTracker, Observation
from eyeline.geometry import boxes
from eyeline.geometry.camera import Camera, compute_eye_frame, compute_norm, from_eye_frame
from eyeline.geometry.head_mesh import HeadMesh
from eyeline.geometry.laeo import DEFAULT_LAEO_CONFIG, LaeoConfig
from eyeline.geometry.pnp import solve_head_poses
from eyeline.media.discovery import compute_fingerprint
from eyeline.media.shot_detection import MAX_FLASH_FRAMES, DecodedFrame, detect_shots
from eyeline.media.source import Frame, MediaSource
from eyeline.models.protocols import AnalysisModels
from eyeline.models.specs import ModelPaths
from eyeline.structures.scene import AnalysisMethod, Head, Scene, round_values
from eyeline.utils.prefetch import prefetch_items

# Point errors are correlated, so the points carry less information than the solver assumes. This
# prior gives the network's rotation about the same weight as all points together.
INITIAL_ROTATION_ERROR_RAD = 0.015


@dataclass(frozen=True)
class AnalysisRequest:
    start: int
    stop: int  # exclusive
    first_track_id: int = 1
    previous_scene: Scene | None = None  # a scene shortly before `start` whose tracks continue
    box_prompts: BoxPrompts = field(default_factory=dict)
    # The end time of forced detection, by id of a track in `previous_scene`.
    forced_until: dict[int, float] = field(default_factory=dict)


def find_resume_scene(load_scene: Callable[[int], Scene | None], start: int) -> Scene | None:
    """Return the `previous_scene` for an analysis from frame `start`, using stored scenes.

    This is the scene at `start - 1`, or the one before a flash that hides the heads there.
    """
    for frame_index in range(start - 1, start - MAX_FLASH_FRAMES - 2, -1):
        if (scene := load_scene(frame_index)) is None or (scene.cut and not scene.heads):
            break
        if scene.heads:
            return scene
    return load_scene(start - 1)


def get_analysis_method(
    model_paths: ModelPaths,
    tracker_config: TrackerConfig = DEFAULT_TRACKER_CONFIG,
    laeo_config: LaeoConfig = DEFAULT_LAEO_CONFIG,
) -> AnalysisMethod:
    gaze_path, *other_paths = model_paths.exclude_embedded()
    embedded_paths = eyeline_resources.DETECTOR, eyeline_resources.GAZE_TARGET_NETWORK
    paths = *embedded_paths, gaze_path or eyeline_resources.HEAD_NETWORK, *other_paths
    tracker_settings = asdict(tracker_config)
    settings = {
        "version": version("eyeline"),
        "detect_every_s": tracker_settings.pop("detection_interval_s"),
        "video_pixels": tracker_settings.pop("video_detection_pixels"),
        "image_pixels": tracker_settings.pop("image_detection_pixels"),
        "tracker": tracker_settings,
        "laeo": asdict(laeo_config),
    }
    fingerprints = "+".join(compute_fingerprint(path)[:10] for path in paths if path)
    return AnalysisMethod(fingerprints, json.dumps(settings))


class Analyzer:
    def __init__(
        self,
        models: AnalysisModels,
        tracker_config: TrackerConfig = DEFAULT_TRACKER_CONFIG,
        laeo_config: LaeoConfig = DEFAULT_LAEO_CONFIG,
    ) -> None:
        self.models, self._tracker_config, self._laeo_config = models, tracker_config, laeo_config
        self.method = get_analysis_method(models.model_paths, tracker_config, laeo_config)

    def analyze(
        self, source: MediaSource, source_name: str, request: AnalysisRequest | None = None
    ) -> Iterator[tuple[Frame, Scene]]:
        """Yield each frame of `request` (default: all of `source`) with its scene."""
        estimator = GazeTargetEstimator(self.models, self._laeo_config)
        for chunk in self.measure_heads(source, source_name, request):
            for (frame, *_), scene in zip(chunk, estimator.add_targets(chunk), strict=True):
                if predictor := self.models.gaze_target_predictor:
                    scene = apply_gaze_target_model(scene, frame.image, predictor, estimator)
                yield frame, scene

    def measure_heads(
        self, source: MediaSource, source_name: str, request: AnalysisRequest | None = None
    ) -> Iterator[list[MeasuredFrame]]:
        """Yield chunks of frames with their heads, before gaze targets and pairs are added."""
        request, models = request or AnalysisRequest(0, len(source)), self.models
        track_ids, is_single_image = count(request.first_track_id), len(source) == 1
        tracker = HeadTracker(
            models, self._tracker_config, track_ids, request.box_prompts, is_single_image
        )
        # The previous scene's frame is decoded again, to detect a shot boundary after it.
        previous_scene = request.previous_scene
        frames = source.read_frames(previous_scene.frame if previous_scene else request.start)
        chunks = tracker.split_into_chunks(
            takewhile(lambda decoded: decoded.frame.index < request.stop, detect_shots(frames))
        )
        if previous_scene:
            next(chunks, None)
            tracker.resume(previous_scene, request.forced_until)
        detected_chunks = prefetch_items((chunk, tracker.detect_heads(chunk)) for chunk in chunks)
        tracked_chunks = prefetch_items(
            (chunk, tracker.track_chunk(chunk, detections)) for chunk, detections in detected_chunks
        )
        stride = models.gaze_predictor.metadata.get_clip_stride(source.frame_duration_s)
        refined_chunks = apply_temporal_model(models.gaze_predictor, tracked_chunks, stride)
        for chunk, observations in refined_chunks:
            measured = measure_frames(
                chunk, observations, source.camera, source_name, models.head_mesh
            )
            yield [each for each in measured if each.frame.index >= request.start]


def measure_frames(
    chunk: list[DecodedFrame],
    observations: list[Observation],
    camera: Camera,
    source_name: str,
    mesh: HeadMesh,
) -> Iterator[MeasuredFrame]:
    """Yield the heads of each frame of `chunk`. Advances the tracks' temporal filters."""
    observations = sorted(observations, key=lambda each: (each.frame_index, each.track.id))
    measurements = list(
        zip(observations, _compute_measurements(observations, camera, mesh), strict=True)
    )
    for decoded_frame in chunk:
        frame, is_cut = decoded_frame.frame, decoded_frame.is_shot_boundary
        visible = [pair for pair in measurements if pair[0].frame_index == frame.index]
        heads = tuple(_build_head(*pair, frame.time, camera) for pair in visible)
        scene = Scene(source_name, frame.index, frame.time, camera, is_cut, heads, ())
        features = np.array([observation.prediction["features"] for observation, _ in visible])
        yield MeasuredFrame(frame, scene, features)


def fit_predicted_heads(
    predictions: np.ndarray, camera: Camera, mesh: HeadMesh
) -> tuple[np.ndarray, np.ndarray]:
    """Return (n, 3, 3) rotations and (n, 3) eye positions in metres, in the camera frame."""
    # The predicted rotation is relative to the ray through the box center, not through the eyes.
    initial_rotations = (
        compute_eye_frame(camera.unproject(boxes.get_centers(predictions["box"]))).mT
        @ predictions["rotation"]
    )
    return solve_head_poses(
        mesh.points,
        predictions["points"],
        predictions["point_errors"],
        initial_rotations,
        INITIAL_ROTATION_ERROR_RAD,
        camera,
    )


def _compute_measurements(
    observations: list[Observation], camera: Camera, mesh: HeadMesh
) -> list[HeadMeasurement]:
    if not observations:
        return []
    predictions = np.array([observation.prediction for observation in observations])
    rotations, eyes = fit_predicted_heads(predictions, camera, mesh)
    fitted_points = camera.project(mesh.points @ rotations.mT + eyes[:, None])
    columns = (
        boxes.clip_to_image(predictions["box"], camera.width, camera.height),
        camera.project(eyes),
        eyes[:, 2],
        -rotations[:, :, 2],
        -rotations[:, :, 1],
        from_eye_frame(predictions["gaze"], eyes),
        predictions["gaze_error"].clip(max=np.pi / 2),
        compute_norm(fitted_points - predictions["points"]).mean(axis=1)
        / boxes.get_sizes(predictions["box"]),
    )
    return [HeadMeasurement(*values) for values in zip(*columns, strict=True)]


def _build_head(
    observation: Observation, raw: HeadMeasurement, time: float, camera: Camera
) -> Head:
    """Return the filtered head, with its gaze target still unset."""
    measurement = observation.track.temporal_filter(raw, time)
    return Head(
        track=observation.track.id,
        box=round_values(measurement.box, 1),
        score=round(observation.score, 3),
        eye=round_values(camera.unproject(measurement.eye_pixel, measurement.depth), 4),
        head=round_values(measurement.head, 5),
        up=round_values(measurement.up, 5),
        gaze=round_values(measurement.gaze, 5),
        gaze_sigma_deg=round(float(np.degrees(measurement.gaze_error)), 1),
        target=(0, 0),
        target_inside=0,
        looks_at=None,
        fit_error=round(float(measurement.fit_error), 4),
    )
