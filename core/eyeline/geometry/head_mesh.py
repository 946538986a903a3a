"""The metric head mesh that is fitted to every person.

The mesh's origin is between the eyes, with x to the person's left and y down. It faces -z.
"""

import json
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

import eyeline_resources
from eyeline.errors import EyelineError, wrap_os_errors
from eyeline.geometry.camera import normalize_vectors


@dataclass(frozen=True, eq=False)
class HeadMesh:
    vertices: np.ndarray  # (n, 3) metres
    triangles: np.ndarray  # (m, 3)
    points: np.ndarray  # (k, 3), the surface points that the head network locates
    names: tuple[str, ...]  # of the points
    face_size: float  # of the mean avatar; scales the mesh to a training head
    name: str = "embedded"
    smpl: np.ndarray | None = None  # full-body vertices, which DensePose's table indexes

    def get_points(self, *names: str) -> np.ndarray:
        return self.points[[self.names.index(name) for name in names]]

    def transfer_points(self, points: np.ndarray) -> np.ndarray:
        """Map (n, 3) `points` on the embedded mesh to the nearest points on this mesh."""
        scale = np.ptp(self.vertices[:, ::2], axis=0) / np.ptp(
            get_embedded_mesh().vertices[:, ::2], axis=0
        )
        barycentric_weights = (
            np.array([(a, b, 4 - a - b) for a in range(5) for b in range(5 - a)]) / 4
        )
        surface = (barycentric_weights @ self.vertices[self.triangles]).reshape(-1, 3)
        return np.asarray(surface[KDTree(surface).query(points * scale.mean())[1]])

    def to_json(self) -> str:
        stored = {
            "face_size": self.face_size,
            "name": self.name,
            "points": dict(zip(self.names, self.points, strict=True)),
            "vertices": self.vertices,
            "triangles": self.triangles,
            "smpl": self.smpl,
        }
        return json.dumps(stored, default=lambda a: a.round(5).tolist())

    @cached_property
    def normals(self) -> np.ndarray:
        """(n, 3) outward unit normals at the vertices."""
        a, b, c = self.vertices[self.triangles].swapaxes(0, 1)
        normals = np.zeros_like(self.vertices)
        np.add.at(normals, self.triangles, np.cross(b - a, c - a)[:, None])
        outward = np.sign((normals * (self.vertices - self.vertices.mean(axis=0))).sum())
        return np.asarray(normalize_vectors(normals) * outward)

    @cached_property
    def edges(self) -> np.ndarray:
        edges = self.triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)
        return np.unique(np.sort(edges), axis=0)


def read_head_mesh(path: Path) -> HeadMesh:
    try:
        with wrap_os_errors(path):
            stored = json.loads(path.read_bytes())
        return HeadMesh(
            vertices=np.reshape(stored["vertices"], (-1, 3)),
            triangles=np.reshape(stored["triangles"], (-1, 3)),
            points=np.reshape(list(stored["points"].values()), (-1, 3)),
            names=tuple(stored["points"]),
            face_size=stored["face_size"],
            name=stored.get("name", HeadMesh.name),
            smpl=np.array(stored["smpl"]) if stored.get("smpl") else None,
        )
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise EyelineError(path, "damaged head template file") from error


@cache
def get_embedded_mesh() -> HeadMesh:
    return read_head_mesh(eyeline_resources.TEMPLATE)
