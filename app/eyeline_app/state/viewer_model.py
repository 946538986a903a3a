"""The state shared by the frame view, the 3D pane and the panels, in every mode."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QImage

from eyeline.annotation.corrections import SceneCorrections
from eyeline.annotation.keyframe_matching import KeyframeMatches
from eyeline.geometry.head_mesh import get_embedded_mesh
from eyeline.geometry.head_pose import HeadPose
from eyeline.structures.annotations import Answer
from eyeline.structures.head_poses import apply_head_pose, get_head_pose
from eyeline.structures.scene import Head, Scene
from eyeline_app.rendering.overlay import ALL_LAYERS, Layer
from eyeline_app.state.display_frame import DisplayFrame
from eyeline_app.state.gaze_target_result import GazeTargetResult


class ViewerModel(QObject):
    changed = Signal()
    frame_painted = Signal(object)  # the DisplayFrame that was painted

    def __init__(self) -> None:
        super().__init__()
        self.display_frame: DisplayFrame | None = None
        self.corrections: SceneCorrections | None = None
        self.scene: Scene | None = None  # with corrections, gaze targets and the preview pose
        self.keyframe_matches: KeyframeMatches | None = None
        self.pair: tuple[int, ...] = ()
        self.verdicts: Mapping[tuple[int, ...], Answer] = {}  # at the displayed frame, by pair
        self.unmatched_boxes: Sequence[Sequence[float]] = ()  # annotated heads with no detection
        self.message = ""  # shown when there is no frame
        self.selected_id: int | None = None
        self.previous_id: int | None = None  # the previously selected identity
        self.layers = ALL_LAYERS
        self.is_overlay_hidden = False
        self.is_editing_pose = False
        self.is_adding_head = False
        self.blind = False
        self.head_mesh = get_embedded_mesh()
        self.gaze_targets: GazeTargetResult | None = None  # None with the embedded model
        self._preview_pose: HeadPose | None = None

    def clear(self, message: str = "") -> None:
        self.message, self.selected_id, self.previous_id = message, None, None
        self.set_frame(None, None)

    def set_frame(
        self,
        display_frame: DisplayFrame | None,
        corrections: SceneCorrections | None,
        pair: tuple[int, ...] = (),
        keyframe_matches: KeyframeMatches | None = None,
        unmatched_boxes: Sequence[Sequence[float]] = (),
        verdicts: Mapping[tuple[int, ...], Answer] | None = None,
    ) -> None:
        self.verdicts = verdicts or {}
        previous_head = self.scene and self.scene.get_head(self.selected_id)
        same_frame = bool(
            display_frame and self.display_frame and display_frame.frame is self.display_frame.frame
        )
        self.display_frame, self.corrections, self.pair = display_frame, corrections, pair
        self.keyframe_matches = keyframe_matches
        self.unmatched_boxes = unmatched_boxes
        self._preview_pose = self._preview_pose if same_frame else None
        self._update_scene()
        if (
            same_frame
            and previous_head
            and self.scene
            and (head := self.scene.find_head_by_box(previous_head.box))
        ):
            self.selected_id = head.track  # an edit may have changed the head's identity id
        self.changed.emit()

    def set_gaze_targets(self, gaze_targets: GazeTargetResult | None) -> None:
        self.gaze_targets = gaze_targets
        self._update_scene()
        self.changed.emit()

    @property
    def heatmap(self) -> QImage | None:
        if self.gaze_targets and self.scene:
            return self.gaze_targets.heatmap if self.gaze_targets.is_valid_for(self.scene) else None
        return self.display_frame.heatmap if self.display_frame else None

    @property
    def raw_scene(self) -> Scene | None:
        """The displayed frame's predictions, without corrections."""
        return self.display_frame.scene if self.display_frame else None

    def get_corrected_scene(self) -> Scene | None:
        """Return the corrected scene without the preview pose or `gaze_targets`."""
        if self.raw_scene and self.corrections:
            return self.corrections.correct_scene(self.raw_scene)
        return self.raw_scene

    def _update_scene(self) -> None:
        self.scene = self.get_corrected_scene()
        if self.scene and self.gaze_targets:
            self.scene = self.gaze_targets.apply_to(self.scene)
        if self.scene and self.blind:
            self.scene = self.scene.strip_relations()
        if self._preview_pose and self.scene and (head := self.selected_head):
            heads = (
                apply_head_pose(other_head, self._preview_pose)
                if other_head is head
                else other_head
                for other_head in self.scene.heads
            )
            self.scene = replace(self.scene, heads=tuple(heads))

    def set_overlay_hidden(self, hidden: bool) -> None:
        self.is_overlay_hidden = hidden
        self.changed.emit()

    def set_editing_pose(self, enabled: bool) -> None:
        self.is_editing_pose = enabled
        self.changed.emit()

    def set_adding_head(self, enabled: bool) -> None:
        self.is_adding_head = enabled
        self.changed.emit()

    def set_layer_visible(self, layer: Layer, visible: bool) -> None:
        self.layers = self.layers | layer if visible else self.layers & ~layer
        self.changed.emit()

    @property
    def selected_head(self) -> Head | None:
        """The selected head, if it is in the scene. The pose editor falls back to any head."""
        if not self.scene:
            return None
        fallback_ids = (
            (*self.pair, *(head.track for head in self.scene.heads)) if self.is_editing_pose else ()
        )
        return next(filter(None, map(self.scene.get_head, (self.selected_id, *fallback_ids))), None)

    @property
    def partner_head(self) -> Head | None:
        """The other head of `pair`, or else of the selected head's most probable LAEO pair."""
        scene, head = self.scene, self.selected_head
        if not (scene and head):
            return None
        in_pair = head.track in self.pair
        candidates = [
            other_head
            for other_head in scene.heads
            if other_head is not head and (other_head.track in self.pair or not in_pair)
        ]
        return max(
            candidates,
            key=lambda other_head: scene.get_laeo_probability(head.track, other_head.track) or 0,
            default=None,
        )

    def get_head_size(self, identity_id: int) -> float:
        return self.corrections.identities.get_head_scale(identity_id) if self.corrections else 1.0

    def get_pose(self, head: Head) -> HeadPose:
        return replace(get_head_pose(head, self.get_head_size(head.track)), mesh=self.head_mesh)

    def get_name(self, identity_id: int) -> str:
        if self.keyframe_matches:
            person_ids = (
                person_id
                for person_id, match in self.keyframe_matches.matches.items()
                if match.head and match.head.track == identity_id
            )
            return str(next(person_ids, "?"))
        return (
            self.corrections.identities.get_name(identity_id)
            if self.corrections
            else str(identity_id)
        )

    def select_head(self, identity_id: int | None) -> None:
        if identity_id != self.selected_id:
            self.previous_id = self.previous_id if self.selected_id is None else self.selected_id
            self.selected_id = identity_id
            self.changed.emit()

    def select_next_head(self) -> None:
        heads = sorted(self.scene.heads, key=lambda head: head.box) if self.scene else []
        if heads:
            next_index = heads.index(self.selected_head) + 1 if self.selected_head in heads else 0
            self.select_head(heads[next_index % len(heads)].track)

    def set_preview_pose(self, pose: HeadPose | None) -> None:
        """Display the selected head in `pose` during a drag, without storing it."""
        self._preview_pose = pose
        self._update_scene()
        self.changed.emit()
