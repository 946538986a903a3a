"""The results for one frame."""

import json
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from eyeline.geometry import boxes
from eyeline.geometry.camera import Camera

Vector = tuple[float, float, float]
Box = tuple[float, float, float, float]


class AnalysisMethod(NamedTuple):
    """The models and settings that produced an analysis."""

    model: str  # fingerprints of the model files, joined by "+"
    settings: str  # JSON object

    def can_extend(self, stored: AnalysisMethod | None) -> bool:
        """Whether results of this method may be added to those of `stored`.

        Only the settings that `stored` records are compared, as earlier releases recorded fewer.
        """
        if stored is None or stored.model != self.model:
            return False
        return bool(json.loads(stored.settings).items() <= json.loads(self.settings).items())


@dataclass(frozen=True, slots=True)
class Head:
    """Positions are in metres and directions are unit vectors, both in the camera frame."""

    track: int
    box: Box  # x1, y1, x2, y2 in pixels, clipped to the image
    score: float
    eye: Vector
    head: Vector  # facing direction
    up: Vector  # towards the top of the head
    gaze: Vector
    gaze_sigma_deg: float
    target: tuple[float, float]  # pixels
    target_inside: float
    looks_at: int | Literal["camera"] | None
    fit_error: float  # mean reprojection error in head sizes


@dataclass(frozen=True, slots=True)
class Pair:
    track_a: int  # the lower id
    track_b: int
    laeo: float  # probability


@dataclass(frozen=True, slots=True)
class Scene:
    source: str
    frame: int
    time_s: float
    camera: Camera
    cut: bool  # whether this frame is a shot boundary
    heads: tuple[Head, ...]
    pairs: tuple[Pair, ...]
    # (heads, rows, columns) output of the gaze target model. A project does not store it.
    heatmaps: np.ndarray | None = field(default=None, compare=False, repr=False)

    def get_head(self, track_id: int | None) -> Head | None:
        return next((head for head in self.heads if head.track == track_id), None)

    def find_head_by_box(self, box: ArrayLike) -> Head | None:
        index = boxes.find_match(box, [head.box for head in self.heads])
        return None if index is None else self.heads[index]

    def strip_relations(self) -> Scene:
        """Return a copy without pairs and `looks_at` values."""
        return replace(self, heads=tuple(replace(h, looks_at=None) for h in self.heads), pairs=())

    def get_laeo_probability(self, a: int, b: int) -> float | None:
        return next((p.laeo for p in self.pairs if {p.track_a, p.track_b} == {a, b}), None)


def get_gaze_rays(scene: Scene) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the eye positions, gaze directions and gaze errors in radians of a scene's heads."""
    eyes, gazes = np.array([(head.eye, head.gaze) for head in scene.heads]).swapaxes(0, 1)
    return eyes, gazes, np.radians([head.gaze_sigma_deg for head in scene.heads])


def round_values(values: np.ndarray, digits: int) -> Any:
    """Round a scene's values once, so that Python, the CSV files and the project agree."""
    rounded = values.astype(float).round(digits).tolist()
    return tuple(rounded) if values.ndim else rounded
