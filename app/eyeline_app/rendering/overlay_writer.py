"""Overlay videos and images for `eyeline analyze --video`."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter

from eyeline.media.discovery import is_image
from eyeline.media.source import Frame, MediaSource
from eyeline.media.video_writer import open_video_writer
from eyeline.structures.scene import Scene
from eyeline.utils.file_names import OVERLAY_SUFFIX
from eyeline.utils.files import iter_numbered_names, write_atomically
from eyeline_app.rendering import offscreen
from eyeline_app.rendering.image_conversion import to_array, to_qimage
from eyeline_app.rendering.overlay import OverlayRenderer, render_heatmap


def render_overlay(
    frame: Frame,
    scene: Scene,
    get_name: Callable[[int], str] = str,
    links: Mapping[tuple[int, ...], str] | None = None,
) -> np.ndarray:
    image = to_qimage(frame.image)
    with QPainter(image) as painter:
        scale = max(max(frame.image.shape) / 1100, 0.75)
        overlay = OverlayRenderer(painter, scene, QRectF(image.rect()), scale, get_name)
        overlay.draw_scene(render_heatmap(scene, frame.image), links=links)
    return to_array(image)


@dataclass(frozen=True)
class OverlayWriter:
    path: Path

    @contextmanager
    def __call__(self, source: MediaSource) -> Iterator[Callable[[Frame, Scene], None]]:
        offscreen.ensure_application()
        if is_image(self.path):
            with write_atomically(self.path) as temporary_path:
                yield lambda *args: Image.fromarray(render_overlay(*args)).save(
                    temporary_path, "png"
                )
        else:
            video_format = source.width, source.height, 1 / source.frame_duration_s
            with open_video_writer(
                self.path, *video_format, audio_source=source, comment="basis: model"
            ) as write_frame:
                yield lambda frame, scene: write_frame(render_overlay(frame, scene), frame.time)


class OverlayWriterFactory:
    """Creates a writer for each source, numbering the outputs of sources with equal names."""

    def __init__(self, directory: Path) -> None:
        self._directory, self._used_names = directory, set[tuple[str, bool]]()

    def __call__(self, source: Path) -> OverlayWriter:
        names = iter_numbered_names(source.stem, OVERLAY_SUFFIX)
        name = next(
            name for name in names if (name.lower(), is_image(source)) not in self._used_names
        )
        self._used_names.add((name.lower(), is_image(source)))
        return OverlayWriter(self._directory / (name + (".png" if is_image(source) else ".mp4")))
