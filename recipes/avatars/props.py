"""Plain shapes, and the hats, masks and glasses made of them."""

from typing import Any

import numpy as np

from recipes.avatars.rig import Part, Surface


def create_surface(grid: np.ndarray, color: Any, bone: int = 0) -> Part:
    """A surface through a (rows, columns, 3) grid of points, in one color or a texture."""
    rows, columns, _ = grid.shape
    normals = np.cross(np.gradient(grid, axis=0), np.gradient(grid, axis=1)).reshape(-1, 3)
    corner = np.arange(rows * columns).reshape(rows, columns)[:-1, :-1].reshape(-1, 1)
    quads = corner + np.array([0, 1, columns, 1, columns + 1, columns])
    uv = np.stack(np.meshgrid(np.linspace(0, 1, columns), np.linspace(0, 1, rows)), axis=-1)
    texture = np.full((4, 4, 3), color) if np.ndim(color) == 1 else color
    return Part(
        positions=grid.reshape(-1, 3),
        normals=normals / (np.linalg.norm(normals, axis=1, keepdims=True) + 1e-12),
        uv=uv.reshape(-1, 2),
        bones=np.full((rows * columns, 4), bone),
        weights=np.full((rows * columns, 4), 0.25),
        triangles=quads.reshape(-1, 3),
        texture=(np.clip(texture, 0, 1) * 255).astype(np.uint8),
        surface=Surface.PLAIN,
    )


def revolve_profile(radii: Any, heights: Any) -> np.ndarray:
    """A grid turned about the y axis, from a profile given top to bottom."""
    angle = np.linspace(0, 2 * np.pi, 25)
    radius, y = np.array(radii)[:, None], np.array(heights)[:, None]
    return np.stack(np.broadcast_arrays(radius * np.cos(angle), y, radius * np.sin(angle)), -1)


def create_sphere(max_latitude: float = np.pi) -> np.ndarray:
    latitude = np.linspace(0.01, max_latitude, 12)
    return revolve_profile(np.sin(latitude), -np.cos(latitude))


def create_tube(path: np.ndarray, radius: float) -> np.ndarray:
    along = np.gradient(path, axis=0)
    side = np.cross(along, (0.31, 0.42, 0.85))
    axes = np.stack([side, np.cross(side, along)], axis=1)
    axes /= np.linalg.norm(axes, axis=2, keepdims=True)
    angle = np.linspace(0, 2 * np.pi, 5)
    return path[:, None] + radius * np.c_[np.cos(angle), np.sin(angle)] @ axes


def create_glasses(rng: np.random.Generator, bone: int) -> list[Part]:
    color, radius = rng.random(3) * rng.choice([0.1, 0.6]), rng.uniform(0.0008, 0.003)
    angle = np.linspace(0, 2 * np.pi, 17)
    rim = np.c_[0.026 * np.cos(angle), rng.uniform(0.014, 0.024) * np.sin(angle), 0 * angle]
    arm = np.array([[0.059, -0.005, -0.02], [0.078, -0.006, 0.0], [0.08, 0.0, 0.09]])
    bridge = np.array([[-0.008, -0.005, -0.022], [0.008, -0.005, -0.022]])
    tinted = rng.random() < 0.15
    grids = [create_tube(bridge, radius)]
    for side in (-1, 1):
        center = np.array([0.033 * side, 0.003, -0.02])
        grids += [create_tube(rim + center, radius), create_tube(arm * (side, 1, 1), radius)]
        if tinted:
            grids.append(np.stack([rim * 0.01, rim]) + center)
    return [create_surface(grid, color, bone) for grid in grids]


def create_hat(rng: np.random.Generator, bone: int, size: float = 1) -> list[Part]:
    color = rng.random(3) * rng.random()
    crown = size * create_sphere(np.pi / 2) * (0.092, rng.uniform(0.095, 0.125), 0.115)
    grids = [crown]
    if rng.random() < 0.6:
        peak = rng.random() < 0.6
        edge = crown[-1] + (0, 0.012, -0.06) if peak else crown[-1] * rng.uniform(1.2, 1.6)
        grids.append(np.stack([crown[-1], edge]))
    slope = np.array([[1, 0, 0], [0, 1, 0], [0, rng.uniform(0.05, 0.3), 1]])
    return [create_surface(grid @ slope + (0, -0.025, 0.08), color, bone) for grid in grids]


def create_face_mask(rng: np.random.Generator, bone: int) -> list[Part]:
    color = (0.55, 0.72, 0.85) if rng.random() < 0.4 else rng.random() * rng.uniform(0.7, 1, 3)
    # From the bridge of the nose to under the chin: height, half width, and reach to the front.
    y, across, forward = np.array(
        [
            (0.018, 0.045, 0.08, 0.118, 0.142),
            (0.078, 0.08, 0.078, 0.066, 0.035),
            (0.098, 0.118, 0.116, 0.102, 0.065),
        ]
    )[..., None]
    turn = np.linspace(-1.3, 1.3, 15)
    grid = np.stack(
        np.broadcast_arrays(across * np.sin(turn), y, 0.07 - forward * np.cos(turn)), -1
    )
    loops = [
        create_tube(np.array([grid[0, end], (0.08 * side, 0.02, 0.1), grid[3, end]]), 0.0015)
        for side, end in ((-1, 0), (1, -1))
    ]
    return [create_surface(each, color, bone) for each in (grid, *loops)]


def create_hair_bun(rng: np.random.Generator, bone: int, color: np.ndarray) -> list[Part]:
    """A knot of hair or, stretched, a ponytail."""
    radius, length = rng.uniform(0.025, 0.05), rng.uniform(0.03, 0.13)
    center = (0, rng.uniform(-0.11, -0.02) + length / 2, 0.19)
    part = create_surface(create_sphere() * (radius, length, radius) + center, color, bone)
    part.surface = Surface.WIG
    return [part]
