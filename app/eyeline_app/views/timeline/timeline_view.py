"""The timeline widget: a row for each pair in the visible time range, and the playhead."""

from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtWidgets import QGraphicsRectItem, QScrollBar

from eyeline.annotation.timeline import UNMATCHED_PAIR, Interval, TimelineRow
from eyeline.structures.identity import get_display_number, is_person_id
from eyeline_app.controllers.interval_commands import IntervalCommands
from eyeline_app.controllers.session import Session
from eyeline_app.views.base import SessionView
from eyeline_app.views.timeline.rows_item import TimelineRowsItem
from eyeline_app.views.timeline.view_box import TimeAxis, TimelineViewBox
from eyeline_app.widgets import palette
from eyeline_app.widgets.factories import create_row
from eyeline_app.widgets.formatting import format_pair_name

ROW_HEIGHT_PX = 28
INITIAL_SPAN_S = 120  # the initially visible time range of a long video
CLICK_TOLERANCE_PX = 4  # hit-test margin around an interval


class TimelineView(SessionView):
    def __init__(self, session: Session, commands: IntervalCommands) -> None:
        super().__init__(session)
        self._commands = commands
        self._dragged_edge: tuple[Interval, int] | None = None  # with its opposite end's frame
        self.setMinimumHeight(90)
        self.view_box = TimelineViewBox(enableMenu=False, invertY=True, defaultPadding=0)
        self.view_box.setMouseEnabled(x=True, y=False)
        self.plot = pg.PlotWidget(viewBox=self.view_box, axisItems={"top": TimeAxis("top")})
        self.plot.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.plot.hideButtons()
        self.plot.hideAxis("bottom")
        self._name_axis = self.plot.getAxis("left")
        self._name_axis.setWidth(130)
        self._name_axis.setStyle(tickLength=0, tickTextOffset=10)
        self.rows_item = TimelineRowsItem()
        self._playhead = pg.InfiniteLine()
        self._range_item = QGraphicsRectItem()
        for item in (self.rows_item, self._range_item, self._playhead):
            self.view_box.addItem(item, ignoreBounds=True)
        self._scroll_bar = QScrollBar()
        self.setLayout(create_row(self.plot, self._scroll_bar, spacing=0))
        self._scroll_bar.valueChanged.connect(self._layout_rows)
        self.view_box.sigResized.connect(self._layout_rows)
        self.view_box.sigXRangeChanged.connect(self._update_rows)
        self.view_box.clicked.connect(self._on_click)
        self.view_box.dragged.connect(self._on_drag)
        self.view_box.hovered.connect(self._on_hover)
        commands.pending_range_changed.connect(self._update_range_item)
        commands.key_hold_toggled.connect(self._update_range_item)
        self.on_theme_changed()

    def on_theme_changed(self) -> None:
        theme = palette.theme
        self.plot.setBackground(theme.base)
        self._playhead.setPen(pg.mkPen(theme.accent, width=2))
        for axis, color in (
            (self._name_axis, theme.text),
            (self.plot.getAxis("top"), theme.secondary_text),
        ):
            axis.setPen(theme.border)
            axis.setTextPen(color)
        self.rows_item.update()

    def on_session_changed(self) -> None:
        self.rows_item.video = self.video
        self._playhead.setVisible(bool(self.video))
        if self.video:
            source = self.video.source
            duration_s = source.times[-1] + source.frame_duration_s
            self.view_box.setLimits(
                xMin=0, xMax=duration_s, minXRange=min(10 * source.frame_duration_s, duration_s)
            )
            self.view_box.setXRange(0, min(duration_s, INITIAL_SPAN_S))

    def on_timeline_changed(self) -> None:
        self._update_rows()

    def on_viewer_changed(self) -> None:
        if (
            self.video
            and self.viewer.display_frame
            and self.viewer.display_frame.frame.time != self._playhead.value()
        ):
            time_s = self.viewer.display_frame.frame.time
            (left, right) = self.view_box.viewRange()[0]
            self._playhead.setValue(time_s)
            if not left <= time_s <= right:
                self.view_box.translateBy(x=time_s - left - 0.1 * (right - left))

    def on_selection_changed(self) -> None:
        self._update_rows()
        active_pair = self.video and self.video.active_pair
        for index, row in enumerate(self.rows_item.rows):
            if row.pair_key == active_pair:
                top = np.clip(
                    self._scroll_bar.value(), index + 1 - self._scroll_bar.pageStep(), index
                )
                self._scroll_bar.setValue(int(top))

    def select_adjacent_row(self, offset: int) -> None:
        pairs = [row.pair_key for row in self.rows_item.rows if row.pair_key != UNMATCHED_PAIR]
        if self.video and pairs and not self._commands.annotator:
            index = (
                pairs.index(self.video.active_pair) + offset
                if self.video.active_pair in pairs
                else 0
            )
            self.video.select_pair(pairs[index % len(pairs)])

    def _update_range_item(self, dragged_range: Interval | None = None) -> None:
        """Outline the uncommitted range that is marked, dragged or being annotated."""
        video = self.video
        annotator = self._commands.annotator
        pairs = [row.pair_key for row in self.rows_item.rows]
        color, interval = palette.theme.accent, dragged_range or (video and video.marked_range)
        if annotator and annotator.pending_frames:
            interval = Interval(
                annotator.pair_key, annotator.pending_frames[0], annotator.pending_frames[-1], 0, 0
            )
            color = (
                palette.ANSWER_STYLES[annotator.held_answer][0]
                if annotator.held_answer
                else palette.theme.secondary_text
            )
        self._range_item.setVisible(bool(interval and interval.pair_key in pairs))
        if video and interval and interval.pair_key in pairs:
            start, end = video.source.times[[interval.first_frame, interval.last_frame]]
            width = end - start + video.source.frame_duration_s
            self._range_item.setRect(
                QRectF(start, pairs.index(interval.pair_key) + 0.1, width, 0.8)
            )
            self._range_item.setPen(pg.mkPen(color, width=2, style=Qt.PenStyle.DashLine))
            self._range_item.setBrush(palette.apply_alpha(color, 0.3))

    def zoom_by(self, factor: float) -> None:
        self.view_box.scaleBy(x=1 / factor, center=(self._playhead.value(), 0))

    def _update_rows(self) -> None:
        """List the visible rows: pairs of people first, then pairs with reviewable intervals."""
        left, right = self.view_box.viewRange()[0]

        def is_visible(row: TimelineRow) -> bool:
            if all(map(is_person_id, row.pair_key)):  # rows of people span the whole source
                return True
            return row.intervals[0].start_s <= right and row.intervals[-1].end_s >= left

        visible_rows = (
            filter(is_visible, self.video.timeline.rows_by_pair.values()) if self.video else []
        )
        self.rows_item.rows = sorted(
            visible_rows,
            key=lambda row: (
                not all(map(is_person_id, row.pair_key)),
                not row.reviewable_intervals,
                sorted(map(get_display_number, row.pair_key)),
            ),
        )
        self.rows_item.update()
        self._layout_rows()

    def _layout_rows(self) -> None:
        visible_count, rows = max(self.view_box.height() / ROW_HEIGHT_PX, 1), self.rows_item.rows
        self._scroll_bar.setPageStep(int(visible_count))
        self._scroll_bar.setMaximum(max(len(rows) - int(visible_count), 0))
        top = self._scroll_bar.value()
        self.view_box.setYRange(top, top + visible_count)
        ticks, metrics = [], self.fontMetrics()
        active_pair = self.video and self.video.active_pair
        for index, row in enumerate(rows[top : top + int(visible_count) + 1], top):
            assert self.video
            name = format_pair_name(row.pair_key, self.video.timeline.identities)
            name = metrics.elidedText(name, Qt.TextElideMode.ElideMiddle, 104)
            ticks.append((index + 0.5, f"▸ {name}" if row.pair_key == active_pair else name))
        self._name_axis.setTicks([ticks])
        self._update_range_item()

    def _find_row(self, point: QPointF) -> TimelineRow | None:
        return (
            self.rows_item.rows[int(point.y())]
            if 0 <= point.y() < len(self.rows_item.rows)
            else None
        )

    def _find_edge(self, point: QPointF) -> tuple[Interval, int] | None:
        """Return the selected interval and its opposite end's frame, if `point` is on an end."""
        video, row = self.video, self._find_row(point)
        interval = video and video.selected_interval
        if not (video and interval and row and row.pair_key == interval.pair_key != UNMATCHED_PAIR):
            return None
        distances = np.abs(
            np.array([interval.start_s, interval.end_s + video.source.frame_duration_s]) - point.x()
        )
        opposite_frame = interval.first_frame if distances.argmin() else interval.last_frame
        return (
            (interval, opposite_frame)
            if distances.min() < 1.5 * CLICK_TOLERANCE_PX * self.view_box.viewPixelSize()[0]
            else None
        )

    def _on_hover(self, point: QPointF) -> None:
        shapes = Qt.CursorShape
        self.plot.setCursor(shapes.SizeHorCursor if self._find_edge(point) else shapes.ArrowCursor)

    def _on_drag(self, start: QPointF, point: QPointF, event: Any) -> None:
        """Trim the selected interval's dragged end, mark a range with Shift, or else seek."""
        if not (video := self.video):
            return
        frame_index, row = video.source.find_frame_at(point.x()), self._find_row(start)
        if event.isStart():
            self._dragged_edge = self._find_edge(start)
        video.seek(frame_index)
        if self._dragged_edge:
            interval, opposite_frame = self._dragged_edge
            first_frame, last_frame = sorted((opposite_frame, frame_index))
            self._update_range_item(
                None
                if event.isFinish()
                else Interval(interval.pair_key, first_frame, last_frame, 0, 0)
            )
            if event.isFinish():
                self._commands.trim_interval(interval, first_frame, last_frame)
        elif (
            row
            and row.pair_key != UNMATCHED_PAIR
            and event.modifiers() & Qt.KeyboardModifier.ShiftModifier
        ):
            video.mark_range(row.pair_key, video.source.find_frame_at(start.x()), frame_index)

    def _on_click(self, point: QPointF) -> None:
        if not (video := self.video):
            return
        frame_index = video.source.find_frame_at(point.x())
        tolerance_s = CLICK_TOLERANCE_PX * self.view_box.viewPixelSize()[0]
        interval = None
        if (row := self._find_row(point)) and not self._commands.annotator:
            video.select_pair(row.pair_key)
            interval = row.find_interval_at(frame_index)
            if interval not in row.reviewable_intervals:
                nearby = (
                    candidate
                    for candidate in row.reviewable_intervals
                    if candidate.start_s - tolerance_s < point.x() < candidate.end_s + tolerance_s
                )
                interval = next(nearby, interval)
        video.select_interval(interval, frame_index)
        video.seek(frame_index)
