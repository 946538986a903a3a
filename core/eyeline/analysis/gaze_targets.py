"""Gaze targets, `looks_at` and LAEO probabilities from the embedded gaze target network."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from eyeline.analysis.intervals import LAEO_THRESHOLD
from eyeline.geometry import laeo
from eyeline.geometry.camera import Camera, compute_norm, normalize_vectors, to_eye_frame
from eyeline.geometry.laeo import DEFAULT_LAEO_CONFIG, LaeoConfig
from eyeline.media.source import Frame
from eyeline.models.metadata import ModelMetadata
from eyeline.models.protocols import AnalysisModels, TargetProbabilities
from eyeline.structures.scene import Pair, Scene, get_gaze_rays, round_values

SCENE_INTERVAL_S = 0.3  # the scene features of one frame serve the frames this long after it
TIME_CONSTANT_S = 0.06  # of the low-pass filter on a track's probabilities
# Between these in-frame probabilities, the gaze turns from its own direction to the target's.
ALIGNMENT_RANGE = 0.1, 0.4
FOCUS_SIGMA = 0.1  # in fractions of the frame, around a person who is looked at


class MeasuredFrame(NamedTuple):
    frame: Frame
    scene: Scene  # with the gaze model's own gazes, and without targets or pairs
    head_features: np.ndarray  # (n, FEATURE_COUNT) from the gaze model


def _list_track_ids(scene: Scene) -> list[int]:
    return [head.track for head in scene.heads]


class GazeTargetEstimator:
    """Holds the scene features and the filter state of one sequence of frames."""

    def __init__(self, models: AnalysisModels, config: LaeoConfig = DEFAULT_LAEO_CONFIG) -> None:
        self._models, self._config = models, config
        self._scene_features, self._encoded_time = None, -np.inf
        self._previous: tuple[Scene, TargetProbabilities] | None = None

    def add_targets(self, frames: Sequence[MeasuredFrame]) -> Iterator[Scene]:
        """Complete the scenes of consecutive `frames`."""
        metadata = self._models.gaze_predictor.metadata
        for (_, scene, _), probabilities in zip(frames, self.predict_targets(frames), strict=True):
            if probabilities is None:
                self._previous = None
                yield scene
            else:
                self._previous = scene, self._filter_probabilities(scene, probabilities)
                yield relate_heads(*self._previous, metadata, self._config)

    def predict_targets(
        self, frames: Sequence[MeasuredFrame]
    ) -> Iterator[TargetProbabilities | None]:
        """Yield the network's output for each frame, or None for a frame without heads."""
        batch: list[MeasuredFrame] = []
        for measured in frames:
            scene = measured.scene
            is_stale = scene.cut or not 0 <= scene.time_s - self._encoded_time < SCENE_INTERVAL_S
            if batch and (is_stale or _list_track_ids(scene) != _list_track_ids(batch[0].scene)):
                yield from self._decode_frames(batch)
                batch = []
            if not scene.heads:
                self._encoded_time = -np.inf
                yield None
                continue
            if is_stale:
                predictor = self._models.embedded_target_predictor
                self._scene_features = predictor.encode_scene(measured.frame.image)
                self._encoded_time = scene.time_s
            batch.append(measured)
        if batch:
            yield from self._decode_frames(batch)

    def _decode_frames(self, frames: list[MeasuredFrame]) -> list[TargetProbabilities]:
        """Decode `frames` that share their tracks and the current scene features."""
        models, image = self._models, frames[0].frame.image
        boxes, eyes, gazes, directions, errors = (
            np.array([[getattr(head, name) for head in each.scene.heads] for each in frames])
            for name in ("box", "eye", "gaze", "head", "gaze_sigma_deg")
        )
        # The eye frame's x and y point left and up, and the network's right and down.
        vectors = [to_eye_frame(each, eyes) * (-1, -1, 1) for each in (gazes, directions)]
        cues = np.concatenate([*vectors, np.radians(errors)[..., None]], axis=-1)
        if models.gaze_predictor is models.embedded_head_predictor:
            features = np.array([measured.head_features for measured in frames])
        else:  # the network was trained on the embedded model's features, and reads no others
            predictions = models.embedded_head_predictor.predict([image] * len(boxes[0]), boxes[0])
            features = np.tile(predictions["features"], (len(frames), 1, 1))
        return models.embedded_target_predictor.decode_heads(
            self._scene_features, np.array(image.shape[1::-1]), boxes, cues, features
        )

    def _filter_probabilities(self, scene: Scene, new: TargetProbabilities) -> TargetProbabilities:
        """Blend `new` with the previous frame's probabilities, if that has the same tracks."""
        if self._previous is None or _list_track_ids(self._previous[0]) != _list_track_ids(scene):
            return new
        previous_scene, old = self._previous
        decay = math.exp(-abs(scene.time_s - previous_scene.time_s) / TIME_CONSTANT_S)
        return TargetProbabilities(*(b + decay * (a - b) for a, b in zip(old, new, strict=True)))


