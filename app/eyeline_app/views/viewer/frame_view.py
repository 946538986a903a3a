"""The interactive frame view: zoom, head selection, box drawing and pose dragging."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPainterPath, QWheelEvent

from eyeline.geometry import boxes
from eyeline.structures.identity import get_display_number
from eyeline_app.controllers.session import Session
from eyeline_app.rendering import head_mesh
from eyeline_app.rendering.overlay import Layer, OverlayRenderer, select_links
from eyeline_app.views.viewer.canvas import FrameCanvas, draw_badge
from eyeline_app.views.viewer.pose_drag import DragHandler, PoseDragController
from eyeline_app.widgets import palette

MAX_ZOOM = 24
HEAD_HEIGHT_FRACTION = 0.45  # of the view's height, in the pose editor
DRAG_THRESHOLD_PX = 3


class FrameView(FrameCanvas):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._pose_commands = session.pose_commands
        self._drag_controller = PoseDragController(session.viewer)
        self._press_position: QPointF | None = None
        self._drag_handler: DragHandler | None = None
        self._rubber_band: QRectF | None = None
        self._zoom_key: object = None
        self._moved = False
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)

    def on_viewer_changed(self) -> None:
        """Zoom to the selected head in the pose editor; reset the zoom for a new item or video."""
        viewer = self.viewer
        head = self.viewer.selected_head if self.viewer.is_editing_pose else None
        queue_controller = self.session.queue_controller
        zoom_key = (
            queue_controller and queue_controller.queue.position,
            self.session.source_id,
            viewer.is_editing_pose,
            head and get_display_number(head.track),
        )
        if (
            zoom_key != self._zoom_key
            and not self._press_position
            and (head or not viewer.is_editing_pose)
        ):
            self._zoom_key, self.zoom = zoom_key, 1.0
            if head and viewer.scene:
                box, camera = np.array(head.box), viewer.scene.camera
                zoom = (
                    HEAD_HEIGHT_FRACTION
                    * self.height()
                    / (boxes.get_sizes(box) * self._get_scale())
                )
                self.zoom = float(np.clip(zoom, 1, MAX_ZOOM))
                self.center = boxes.get_centers(box) / (camera.width, camera.height)
        self.setCursor(
            Qt.CursorShape.CrossCursor if viewer.is_adding_head else Qt.CursorShape.ArrowCursor
        )
        self.update()

    def _get_scale(self) -> float:
        return (
            self.get_image_rect().width() / self.viewer.display_frame.frame.image.shape[1]
            if self.viewer.display_frame
            else 1
        )

    def map_to_image(self, point: QPointF) -> np.ndarray:
        image_point = (point - self.get_image_rect().topLeft()) / self._get_scale()
        return np.array([image_point.x(), image_point.y()])

    def map_from_image(self, pixel: np.ndarray) -> QPointF:
        return QPointF(*pixel) * self._get_scale() + self.get_image_rect().topLeft()

    def draw_overlay(self, overlay: OverlayRenderer) -> None:
        viewer, head = self.viewer, self.viewer.selected_head
        for person_id, match in (
            viewer.keyframe_matches.matches.items()
            if viewer.keyframe_matches and not viewer.is_editing_pose
            else ()
        ):
            color = palette.get_track_color(match.head.track) if match.head else QColor("white")
            rect = self._draw_outline(overlay, overlay.map_box(match.body_box), color, 1)
            suffix = "  head?" if match.is_ambiguous else "" if match.head else "  no head"
            overlay.draw_badge(
                QPointF(rect.center().x(), rect.bottom() - 14), f"{person_id}{suffix}", color
            )
        layers = (
            viewer.layers & (Layer.RAYS | Layer.HEADS) if viewer.is_editing_pose else viewer.layers
        )
        layers &= Layer.HEADS if viewer.blind else layers
        if viewer.is_editing_pose and head:
            for mesh_head in filter(None, (viewer.partner_head, head)):
                color = palette.get_track_color(mesh_head.track)
                head_mesh.draw_mesh(
                    overlay, viewer.get_pose(mesh_head), color, 0.75 if mesh_head is head else 0.3
                )
            if viewer.partner_head:
                head_mesh.draw_implied_gaze(overlay, head, viewer.partner_head)
        # The queue shows only the current item's link, to avoid ambiguity.
        links = select_links(overlay.scene, viewer.verdicts, viewer.pair)
        if self.session.queue_controller:
            links = {viewer.pair: viewer.verdicts.get(viewer.pair, "")}
        overlay.draw_scene(
            viewer.heatmap, layers, () if viewer.is_editing_pose else viewer.pair, links
        )
        if head and viewer.is_editing_pose:
            head_mesh.draw_handles(overlay, viewer.get_pose(head))
        elif head:
            self._draw_outline(
                overlay, overlay.map_box(head.box).adjusted(-5, -5, 5, 5), QColor("white"), 1.5
            )
        for unmatched_box in viewer.unmatched_boxes:
            rect = self._draw_outline(overlay, overlay.map_box(unmatched_box), QColor("#ff7f3f"), 2)
            overlay.draw_badge(
                QPointF(rect.center().x(), rect.bottom() + 12), "was here", QColor("#ff7f3f")
            )

    def _draw_outline(
        self, overlay: OverlayRenderer, rect: QRectF, color: QColor, width: float
    ) -> QRectF:
        path = QPainterPath()
        path.addRect(rect)
        overlay.stroke_path(path, color, width, dashed=True)
        return rect

    def draw_badges(self, painter: QPainter, area: QRectF) -> None:
        if self._rubber_band:
            painter.setPen(QColor("white"))
            painter.drawRect(self._rubber_band)
        add_hint = "Drag a box round the missed head" * self.viewer.is_adding_head
        corner = area.topLeft() + QPointF(8, 8)
        scene, gaze_targets = self.viewer.scene, self.viewer.gaze_targets
        is_stale = bool(
            scene and scene.heads and gaze_targets and not gaze_targets.is_valid_for(scene)
        )
        messages = (
            add_hint,
            "Not analysed yet" * (not scene),
            "Waiting for the attention model" * is_stale,
        )
        for text in filter(None, messages):
            corner = draw_badge(painter, corner, text).bottomLeft() + QPointF(0, 4)

    def wheelEvent(self, event: QWheelEvent) -> None:
        anchor_pixel = self.map_to_image(event.position())
        self.zoom = float(np.clip(self.zoom * 1.0015 ** event.angleDelta().y(), 1, MAX_ZOOM))
        self._pan_by(event.position() - self.map_from_image(anchor_pixel))

    def _pan_by(self, delta: QPointF) -> None:
        area = self.get_image_rect()
        self.center = self.center - (delta.x() / area.width(), delta.y() / area.height())
        self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        viewer, self._press_position, self._moved = self.viewer, event.position(), False
        if event.button() != Qt.MouseButton.LeftButton:
            return
        if self.video and (viewer.is_adding_head or viewer.is_editing_pose):
            self.video.player.set_playing(False)
        pixel = self.map_to_image(event.position())
        if viewer.is_adding_head:
            self._rubber_band = QRectF(event.position(), event.position())
            return
        if not (
            viewer.is_editing_pose
            and self._drag_controller.find_handle(pixel, self._get_scale()) is not None
        ):
            heads = viewer.scene.heads if viewer.scene else ()
            hit_heads = [
                other_head
                for other_head in heads
                if (other_head.box[:2] <= pixel).all() and (pixel <= other_head.box[2:]).all()
            ]
            if hit_heads or not viewer.is_editing_pose:
                smallest = min(hit_heads, key=lambda head: head.box[2] - head.box[0], default=None)
                viewer.select_head(smallest.track if smallest else None)
        if viewer.is_editing_pose:
            self._drag_handler = self._drag_controller.begin_drag(
                pixel, self._get_scale(), event.modifiers()
            )

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point = event.position()
        if self._press_position is None:
            if self.viewer.is_editing_pose and not self.viewer.is_adding_head:
                over_handle = (
                    self._drag_controller.find_handle(self.map_to_image(point), self._get_scale())
                    is not None
                )
                self.setCursor(
                    Qt.CursorShape.OpenHandCursor if over_handle else Qt.CursorShape.ArrowCursor
                )
        elif self._moved or (point - self._press_position).manhattanLength() >= DRAG_THRESHOLD_PX:
            self._moved = True
            if self._rubber_band is not None:
                self._rubber_band = QRectF(self._press_position, point).normalized()
                self.update()
            elif self._drag_handler:
                self.viewer.set_preview_pose(self._drag_handler(self.map_to_image(point)))
            else:
                self._pan_by(point - self._press_position)
                self._press_position = point

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        rubber_band, self._rubber_band = self._rubber_band, None
        if rubber_band is not None and self.viewer.display_frame:
            box = np.r_[
                self.map_to_image(rubber_band.topLeft()),
                self.map_to_image(rubber_band.bottomRight()),
            ]
            box = boxes.clip_to_image(box, *self.viewer.display_frame.frame.image.shape[1::-1])
            self.session.track_commands.add_head(box.tolist())
        elif self._drag_handler and self._moved:
            self._pose_commands.set_keyframe()
        self._press_position = self._drag_handler = None
        self.on_viewer_changed()
