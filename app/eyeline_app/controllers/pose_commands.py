"""Commands that edit the selected head's pose."""

from collections.abc import Callable, Sequence

import numpy as np

from eyeline.annotation.pose_editor import reset_pose, set_field_of_view, set_pose_keyframe
from eyeline.geometry.head_pose import HeadPose, suggest_depth
from eyeline.structures.annotations import ASSISTED_ORIGIN, MANUAL_ORIGIN, PoseState
from eyeline_app.controllers.edit_controller import EditController
from eyeline_app.controllers.track_commands import NO_HEAD_SELECTED_MESSAGE
from eyeline_app.state.notifier import Notifier
from eyeline_app.state.viewer_model import ViewerModel


class PoseCommands:
    def __init__(self, viewer: ViewerModel, edits: EditController, notifier: Notifier) -> None:
        self._viewer = viewer
        self._edits = edits
        self._notifier = notifier

    def set_keyframe(
        self,
        transform: Callable[[HeadPose], HeadPose] = lambda pose: pose,
        state: PoseState = PoseState.FIXED,
        origin: str = MANUAL_ORIGIN,
    ) -> None:
        """Apply `transform` to the selected head's pose and store the result as a keyframe."""
        viewer = self._viewer
        if (head := viewer.selected_head) and viewer.raw_scene and viewer.corrections:
            pose = transform(viewer.get_pose(head))
            edit = set_pose_keyframe(
                viewer.corrections, viewer.raw_scene, head.track, pose, state, origin
            )
            viewer.set_preview_pose(None)
            self._edits.apply_edit(edit)
        else:
            self._notifier.show_status(NO_HEAD_SELECTED_MESSAGE)

    def apply_suggested_depth(self) -> None:
        head, partner = self._viewer.selected_head, self._viewer.partner_head
        if head and partner:
            depth = suggest_depth(*np.array([head.eye, head.gaze, partner.eye, partner.gaze]))
            self.set_keyframe(lambda pose: pose.move_to_depth(depth), origin=ASSISTED_ORIGIN)
            self._notifier.show_status(
                f"Moved from {head.eye[2]:.2f} m to {depth:.2f} m, where the gazes meet best."
            )
        else:
            self._notifier.show_status("A depth suggestion needs a selected head and a second one.")

    def reset_pose(self) -> None:
        viewer = self._viewer
        if (head := viewer.selected_head) and viewer.raw_scene and viewer.corrections:
            self._edits.apply_edit(reset_pose(viewer.corrections, viewer.raw_scene, head.track))

    def set_field_of_view(self, degrees: float | None, source_ids: Sequence[int] = ()) -> None:
        """Set the field of view of `source_ids`, by default of the displayed source."""
        if corrections := self._viewer.corrections:
            predictions = corrections.predictions
            source_ids = source_ids or [predictions.source_id]
            self._edits.apply_edit(set_field_of_view(predictions.project, source_ids, degrees))
