"""Measure the avatars' median head along a grid of rays from its middle."""

import json
from pathlib import Path

import numpy as np
import typer

from recipes.avatars import props
from recipes.avatars.rig import Avatar, get_person_name

HEAD_CENTER = np.array([0, 0.01, 0.08])
# Degrees. The grid is finest over the face and the ears.
HALF_TURN = np.array([4, 8, 13, 19, 26, 34, 44, 56, 70, 84, 92, 100, 108, 125, 145, 163, 180])
AZIMUTHS = np.r_[-HALF_TURN[::-1], 0, HALF_TURN]
ELEVATIONS = [
    90,
    72,
    56,
    42,
    30,
    20,
    14,
    8,
    2,
    -4,
    -10,
    -15,
    -20,
    -26,
    -32,
    -38,
    -45,
    -52,
    -58,
    -90,
]
MIDLINE = {"forehead": (0, 35), "crown": (0, 90), "mouth": (0, -35), "occiput": (180, 10)}
PAIRED = {
    "brow": (25, 18),
    "cheek": (35, -15),
    "jaw": (60, -42),
    "temple": (60, 25),
    "parietal": (110, 48),
    "nape": (140, -20),
    "lip": (16, -35),
}


def create_ray_directions(azimuth: np.ndarray, elevation: np.ndarray) -> np.ndarray:
    a, e = np.radians(np.broadcast_arrays(azimuth, elevation))
    return np.stack([np.cos(e) * np.sin(a), -np.sin(e), -np.cos(e) * np.cos(a)], axis=-1)


def measure_radii(avatar: Avatar, directions: np.ndarray) -> np.ndarray:
    """The outermost crossing of each ray. The neck is cut off along the jaw."""
    corners = np.vstack([part.positions[part.triangles] for part in avatar.parts])
    corners = corners[(corners[:, 0, 1] < 0.14) & (np.abs(corners[:, 0, 0]) < 0.1)] - HEAD_CENTER
    corners = corners[np.abs(np.linalg.det(corners)) > 1e-12]
    inverses = np.linalg.inv(corners).astype(np.float32)
    distances = []
    for direction in directions.astype(np.float32):
        mix = np.einsum("j,tjk->tk", direction, inverses)
        through = (mix > -1e-4).all(axis=1)
        jaw = (avatar.get_chin_height() - 0.04) / max(direction[1] + 0.33 * direction[2], 1e-6)
        distances.append(min((1 / mix[through].sum(axis=1)).max(initial=0) or 0.1, jaw))
    return np.array(distances)


def main(build_directory: Path, output_path: Path) -> None:
    people = {
        get_person_name(directory): directory
        for directory in sorted(build_directory.glob("avatars/*"))
    }
    avatars = [Avatar(directory) for directory in people.values()]
    face_size = np.mean([avatar.get_face_size() for avatar in avatars])
    bare = [avatar for avatar in avatars if not avatar.has_wig]

    def measure_surface(directions: np.ndarray) -> np.ndarray:
        mirrored = np.vstack([directions, directions * (-1, 1, 1)])
        measured = np.reshape(
            [measure_radii(avatar, mirrored) for avatar in bare], (-1, len(directions))
        )
        return np.asarray(HEAD_CENTER + directions * np.quantile(measured, 0.4, axis=0)[:, None])

    grid = create_ray_directions(AZIMUTHS, np.array(ELEVATIONS)[:, None])
    mesh = props.create_surface(measure_surface(grid.reshape(-1, 3)).reshape(grid.shape), (1, 1, 1))
    vertices = mesh.positions
    named = MIDLINE | PAIRED
    landmarks = dict(
        zip(
            named,
            measure_surface(create_ray_directions(*np.transpose(list(named.values())))),
            strict=True,
        )
    )
    eye = np.mean([avatar.pivots["LeftEye"][0] for avatar in avatars])
    level = vertices[vertices[:, 1] > 0]
    left = {"eye": np.array([eye, 0, 0]), "ear": level[level[:, 0].argmax()]}
    left |= {name: landmarks[name] for name in PAIRED}
    midline = vertices[np.abs(vertices[:, 0]) < 1e-6]
    points = {"nose": midline[midline[:, 2].argmin()]}
    points |= {"chin": midline[(midline[:, 1] - midline[:, 2]).argmax()]}
    points |= {name: landmarks[name] for name in MIDLINE}
    for name, point in left.items():
        points |= {f"left_{name}": point, f"right_{name}": point * (-1, 1, 1)}
    stored = {
        "face_size": round(face_size, 5),
        "points": {name: point.round(4).tolist() for name, point in points.items()},
        "vertices": vertices.round(4).tolist(),
        "triangles": mesh.triangles.tolist(),
    }
    output_path.write_text(json.dumps(stored, separators=(",", ":")) + "\n", encoding="utf-8")


if __name__ == "__main__":
    typer.run(main)
