"""The pose editor's panel: depth, head size, field of view and the implied gaze."""

from collections.abc import Callable, Mapping

import numpy as np
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QGridLayout, QMenu

from eyeline.geometry.camera import compute_angle, normalize_vectors, to_eye_frame, to_yaw_pitch
from eyeline.structures.annotations import ASSISTED_ORIGIN
from eyeline.structures.scene import Head
from eyeline_app.controllers.session import Session
from eyeline_app.views.base import SessionView
from eyeline_app.widgets.factories import (
    add_action_rows,
    create_button,
    create_column,
    create_label,
    create_row,
)
from eyeline_app.widgets.number_field import NumberField

BUTTON_ROWS = (
    {"accept_pose": "Accept", "suggest_depth": "Depth", "flip": "Flip"},
    {"unusable": "Unusable", "reset_pose": "Reset", "top_view": "Above"},
)


class PosePanel(SessionView):
    def __init__(
        self,
        session: Session,
        actions: Mapping[str, QAction],
        get_selected_source_ids: Callable[[], list[int]],
    ) -> None:
        super().__init__(session)
        commands = session.pose_commands
        self._title_label = create_label(style="heading", wrap=True)
        self._state_label = create_label(style="muted")
        self.implied_gaze_label = create_label(style="muted", wrap=True)
        self.depth_spin_box = NumberField(
            0.2, 200, 2, " m", lambda z: commands.set_keyframe(lambda pose: pose.move_to_depth(z))
        )
        self.head_size_spin_box = NumberField(
            50, 130, 0, "%", lambda percent: session.track_commands.set_head_size(percent / 100)
        )
        self.head_size_spin_box.setToolTip("Of an adult's. About 80% at one year, and 90% at five.")
        self.fov_spin_box = NumberField(5, 150, 0, "°", commands.set_field_of_view)
        self.fov_spin_box.setToolTip("From the left edge to the right")
        for field in (self.depth_spin_box, self.head_size_spin_box, self.fov_spin_box):
            field.focused.connect(self._pause_playback)
        menu = QMenu(self)

        def get_all_source_ids() -> list[int]:
            return [source.id for source in session.progress.sources]

        menu.addAction(
            "Use for the selected videos",
            lambda: commands.set_field_of_view(
                self.fov_spin_box.value(), get_selected_source_ids()
            ),
        )
        menu.addAction(
            "Use for all videos",
            lambda: commands.set_field_of_view(self.fov_spin_box.value(), get_all_source_ids()),
        )
        menu.addAction("Go back to the assumed lens", lambda: commands.set_field_of_view(None))
        menu_button = create_button(
            "…",
            lambda: menu.popup(menu_button.mapToGlobal(menu_button.rect().bottomLeft())),
            "small",
        )
        grid = QGridLayout()
        field_layouts = {
            "Depth": create_row(self.depth_spin_box),
            "Head size": create_row(self.head_size_spin_box),
            "Field of view": create_row((self.fov_spin_box, 1), menu_button, spacing=2),
        }
        for column_index, (text, layout) in enumerate(field_layouts.items()):
            grid.addWidget(create_label(text, "muted"), 0, column_index)
            grid.addLayout(layout, 1, column_index)
            grid.setColumnStretch(column_index, 1)
        add_action_rows(grid, actions, BUTTON_ROWS, 2)
        hint = create_label(
            "Drag a dot, or the head to turn it. With Shift it rolls, and with Ctrl it moves.",
            "muted",
            True,
        )
        self.setLayout(
            create_column(
                create_row((self._title_label, 1), self._state_label),
                self.implied_gaze_label,
                grid,
                hint,
                None,
                margin=10,
            )
        )

    def on_viewer_changed(self) -> None:
        viewer = self.viewer
        if not viewer.is_editing_pose:
            return
        head, raw_scene = viewer.selected_head, viewer.display_frame and viewer.display_frame.scene
        correction = (
            viewer.corrections.find_pose_correction(raw_scene, head.track)
            if head and raw_scene and viewer.corrections
            else None
        )
        self._title_label.setText(f"Head {viewer.get_name(head.track)}" if head else "No head here")
        state = "the model's fit" if head else ""
        if correction and raw_scene:
            location = (
                "here" if correction.frame == raw_scene.frame else f"at frame {correction.frame}"
            )
            state = f"{correction.state} {location}" + f", {ASSISTED_ORIGIN}" * (
                correction.origin == ASSISTED_ORIGIN
            )
        self._state_label.setText(state)
        self.implied_gaze_label.setText(
            self._format_implied_gaze(head, viewer.partner_head)
            if head and viewer.partner_head
            else ""
        )
        values = {
            self.depth_spin_box: head.eye[2] if head else None,
            self.head_size_spin_box: 100 * viewer.get_head_size(head.track) if head else None,
            self.fov_spin_box: viewer.scene.camera.field_of_view if viewer.scene else None,
        }
        target = raw_scene and (raw_scene.source, raw_scene.frame, head and head.track)
        for field, value in values.items():
            field.show_value(value, target)

    def _pause_playback(self) -> None:
        if self.video:
            self.video.player.set_playing(False)

    def _format_implied_gaze(self, head: Head, partner: Head) -> str:
        direction = normalize_vectors(np.subtract(partner.eye, head.eye))
        yaw, pitch = np.degrees(to_yaw_pitch(to_eye_frame(direction, np.array(head.eye))))
        return (
            f"Looking at {self.viewer.get_name(partner.track)} implies"
            f" {abs(yaw):.0f}° {'left' if yaw > 0 else 'right'}"
            f" and {abs(pitch):.0f}° {'up' if pitch > 0 else 'down'} in the image,"
            f" {np.degrees(compute_angle(direction, np.array(head.gaze))):.0f}°"
            " from the model's gaze."
        )
