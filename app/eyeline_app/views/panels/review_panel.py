"""The panel that shows the pair under review and the three verdict buttons."""

from collections.abc import Mapping
from functools import partial

from PySide6.QtGui import QAction

from eyeline.review.reason_labels import BLIND_MODE_REASONS, format_reasons
from eyeline.structures.annotations import Answer, Verdict
from eyeline_app.controllers.interval_commands import IntervalCommands
from eyeline_app.controllers.session import Session
from eyeline_app.state.review_item import ReviewItem
from eyeline_app.views.base import SessionView
from eyeline_app.views.panels.pair_thumbnails import PairThumbnails
from eyeline_app.widgets import palette
from eyeline_app.widgets.factories import create_button, create_column, create_label, create_row
from eyeline_app.widgets.formatting import capitalize_first, format_pair_name, format_timestamp

KEY_HOLD_HINT = "Play, and hold 1 while they look at each other, or 3 if unsure. C stops."


def _format_probability(laeo: float | None) -> str:
    return "" if laeo is None else f"Model: {laeo:.0%} LAEO"


class ReviewPanel(SessionView):
    def __init__(
        self, session: Session, actions: Mapping[str, QAction], commands: IntervalCommands
    ) -> None:
        super().__init__(session)
        self._actions, self._commands = actions, commands
        commands.key_hold_toggled.connect(self.on_selection_changed)
        self._title_label = create_label(style="heading", wrap=True)
        self._count_label = create_label(style="muted")
        self.detail_label = create_label(style="muted", wrap=True)
        self.reasons_label = create_label(style="reasons", wrap=True)
        self._thumbnails, self._buttons = PairThumbnails(session), {}
        for answer, (color, _, name) in palette.ANSWER_STYLES.items():
            key = actions[answer].shortcut().toString()
            self._buttons[answer] = widget = create_button(
                f"{key}   {name}", partial(self._on_answer_clicked, answer)
            )
            widget.setCheckable(True)
            widget.setStyleSheet(f":checked {{ background: {color}; color: {palette.NEAR_BLACK} }}")
        header = create_row((self._title_label, 1), self._count_label)
        button_row = create_row(*self._buttons.values())
        self.setLayout(
            create_column(
                header,
                self.detail_label,
                self.reasons_label,
                (self._thumbnails, 99),
                None,
                button_row,
                margin=10,
            )
        )

    def _on_answer_clicked(self, answer: Answer) -> None:
        self._actions[answer].trigger()
        self.on_selection_changed()  # resynchronize the buttons with the stored verdict

    def on_session_changed(self) -> None:
        self._thumbnails.setVisible(not self.session.queue_controller)
        self.reasons_label.setVisible(bool(self.session.queue_controller))

    def on_timeline_changed(self) -> None:
        intervals = self.video.timeline.list_reviewable_intervals() if self.video else []
        annotated_count = sum(interval.verdict is not None for interval in intervals)
        self._count_label.setText(
            f"{annotated_count} of {len(intervals)} judged" if intervals else ""
        )

    def on_selection_changed(self) -> None:
        video = self.video
        review_item = self.session.queue_controller and self.session.queue_controller.current_item
        if review_item:
            self._show_review_item(review_item)
        elif video and (annotator := self._commands.annotator):
            title = f"Coding {format_pair_name(annotator.pair_key, video.timeline.identities)}"
            self._set_content(title, KEY_HOLD_HINT, None, False)
        elif video and (interval := video.selected_interval):
            laeo = interval.probability if video.timeline.has_scores else None
            lines = (
                f"{format_timestamp(interval.start_s)} to {format_timestamp(interval.end_s)}",
                _format_probability(laeo),
            )
            title = format_pair_name(interval.pair_key, video.timeline.identities)
            self._set_content(title, "  ·  ".join(filter(None, lines)), interval.verdict, True)
        else:
            hint = "Click an interval, press the full stop key, or mark one with I and O."
            self._set_content("No interval selected", hint * bool(video), None, False)

    def _show_review_item(self, review_item: ReviewItem) -> None:
        names = (
            map(str, review_item.pair.person_ids)
            if review_item.pair
            else map(self.viewer.get_name, review_item.identity_ids)
        )
        verdict, pair, blind = review_item.verdict, review_item.pair, self.viewer.blind
        lines = (
            f"{review_item.item.video}, {review_item.position_text}",
            f"Imported label: {palette.ANSWER_STYLES[pair.imported_answer][2]}"
            if pair and not blind
            else "",
            "" if blind else _format_probability(review_item.laeo),
            *(
                f"{name}: {palette.ANSWER_STYLES[Answer(answer)][2]}"
                for name, answer in review_item.reviewer_answers.items()
            ),
            f"Judged by {verdict.reviewer} on {verdict.created_at[:10]}" if verdict else "",
        )
        title = " ↔ ".join(names) or ("Analysing…" if review_item.awaiting_analysis else "No match")
        self._set_content(title, "\n".join(filter(None, lines)), verdict, bool(review_item.segment))
        self.reasons_label.setText(
            capitalize_first(
                format_reasons(
                    review_item.reasons & BLIND_MODE_REASONS if blind else review_item.reasons
                )
            )
        )

    def _set_content(self, title: str, detail: str, verdict: Verdict | None, enabled: bool) -> None:
        self._title_label.setText(title)
        self.detail_label.setText(detail)
        self.reasons_label.clear()
        for answer, widget in self._buttons.items():
            widget.setEnabled(enabled)
            widget.setChecked(bool(verdict and verdict.answer == answer))
