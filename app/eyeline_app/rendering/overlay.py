"""The overlay renderer, shared by the window and exported video."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import Flag, auto

import cv2
import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QImage, QPainter, QPainterPath, QPen, QPolygonF

from eyeline.analysis.attention import heatmaps
from eyeline.analysis.intervals import LAEO_THRESHOLD
from eyeline.geometry.camera import sample_cone
from eyeline.structures.annotations import Answer
from eyeline.structures.scene import Head, Pair, Scene
from eyeline_app.rendering.image_conversion import to_qimage
from eyeline_app.widgets import palette

RAY_LENGTH_M = 0.35
MAX_CONE_ANGLE_RAD = np.radians(50)
UNIT_CIRCLE = np.exp(1j * np.linspace(0, 2 * np.pi, 32, endpoint=False)).view(float).reshape(-1, 2)
SHADOW_COLOR = QColor(0, 0, 0, 170)


class Layer(Flag):
    HEADS = auto()
    RAYS = auto()
    CONES = auto()
    TARGETS = auto()
    LINKS = auto()


ALL_LAYERS = ~Layer(0)


def select_links(
    scene: Scene, verdicts: Mapping[tuple[int, ...], Answer], selected: tuple[int, ...] = ()
) -> dict[tuple[int, ...], str]:
    """Map each proposed, confirmed or `selected` pair to its verdict, or to "" if it has none."""
    links = dict[tuple[int, ...], str]()
    for pair in scene.pairs:
        tracks = pair.track_a, pair.track_b
        if pair.laeo >= LAEO_THRESHOLD or tracks == selected or verdicts.get(tracks) == Answer.YES:
            links[tracks] = verdicts.get(tracks, "")
    return links


def render_heatmap(scene: Scene, image: np.ndarray) -> QImage | None:
    """Blend all gaze target heatmaps in track colors, weighted by in-frame probability."""
    if not scene.heads:
        return None
    maps = heatmaps(scene, image)
    in_frame_probabilities = np.array([head.target_inside for head in scene.heads])
    maps = maps * (0.5 * in_frame_probabilities / (maps.max(axis=(1, 2)) + 1e-9))[:, None, None]
    colors = np.array([palette.get_track_color(head.track).getRgb() for head in scene.heads])
    blended = np.tensordot(maps, colors, (0, 0))
    blended *= 150 / np.maximum(blended[..., 3:], 150)
    return to_qimage(cv2.resize(blended.astype(np.uint8), None, fx=4, fy=4))


class OverlayRenderer:
    """Draws `scene` over its frame, which occupies `area`. `scale` multiplies lines and text."""

    def __init__(
        self,
        painter: QPainter,
        scene: Scene,
        area: QRectF,
        scale: float = 1.0,
        get_name: Callable[[int], str] = str,
    ) -> None:
        self.painter, self.scene, self._area, self._scale = painter, scene, area, scale
        self._get_name = get_name
        self._zoom = area.width() / scene.camera.width
        self._origin = np.array([area.x(), area.y()])
        painter.setClipRect(area)
        hints = QPainter.RenderHint
        painter.setRenderHints(hints.Antialiasing | hints.SmoothPixmapTransform)
        font = painter.font()
        font.setPixelSize(round(12 * self._scale))
        font.setWeight(QFont.Weight.Bold)
        painter.setFont(font)

    def draw_scene(
        self,
        heatmap: QImage | None,
        layers: Layer = ALL_LAYERS,
        selected_tracks: tuple[int, ...] = (),
        links: Mapping[tuple[int, ...], str] | None = None,
    ) -> None:
        """`links` maps each pair to join to its verdict, a label, or "" for the probability."""
        painter, heads = self.painter, self.scene.heads
        if heatmap and Layer.TARGETS in layers:
            painter.drawImage(self._area, heatmap)
        depth_sorted = sorted(heads, key=lambda head: -head.eye[2])
        for layer, draw_layer in (
            (Layer.CONES, self._draw_cone),
            (Layer.TARGETS, self._draw_target),
        ):
            for head in depth_sorted if layer in layers else ():
                draw_layer(head)
        for head in depth_sorted:
            if Layer.RAYS in layers:
                self._draw_ray(head)
            if Layer.HEADS in layers:
                self._draw_head(head, head.track in selected_tracks)
        pairs = {(pair.track_a, pair.track_b): pair for pair in self.scene.pairs}
        if links is None:
            links = select_links(self.scene, {}, selected_tracks)
        for track_ids, pair in pairs.items() if Layer.LINKS in layers else ():
            if track_ids in links:
                self._draw_link(pair, links[track_ids])

    def map_to_view(self, pixels: np.ndarray) -> np.ndarray:
        return np.asarray(pixels * self._zoom + self._origin)

    def _project_rays(self, head: Head, directions: np.ndarray) -> np.ndarray:
        ray_length = min(RAY_LENGTH_M, 0.4 * head.eye[2])  # stays in front of the camera
        return self.map_to_view(
            self.scene.camera.project(np.array(head.eye) + ray_length * directions)
        )

    def map_box(self, box: Sequence[float]) -> QRectF:
        corners = self.map_to_view(np.reshape(box, (2, 2)))
        return QRectF(QPointF(*corners[0]), QPointF(*corners[1]))

    def stroke_path(
        self, path: QPainterPath, color: QColor, width: float, dashed: bool = False
    ) -> None:
        """Stroke `path` over a dark outline, for contrast on any background."""
        pen = QPen(SHADOW_COLOR, (width + 2) * self._scale)
        pen.setCapStyle(Qt.PenCapStyle.RoundCap)
        self.painter.strokePath(path, pen)
        pen.setColor(color)
        pen.setWidthF(width * self._scale)
        pen.setStyle(Qt.PenStyle.DashLine if dashed else Qt.PenStyle.SolidLine)
        self.painter.strokePath(path, pen)

    def draw_badge(
        self, center: QPointF, text: str, fill_color: QColor, text_color: str = palette.NEAR_BLACK
    ) -> None:
        width = self.painter.fontMetrics().horizontalAdvance(text) + 10 * self._scale
        rect = QRectF(0, 0, width, 18 * self._scale)
        rect.moveCenter(center)
        rect.moveLeft(min(max(rect.left(), self._area.left()), self._area.right() - width))
        rect.moveTop(min(max(rect.top(), self._area.top()), self._area.bottom() - rect.height()))
        self.painter.setPen(QPen(SHADOW_COLOR, self._scale))
        self.painter.setBrush(fill_color)
        self.painter.drawRoundedRect(rect, 4 * self._scale, 4 * self._scale)
        self.painter.setPen(QColor(text_color))
        self.painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, text)

    def _draw_head(self, head: Head, selected: bool) -> None:
        rect = self.map_box(head.box)
        color = palette.get_track_color(head.track)
        path = QPainterPath()
        path.addRoundedRect(rect, 6 * self._scale, 6 * self._scale)
        self.stroke_path(path, color, 3 if selected else 1.4)
        target = self._get_name(head.looks_at) if isinstance(head.looks_at, int) else head.looks_at
        text = " → ".join(filter(None, (self._get_name(head.track), target)))
        self.draw_badge(QPointF(rect.center().x(), rect.top() - 11 * self._scale), text, color)

    def _draw_cone(self, head: Head) -> None:
        half_angle = min(np.radians(head.gaze_sigma_deg), MAX_CONE_ANGLE_RAD)
        points = self._project_rays(
            head, np.vstack([sample_cone(np.array(head.gaze), UNIT_CIRCLE * half_angle), (0, 0, 0)])
        )
        hull = cv2.convexHull(points.astype(np.float32))[:, 0]
        color = palette.get_track_color(head.track)
        self.painter.fillPath(build_polyline(hull, closed=True), palette.apply_alpha(color, 0.2))
        for outline, outline_color in (
            (hull, QColor(0, 0, 0, 70)),
            (points[:-1], palette.apply_alpha(color, 0.8)),
        ):
            self.painter.strokePath(
                build_polyline(outline, closed=True), QPen(outline_color, self._scale)
            )

    def _draw_ray(self, head: Head) -> None:
        """Draw the gaze ray. Its tip is a disc if it points towards the camera, else a ring."""
        start, tip = self._project_rays(head, np.array([(0, 0, 0), head.gaze]))
        color = palette.get_track_color(head.track)
        self.stroke_path(build_polyline([start, tip]), color, 2.4)
        camera_cosine = -np.dot(head.gaze, head.eye) / np.linalg.norm(head.eye)
        radius, marker = (4.5 + 1.5 * camera_cosine) * self._scale, QPainterPath()
        marker.addEllipse(QPointF(*tip), radius, radius)
        self.stroke_path(marker, color, 1.6)
        self.painter.fillPath(marker, color if camera_cosine > 0 else QColor(palette.NEAR_BLACK))

    def _draw_target(self, head: Head) -> None:
        if head.target_inside >= 0.5 and head.looks_at is None:
            center, offsets = self.map_to_view(np.array(head.target)), 6 * self._scale * np.eye(2)
            cross = build_polyline([center - offsets[0], center + offsets[0]])
            cross.addPath(build_polyline([center - offsets[1], center + offsets[1]]))
            self.stroke_path(cross, palette.get_track_color(head.track), 1.6)

    def _draw_link(self, pair: Pair, verdict: str) -> None:
        """Draw the pair's link as an arc below both head boxes."""
        rects = [
            self.map_box(head.box)
            for head in self.scene.heads
            if head.track in (pair.track_a, pair.track_b)
        ]
        a, b = (QPointF(box.center().x(), box.bottom()) for box in rects)
        control_offset = QPointF(0, 30 * self._scale + 0.08 * abs(a.x() - b.x()))
        arc = QPainterPath(a)
        arc.cubicTo(a + control_offset, b + control_offset, b)
        if verdict in palette.ANSWER_STYLES:
            color, sign, name = palette.ANSWER_STYLES[Answer(verdict)]
            mutual, text = verdict == Answer.YES, f"{sign} {name}"
        else:
            color, mutual = "white", bool(verdict) or pair.laeo >= LAEO_THRESHOLD
            text = verdict or f"LAEO {pair.laeo:.0%}"
        self.stroke_path(arc, QColor(color), 2.6 if mutual else 1.2, dashed=not mutual)
        colors = (QColor(color), palette.NEAR_BLACK) if mutual else (SHADOW_COLOR, color)
        self.draw_badge(arc.pointAtPercent(0.5), text, *colors)


def build_polyline(points: Iterable[np.ndarray], closed: bool = False) -> QPainterPath:
    path = QPainterPath()
    path.addPolygon(QPolygonF([QPointF(float(x), float(y)) for x, y in points]))
    if closed:
        path.closeSubpath()
    return path
