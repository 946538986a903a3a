"""A decoded frame converted for painting."""

from dataclasses import dataclass, replace

from PySide6.QtGui import QImage

from eyeline.annotation.corrections import SceneCorrections
from eyeline.media.source import Frame
from eyeline.media.transforms import resize_image
from eyeline.structures.scene import Scene
from eyeline_app.rendering.image_conversion import to_qimage
from eyeline_app.rendering.overlay import render_heatmap

MAX_DISPLAY_SIZE_PX = 2560  # of the longer side


@dataclass(frozen=True)
class DisplayFrame:
    frame: Frame
    image: QImage
    scene: Scene | None = None  # predictions, without corrections
    heatmap: QImage | None = None

    @classmethod
    def from_frame(cls, frame: Frame) -> DisplayFrame:
        scale = min(MAX_DISPLAY_SIZE_PX / max(frame.image.shape), 1)
        size = (max(round(side * scale), 1) for side in frame.image.shape[1::-1])
        return cls(frame, to_qimage(resize_image(frame.image, *size) if scale < 1 else frame.image))

    def attach_predictions(self, corrections: SceneCorrections) -> DisplayFrame:
        scene = corrections.predictions.load_scene(self.frame.index)
        heatmap = (
            render_heatmap(corrections.correct_scene(scene), self.frame.image) if scene else None
        )
        return replace(self, scene=scene, heatmap=heatmap)
