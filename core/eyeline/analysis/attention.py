"""Gaze target heatmaps for display, and the targets of a published gaze target model."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from eyeline.geometry.camera import Camera
from eyeline.media.shot_detection import THUMBNAIL_SIZE
from eyeline.models.protocols import GazeTargetPredictor
from eyeline.structures.scene import Head, Scene

HEATMAP_COLUMNS, HEATMAP_ROWS = THUMBNAIL_SIZE
MIN_SPREAD_CELLS = 1.2
SPREAD_ALONG_RAY = 0.25  # of the distance to the target


def _approximate_heatmap(head: Head, camera: Camera) -> np.ndarray:
    """Return a Gaussian at the head's target, as wide as its gaze error is at that distance."""
    cell_size = np.array([camera.width, camera.height]) / THUMBNAIL_SIZE
    cells = (np.mgrid[:HEATMAP_COLUMNS, :HEATMAP_ROWS].T + 0.5) * cell_size
    ray = complex(*(head.target - camera.project(np.array(head.eye)))) + 1e-6
    offsets = (cells - head.target) @ (1, 1j) * abs(ray) / ray
    # A target on a person is known to lie on the face.
    spreads = np.array([SPREAD_ALONG_RAY, np.radians(head.gaze_sigma_deg) / 2]) * (
        head.looks_at is None
    )
    along, across = np.hypot(abs(ray) * spreads, MIN_SPREAD_CELLS * cell_size.max())
    return np.asarray(np.exp(-((offsets.real / along) ** 2 + (offsets.imag / across) ** 2) / 2))


def heatmaps(scene: Scene, image: np.ndarray) -> np.ndarray:
    """Return a (HEATMAP_ROWS, HEATMAP_COLUMNS) map for each head, summing to its `target_inside`.

    A project does not store the network's heatmaps, so those of a stored scene are approximated
    from its targets. `image` is not read.
    """
    if not scene.heads:
        return np.zeros((0, HEATMAP_ROWS, HEATMAP_COLUMNS))
    if scene.heatmaps is None:
        maps = np.stack([_approximate_heatmap(head, scene.camera) for head in scene.heads])
    else:
        maps = np.stack([cv2.resize(heatmap.clip(0), THUMBNAIL_SIZE) for heatmap in scene.heatmaps])
    inside = np.array([head.target_inside for head in scene.heads])
    return np.asarray(maps * (inside / (maps.sum(axis=(1, 2)) + 1e-9))[:, None, None])


def apply_gaze_target_model(
    scene: Scene, image: np.ndarray, predictor: GazeTargetPredictor, sequence_id: Hashable
) -> Scene:
    """Replace the targets in `scene`. Recurrent state is kept per `sequence_id` and track."""
    if not scene.heads:
        return scene
    target_maps, probabilities = predictor.predict(
        image, {(sequence_id, head.track): np.array(head.box) for head in scene.heads}
    )
    peak_indices = target_maps.reshape(len(target_maps), -1).argmax(axis=1)
    cells = np.c_[np.unravel_index(peak_indices, target_maps.shape[1:])]
    targets = (
        (cells[:, ::-1] + 0.5) / target_maps.shape[1] * (scene.camera.width, scene.camera.height)
    )

    def update_head(head: Head, target: np.ndarray, probability: float) -> Head:
        inside = head.target_inside if np.isnan(probability) else round(probability, 3)
        others = (other for other in scene.heads if other is not head and inside >= 0.5)
        hit_heads = [
            o for o in others if (o.box[:2] <= target).all() and (target <= o.box[2:]).all()
        ]
        camera: Any = "camera" if head.looks_at == "camera" and inside < 0.5 else None
        looks_at = min(hit_heads, key=lambda other: other.eye[2]).track if hit_heads else camera
        pixel: Any = tuple(target.round(1).tolist())
        return replace(head, target=pixel, target_inside=inside, looks_at=looks_at)

    heads = tuple(map(update_head, scene.heads, targets, probabilities.tolist(), strict=False))
    return replace(scene, heads=heads, heatmaps=target_maps)
