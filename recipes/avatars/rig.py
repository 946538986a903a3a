"""A VALID avatar as arrays, and its skeleton.

Avatars stand in the head frame: origin between the eyes, x to their left, y down, facing -z.
"""

import json
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from recipes.sources import read_image

FLIP = np.array([1.0, -1.0, -1.0])  # glTF has y up and faces +z
EYEBALL_RADIUS = 0.012
VALIDATION_PEOPLE = (
    "Asian_F_2",
    "Black_F_3",
    "Black_M_1",
    "Hispanic_M_2",
    "White_F_3",
    "White_M_3",
)


class Surface(IntEnum):
    BODY = 0
    EYE = 1
    WIG = 2
    PLAIN = 3


@dataclass
class Part:
    positions: np.ndarray
    normals: np.ndarray
    uv: np.ndarray
    bones: np.ndarray  # (vertices, 4) indices
    weights: np.ndarray  # (vertices, 4)
    triangles: np.ndarray
    texture: np.ndarray
    surface: Surface
    morphs: dict[str, np.ndarray] = field(default_factory=dict)


def get_person_name(directory: Path) -> str:
    """The same face appears in several outfits."""
    return directory.name.rsplit("_", 1)[0]


def list_avatar_directories(build_directory: Path, validation: bool) -> list[Path]:
    return [
        f
        for f in sorted(build_directory.glob("avatars/*"))
        if (get_person_name(f) in VALIDATION_PEOPLE) == validation
    ]


class Avatar:
    def __init__(self, directory: Path) -> None:
        meshes = json.loads((directory / "meshes.json").read_text(encoding="utf-8"))
        self._values = np.fromfile(directory / "arrays.bin", np.float32)
        joints = [joint for joint in meshes[0]["joints"] if "_end" not in joint["name"]]
        self.bones = [joint["name"] for joint in joints]
        self._parents = [joint.get("parent") for joint in joints]
        pivots = {joint["name"]: np.array(joint["world"][12:15]) * FLIP for joint in joints}
        self._origin = (pivots["LeftEye"] + pivots["RightEye"]) / 2 - (0, 0, EYEBALL_RADIUS)
        self.pivots = {name: pivot - self._origin for name, pivot in pivots.items()}
        textures = {
            path.stem: cv2.resize(read_image(path), (1024, 1024), interpolation=cv2.INTER_AREA)
            for path in directory.glob("*.webp")
        }
        self.parts = [
            self._read_part(mesh, textures[mesh["material"]])
            for mesh in meshes
            if not mesh["name"].endswith(("gland", "trans", "TeethDown"))
        ]
        self.body = self.parts[0]
        self.skin = np.median(self.body.texture[270:300, 240:270], axis=(0, 1)) / 255

    def _read_part(self, mesh: dict[str, Any], texture: np.ndarray) -> Part:
        def array(span: list[int], width: int) -> np.ndarray:
            return self._values[slice(*span)].reshape(-1, width)

        # The rest pose is the bind pose, so any joint gives the mesh's place in the world.
        world = np.reshape(mesh["joints"][0]["world"], (4, 4))
        bind = array(mesh["inverse_binds"], 16)[0].reshape(4, 4) @ world
        linear = bind[:3, :3] * FLIP
        bones = np.array([self.bones.index(j["name"].split("_end")[0]) for j in mesh["joints"]])
        normals = array(mesh["NORMAL"], 3) @ linear
        surfaces = {"eye": Surface.EYE, "wig": Surface.WIG, "HighRes": Surface.BODY}
        return Part(
            positions=array(mesh["POSITION"], 3) @ linear + bind[3, :3] * FLIP - self._origin,
            normals=normals / np.linalg.norm(normals, axis=1, keepdims=True),
            uv=array(mesh["TEXCOORD_0"], 2),
            bones=bones[array(mesh["JOINTS_0"], 4).astype(int)],
            weights=array(mesh["WEIGHTS_0"], 4),
            triangles=array(mesh["triangles"], 3).astype(np.int32),
            texture=texture,
            surface=surfaces.get(mesh["name"].split("_")[-1], Surface.PLAIN),
            morphs={name: array(span, 3) @ linear for name, span in mesh["morphs"].items()},
        )

    @property
    def has_wig(self) -> bool:
        return any(part.surface == Surface.WIG for part in self.parts)

    def get_face_size(self) -> float:
        """The face's spread round the eyes. All avatars share one texture layout."""
        face = (np.abs(self.body.uv - (0.325, 0.275)) < 0.1).all(axis=1)
        return float(np.sqrt((self.body.positions[face] ** 2).sum(axis=1).mean()))

    def get_chin_height(self) -> float:
        x, y, z = self.body.positions.T
        return float(y[(np.abs(x) < 0.01) & (z < 0.015) & (y < 0.135)].max())

    def get_outline(self, parts: list[Part]) -> np.ndarray:
        """Points all over the head and hair, in the head's frame."""
        points = np.vstack([part.positions[::5] for part in parts[: len(self.parts)]])
        return points[points[:, 1] < self.get_chin_height() - 0.35 * points[:, 2].clip(0, 0.1)]

    def compute_bone_transforms(self, rotations: dict[str, np.ndarray]) -> np.ndarray:
        """(bones, 4, 4) transforms from rotations about each bone's pivot, in rest axes."""
        posed: dict[str, np.ndarray] = {}
        for name, parent in zip(self.bones, self._parents, strict=True):
            local = np.eye(4)
            if name in rotations:
                local[:3, :3] = rotations[name]
                local[:3, 3] = self.pivots[name] - rotations[name] @ self.pivots[name]
            posed[name] = posed[parent] @ local if parent in posed else local
        return np.stack(list(posed.values()))
