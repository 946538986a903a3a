"""The demo's set, in the camera frame: a wall with a window, shelves, a lamp and a plant."""

from itertools import pairwise
from typing import Any

import cv2
import numpy as np

from recipes.avatars.animation import create_rotation
from recipes.avatars.props import create_sphere, create_surface, create_tube, revolve_profile
from recipes.avatars.rig import Part

WALL = 4.6
WOOD = (0.55, 0.38, 0.24)
BOOKS = [
    (0.7, 0.3, 0.24),
    (0.85, 0.78, 0.62),
    (0.22, 0.34, 0.46),
    (0.8, 0.6, 0.25),
    (0.3, 0.42, 0.36),
]


def create_panel(x1: float, y1: float, x2: float, y2: float, z: float, color: Any) -> Part:
    return create_surface(np.array([[(x1, y1, z), (x2, y1, z)], [(x1, y2, z), (x2, y2, z)]]), color)


def create_box(x1: float, y1: float, x2: float, y2: float, depth: float, color: Any) -> list[Part]:
    """A box that stands out from the wall."""
    rim = [(x1, y1), (x2, y1), (x2, y2), (x1, y2), (x1, y1)]
    sides = [
        create_surface(np.array([[(*a, z), (*b, z)] for z in (WALL, WALL - depth)]), color)
        for a, b in pairwise(rim)
    ]
    return [*sides, create_panel(x1, y1, x2, y2, WALL - depth, color)]


def _create_wall() -> Part:
    x, y = np.meshgrid(np.linspace(-3, 3, 256), np.linspace(-2, 2, 256))
    daylight = np.exp(-((x + 1.3) ** 2 + (y + 0.2) ** 2) / 3)[..., None]
    lamplight = np.exp(-((x - 0.35) ** 2 + (y + 0.62) ** 2) / 0.35)[..., None]
    paint = np.array([0.25, 0.33, 0.36]) * (1 + 0.55 * daylight) + lamplight * (0.42, 0.3, 0.12)
    return create_panel(-3, -2, 3, 2, WALL, paint)


def _create_window(rng: np.random.Generator) -> list[Part]:
    view = np.linspace((0.72, 0.86, 1.0), (1.0, 0.98, 0.9), 256)[:, None].repeat(256, axis=1)
    for _ in range(260):
        leaves = np.array([0.5, 0.68, 0.36]) * rng.uniform(0.7, 1.35)
        center = int(rng.integers(256)), int(rng.normal(215, 38))
        cv2.circle(view, center, int(rng.integers(5, 18)), leaves.tolist(), -1)
    parts = [create_panel(-2.0, -1.05, -0.75, 0.5, WALL - 0.01, cv2.blur(view, (5, 5)))]
    for x in (-2.0, -1.375, -0.75):
        parts += create_box(x - 0.025, -1.05, x + 0.025, 0.5, 0.05, (0.9, 0.89, 0.85))
    for y in (-1.05, -0.55, 0.5):
        parts += create_box(-2.03, y - 0.025, -0.72, y + 0.025, 0.07, (0.9, 0.89, 0.85))
    return parts


def _create_shelves(rng: np.random.Generator) -> list[Part]:
    parts = []
    for y in (-0.62, -0.18, 0.26, 0.7):
        parts += create_box(0.95, y, 2.4, y + 0.035, 0.26, WOOD)
        x = 1.0
        while x < 2.3:
            width, height = rng.uniform((0.025, 0.19), (0.06, 0.3))
            color = rng.choice(BOOKS) * rng.uniform(0.7, 1.05)
            parts += create_box(x, y - height, x + width, y, 0.2, color)
            x += width + (0.22 if rng.random() < 0.1 else 0.004)
    return parts


def _create_lamp_and_plant(rng: np.random.Generator) -> list[Part]:
    lamp, pot = np.array([0.33, -0.72, WALL - 0.3]), np.array([-0.55, 0.75, WALL - 0.5])
    parts = [
        create_surface(revolve_profile([0.1, 0.17], [-0.1, 0.1]) + lamp, (1, 0.9, 0.68)),
        create_surface(revolve_profile([0.006, 0.006], [-1, 0]) + lamp, (0.1, 0.1, 0.1)),
        create_surface(revolve_profile([0.17, 0.13], [0, 0.4]) + pot, (0.72, 0.42, 0.3)),
    ]
    for _ in range(46):
        tip = rng.uniform((-0.36, -0.85, -0.2), (0.36, -0.15, 0.2))
        green = np.array([0.2, 0.42, 0.2]) * rng.uniform(0.7, 1.4)
        leaf = (
            create_sphere()
            * (0.04, 0.1, 0.012)
            @ create_rotation(roll=-tip[0] * 170 + rng.normal(0, 15))
        )
        parts.append(create_surface(leaf + tip + pot, green))
        parts.append(create_surface(create_tube(np.linspace(pot, pot + tip, 3), 0.004), green))
    return parts


def create_room() -> list[Part]:
    rng = np.random.default_rng(3)
    return [
        _create_wall(),
        *_create_window(rng),
        *_create_shelves(rng),
        *_create_lamp_and_plant(rng),
    ]
