"""The graphics item that paints timeline rows: x is time in seconds, y the row index."""

from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QBrush, QColor, QPainter, QPen, QTransform

from eyeline.analysis.intervals import find_true_runs
from eyeline.annotation.timeline import Interval, TimelineRow
from eyeline_app.controllers.video_controller import VideoController
from eyeline_app.widgets import palette


class TimelineRowsItem(pg.GraphicsObject):
    def __init__(self) -> None:
        super().__init__()
        self.video: VideoController | None = None
        self.rows: list[TimelineRow] = []
        # Cached, because the playhead moves far more often than the rows change.
        self.setCacheMode(self.CacheMode.DeviceCoordinateCache)

    def boundingRect(self) -> QRectF:
        return QRectF(self.viewRect() or QRectF())

    def viewRangeChanged(self) -> None:
        self.prepareGeometryChange()
        self.update()

    def paint(self, painter: QPainter, *_: Any) -> None:
        if not self.video:
            return
        # Work in pixels, so that lines and text keep their size at any zoom.
        view_rect, to_pixels = self.boundingRect(), painter.transform()
        painter.resetTransform()
        source = self.video.source
        frame_edges = np.r_[source.times, source.times[-1] + source.frame_duration_s]
        hatch = QBrush(QColor(palette.theme.border), Qt.BrushStyle.BDiagPattern)
        for start, stop in frame_edges[
            find_true_runs(~self.video.timeline_model.snapshot.analyzed)
        ]:
            painter.fillRect(
                to_pixels.mapRect(QRectF(start, view_rect.top(), stop - start, 1e3) & view_rect),
                hatch,
            )
        for row_index in range(
            max(int(view_rect.top()), 0), min(int(view_rect.bottom()) + 1, len(self.rows))
        ):
            self._draw_row(
                painter,
                to_pixels,
                self.rows[row_index],
                row_index,
                view_rect,
                source.frame_duration_s,
            )

    def _draw_row(
        self,
        painter: QPainter,
        to_pixels: QTransform,
        row: TimelineRow,
        row_index: int,
        view_rect: QRectF,
        frame_duration: float,
    ) -> None:
        assert self.video
        for interval in row.intervals:
            if (
                interval.end_s + frame_duration < view_rect.left()
                or interval.start_s > view_rect.right()
            ):
                continue
            # A verdict may lie beyond the end of a video that was truncated since.
            last_frame = min(interval.last_frame, len(self.video.source) - 1)
            if interval.first_frame > last_frame:
                continue
            for start_s, end_s in self.video.frame_times.get_segments(
                interval.first_frame, last_frame
            ):
                extent = QRectF(start_s, row_index + 0.1, end_s - start_s, 0.8)
                if end_s < view_rect.left() or start_s > view_rect.right():
                    continue
                rect = to_pixels.mapRect(extent & view_rect)
                rect.setWidth(max(rect.width(), 2))
                _draw_interval(painter, rect, interval)
                if interval == self.video.selected_interval:
                    painter.setPen(QPen(QColor(palette.theme.text), 2))
                    painter.setBrush(Qt.BrushStyle.NoBrush)
                    painter.drawRect(rect)
        if self.video.timeline.has_scores:
            self._draw_probability_curve(painter, to_pixels, row, row_index, view_rect)
        painter.setPen(QColor(palette.NEAR_BLACK))
        painter.setBrush(QColor("white"))
        for (
            frame_index,
            identity_id,
        ) in self.video.timeline_model.snapshot.corrections.list_keyframes():
            if identity_id in row.pair_key:
                center = to_pixels.map(
                    QPointF(
                        self.video.source.times[frame_index] + frame_duration / 2, row_index + 0.78
                    )
                )
                painter.drawPolygon(
                    [center + QPointF(x, y) for x, y in ((0, -5), (5, 0), (0, 5), (-5, 0))]
                )

    def _draw_probability_curve(
        self,
        painter: QPainter,
        to_pixels: QTransform,
        row: TimelineRow,
        row_index: int,
        view_rect: QRectF,
    ) -> None:
        """Draw the row's LAEO probability, subsampled to at most two points per pixel."""
        first, last = np.searchsorted(row.samples[:, 1], [view_rect.left(), view_rect.right()])
        samples = row.samples[max(first - 1, 0) : last + 1]
        step = int(len(samples) / (2 * to_pixels.mapRect(view_rect).width() + 1)) + 1
        frames, times, laeo = samples[::step].T
        connected = np.diff(frames, append=np.inf) <= step + 2
        path = pg.arrayToQPath(times, row_index + 0.86 - 0.72 * laeo, connect=connected)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.strokePath(
            to_pixels.map(path), QPen(palette.apply_alpha(palette.theme.text, 0.55), 1)
        )
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)


def _draw_interval(painter: QPainter, rect: QRectF, interval: Interval) -> None:
    """Draw a verdict filled and labeled, a proposal outlined, and other intervals plain."""
    if interval.verdict:
        color, symbol, name = palette.ANSWER_STYLES[interval.verdict.answer]
        painter.fillRect(rect, QColor(color))
        text = f"{symbol} {name}"
        fits = painter.fontMetrics().horizontalAdvance(text) + 8 < rect.width()
        painter.setPen(QColor(palette.NEAR_BLACK))
        painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, text if fits else symbol)
    elif interval.is_proposed:
        painter.setPen(QColor(palette.theme.proposal))
        painter.setBrush(palette.apply_alpha(palette.theme.proposal, 0.22))
        painter.drawRect(rect)
    else:
        painter.fillRect(rect, QColor(palette.theme.panel))
