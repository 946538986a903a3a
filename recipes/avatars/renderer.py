"""Draws posed avatars and props off screen, in the camera frame."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import moderngl
import numpy as np

from recipes.avatars.rig import Part

MAX_BONES = 72
NEAR, FAR = 0.1, 40.0


@dataclass(frozen=True)
class Lighting:
    sky: np.ndarray
    ground: np.ndarray
    light_directions: np.ndarray  # (3, 3), towards each light
    light_colors: np.ndarray


@dataclass(frozen=True)
class Material:
    skin: Any = (1, 1, 1)
    hair: Any = (0, 0, 0, 0)
    clothes: Any = (0, 0, 0, 0)
    strand_scale: Any = (0.25, 0.08)
    beard: float = 0.0
    gloss: float = 0.02
    iris: Any = (0, 0, 0, 0)
    eye_shade: Any = (0.85, 30, 0)


def _to_float32_bytes(values: Any) -> bytes:
    return np.asarray(values, np.float32).tobytes()


class Renderer:
    def __init__(self, width: int, height: int) -> None:
        self.size = width, height
        headless: dict[str, Any] = {"backend": "egl"}
        self.gl = moderngl.create_standalone_context(**headless)
        self.gl.gc_mode = "auto"
        self.gl.enable(moderngl.DEPTH_TEST)
        shaders = Path(__file__).parent
        self.program: Any = self.gl.program(
            vertex_shader=(shaders / "avatar.vert").read_text(encoding="utf-8"),
            fragment_shader=(shaders / "avatar.frag").read_text(encoding="utf-8"),
        )
        self._target = self.gl.simple_framebuffer(self.size)
        self._noise = self.gl.texture((256, 256), 1, np.random.default_rng(0).bytes(256 * 256))
        self._noise.use(1)
        self.program["noise"] = 1

    def begin_frame(self, focal: float, center: tuple[float, float], lighting: Lighting) -> None:
        width, height = self.size
        projection = [
            [2 * focal / width, 0, 2 * center[0] / width - 1, 0],
            [0, 2 * focal / height, 2 * center[1] / height - 1, 0],
            [0, 0, (FAR + NEAR) / (FAR - NEAR), -2 * FAR * NEAR / (FAR - NEAR)],
            [0, 0, 1, 0],
        ]
        self.set_uniforms(projection=np.array(projection).T, **vars(lighting))
        self._target.use()
        self._target.clear()

    def set_uniforms(self, **uniforms: Any) -> None:
        for name, value in uniforms.items():
            self.program[name].write(_to_float32_bytes(value))

    def read_pixels(self) -> np.ndarray:
        """RGBA with the colors premultiplied."""
        pixels = np.frombuffer(self._target.read(components=4), np.uint8)
        return pixels.reshape(self.size[1], self.size[0], 4)


class Model:
    """Parts uploaded to a renderer."""

    def __init__(self, renderer: Renderer, parts: list[Part]) -> None:
        self._renderer = renderer
        self._draws = []
        gl = renderer.gl
        textures = {}
        for part in parts:
            if id(part.texture) not in textures:
                texture = gl.texture(part.texture.shape[1::-1], 3, part.texture.tobytes())
                texture.build_mipmaps()
                textures[id(part.texture)] = texture
            positions = gl.buffer(_to_float32_bytes(part.positions))
            others = gl.buffer(
                _to_float32_bytes(np.hstack([part.normals, part.uv, part.bones, part.weights]))
            )
            layout = [
                (positions, "3f", "position"),
                (others, "3f 2f 4f 4f", "normal", "uv", "bone", "weight"),
            ]
            indices = gl.buffer(part.triangles.astype(np.int32).tobytes())
            vertices = gl.vertex_array(renderer.program, layout, indices)
            self._draws.append((part, positions, vertices, textures[id(part.texture)]))

    def draw(self, bones: np.ndarray, material: Material, expression: dict[str, float]) -> None:
        padded = np.zeros((MAX_BONES, 4, 4))
        padded[: len(bones)] = bones.transpose(0, 2, 1)
        self._renderer.set_uniforms(bones=padded, **vars(material))
        for part, positions, vertices, texture in self._draws:
            if part.morphs:
                moves = (part.morphs[name] * amount for name, amount in expression.items())
                positions.write(_to_float32_bytes(sum(moves, part.positions)))
            self._renderer.program["surface"] = int(part.surface)
            texture.use(0)
            vertices.render()
