"""The latest prediction of a published gaze target model, which lags behind playback."""

from dataclasses import dataclass, replace

from PySide6.QtGui import QImage

from eyeline.structures.scene import Head, Scene

MAX_RESULT_AGE_S = 1.0  # in video time


@dataclass(frozen=True)
class GazeTargetResult:
    scene: Scene | None = None  # None until the first prediction
    heatmap: QImage | None = None

    def is_valid_for(self, current_scene: Scene) -> bool:
        """Return whether the result is recent and shares a track with `current_scene`."""
        scene, track_ids = self.scene, {head.track for head in current_scene.heads}
        return bool(
            scene
            and scene.source == current_scene.source
            and 0 <= current_scene.time_s - scene.time_s < MAX_RESULT_AGE_S
            and track_ids & {head.track for head in scene.heads}
        )

    def apply_to(self, current_scene: Scene) -> Scene:
        """Replace the embedded model's gaze targets. Heads without a result get no target."""
        result_scene = self.scene if self.is_valid_for(current_scene) else None

        def update_head(head: Head) -> Head:
            if result_scene and (result := result_scene.get_head(head.track)):
                return replace(
                    head,
                    target=result.target,
                    target_inside=result.target_inside,
                    looks_at=result.looks_at,
                )
            return replace(head, target_inside=0, looks_at=None)

        return replace(current_scene, heads=tuple(map(update_head, current_scene.heads)))