def compute_geometric_medians(heatmaps: np.ndarray) -> np.ndarray:
    """Return the point of least expected distance under each heatmap, in fractions of the frame."""
    rows, columns = heatmaps.shape[1:]
    cells = (np.mgrid[:rows, :columns][::-1].reshape(2, -1) + 0.5) / [[columns], [rows]]
    probabilities = heatmaps.reshape(len(heatmaps), -1)
    points = probabilities @ cells.T
    for _ in range(6):  # Weiszfeld iterations, smoothed over about one cell
        squared = (points[:, :1] - cells[0]) ** 2 + (points[:, 1:] - cells[1]) ** 2
        weights = probabilities / np.sqrt(squared + 1e-3)
        points = weights @ cells.T / weights.sum(axis=1, keepdims=True)
    return np.asarray(points)


def focus_heatmaps(heatmaps: np.ndarray, targets: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Concentrate the heatmaps selected by `mask` around `targets`, in fractions of the frame."""
    rows, columns = heatmaps.shape[1:]
    cells = (np.mgrid[:columns, :rows].T + 0.5) / (columns, rows)
    squared = ((cells - targets[mask, None, None]) ** 2).sum(axis=-1)
    weighted = (heatmaps[mask] + 1e-9) * np.exp(-squared / (2 * FOCUS_SIGMA**2))
    focused = heatmaps.copy()
    focused[mask] = weighted / weighted.sum(axis=(1, 2), keepdims=True)
    return focused


def align_gazes(
    eyes: np.ndarray, gazes: np.ndarray, targets: np.ndarray, weights: np.ndarray, camera: Camera
) -> np.ndarray:
    """Turn each gaze about its camera ray until, at weight 1, it points at `targets` in the image.

    The angle to the camera ray stays, so the depth direction is the gaze model's.
    """
    rays, target_rays = normalize_vectors(eyes), camera.unproject(targets)
    along = (gazes * rays).sum(axis=1, keepdims=True) * rays
    sideways = target_rays - (target_rays * rays).sum(axis=1, keepdims=True) * rays
    lateral = gazes - along
    aligned = normalize_vectors(sideways) * compute_norm(lateral)[:, None]
    return normalize_vectors(along + lateral + weights[:, None] * (aligned - lateral))


def relate_heads(
    scene: Scene,
    probabilities: TargetProbabilities,
    metadata: ModelMetadata,
    config: LaeoConfig,
) -> Scene:
    """Return `scene` with targets and pairs, and with gazes that point at the targets."""
    eyes, gazes, errors = get_gaze_rays(scene)
    camera, tracks = scene.camera, _list_track_ids(scene)
    size = np.array([camera.width, camera.height])
    ratios = laeo.compute_likelihood_ratios(eyes, gazes, errors, config)
    mutual = laeo.compute_laeo_probabilities(
        ratios, probabilities.people, metadata.calibration, config
    )
    person_features = laeo.compute_target_features(ratios.at_other, probabilities.people)
    camera_features = laeo.compute_target_features(ratios.at_camera, probabilities.camera)
    people = expit(person_features @ config.person_weights) * (1 - np.eye(len(tracks)))
    people += mutual >= LAEO_THRESHOLD  # a proposed pair takes precedence over other targets
    others, is_person = people.argmax(axis=1), people.max(axis=1) >= config.looks_at_threshold
    is_camera = ~is_person & (camera_features @ config.camera_weights >= 0)
    targets = compute_geometric_medians(probabilities.heatmaps) * size
    targets = np.where(is_person[:, None], camera.project(eyes).clip(0, size)[others], targets)
    inside = np.maximum(probabilities.inside, np.maximum(mutual.sum(axis=1), 0.5 * is_person))
    inside = np.where(is_camera, np.minimum(inside, ALIGNMENT_RANGE[1]), inside)
    weights = np.interp(inside, ALIGNMENT_RANGE, (0, 1)) * ~is_camera
    if not metadata.gaze_only:  # such a model is chosen for its own gaze, which stays unchanged
        gazes = align_gazes(eyes, gazes, targets, weights, camera)
    looks_at: list[Any] = [
        tracks[other] if at_person else "camera" if at_camera else None
        for other, at_person, at_camera in zip(others, is_person, is_camera, strict=True)
    ]
    heads = tuple(
        replace(
            head,
            gaze=round_values(gazes[index], 5),
            target=round_values(targets[index], 1),
            target_inside=round_values(inside[index], 3),
            looks_at=looks_at[index],
        )
        for index, head in enumerate(scene.heads)
    )
    rounded = round_values(mutual, 6)
    indices = combinations(range(len(tracks)), 2)
    pairs = tuple(Pair(tracks[a], tracks[b], rounded[a][b]) for a, b in indices)
    heatmaps = focus_heatmaps(probabilities.heatmaps, targets / size, is_person)
    return replace(scene, heads=heads, pairs=pairs, heatmaps=heatmaps)
