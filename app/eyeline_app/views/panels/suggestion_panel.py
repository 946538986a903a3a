"""Shows one suggestion that two tracks are the same person, for confirmation or dismissal."""

from functools import partial

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QPixmap, QShowEvent
from PySide6.QtWidgets import QToolButton

from eyeline.annotation.identities import IdentityMap
from eyeline.annotation.identity_suggestions import (
    IdentitySuggestion,
    dismiss_suggestion,
    resolve_suggestion,
)
from eyeline_app.controllers.session import Session
from eyeline_app.controllers.track_commands import TrackCommands
from eyeline_app.views.base import SessionView
from eyeline_app.widgets.factories import (
    NO_FOCUS,
    create_button,
    create_column,
    create_label,
    create_row,
    wrap_layout,
)
from eyeline_app.widgets.formatting import format_timestamp

THUMBNAIL_SIZE = QSize(56, 56)


class SuggestionPanel(SessionView):
    """Requests suggestions only while it is visible, because computing them decodes video."""

    def __init__(self, session: Session, commands: TrackCommands) -> None:
        super().__init__(session)
        self._commands = commands
        self.suggestion: IdentitySuggestion | None = None
        self._identity_ids: tuple[int, int] | None = None  # of `suggestion`
        self._dismissed: set[IdentitySuggestion] = set()  # may still be in a running pass's result
        self._includes_weak_matches = False
        self.thumbnail_buttons = [QToolButton(), QToolButton()]
        for index, button in enumerate(self.thumbnail_buttons):
            button.setIconSize(THUMBNAIL_SIZE)
            button.setFocusPolicy(NO_FOCUS)
            button.setCursor(Qt.CursorShape.PointingHandCursor)
            button.setStyleSheet("QToolButton { padding: 0 }")
            button.clicked.connect(partial(self._show_head, index))
        self.question_label = create_label(wrap=True)
        self.status_label = create_label(style="muted", wrap=True)
        self.confirm_button = create_button("Confirm", self._confirm_suggestion, "primary")
        self.dismiss_button = create_button("Dismiss", self._dismiss_suggestion)
        details = create_column(
            self.question_label, create_row(self.confirm_button, self.dismiss_button), spacing=2
        )
        self._card = wrap_layout(create_row(*self.thumbnail_buttons, (details, 1), spacing=4))
        self.weak_matches_button = create_button("Show weaker matches", self._include_weak_matches)
        self._status_row = wrap_layout(create_row((self.status_label, 1), self.weak_matches_button))
        self.setLayout(create_column(self._card, self._status_row))
        self._update_card()

    def on_session_changed(self) -> None:
        self._dismissed.clear()
        self.suggestion, self._includes_weak_matches = None, False
        if self.video:
            self.video.identity_suggester.changed.connect(self._update_card)
        self._update_card()

    def on_timeline_changed(self) -> None:
        if self.video and self.isVisible():
            self.video.identity_suggester.request_refresh()
            self._update_card()

    def showEvent(self, event: QShowEvent) -> None:
        self.on_timeline_changed()

    def _update_card(self) -> None:
        video, previous = self.video, self.suggestion
        self.suggestion = self._identity_ids = None
        is_available = video is not None and len(video.source) > 1
        if video and is_available:
            identities = video.timeline_model.snapshot.corrections.identities
            suggester = video.identity_suggester
            suggestions = [
                s for s in suggester.suggestions if s.is_likely or self._includes_weak_matches
            ]
            # The displayed suggestion stays first, so that it does not change under the pointer.
            for suggestion in sorted(suggestions, key=lambda other: other != previous):
                if suggestion not in self._dismissed and (
                    identity_ids := resolve_suggestion(identities, suggestion)
                ):
                    self.suggestion, self._identity_ids = suggestion, identity_ids
                    self._show_suggestion(identities, len(suggestions))
                    break
            self.status_label.setText(
                "Comparing tracks…" if suggester.is_busy else "No likely matches."
            )
            self.weak_matches_button.setVisible(len(suggestions) < len(suggester.suggestions))
        self._card.setVisible(self.suggestion is not None)
        self._status_row.setVisible(is_available and self.suggestion is None)

    def _include_weak_matches(self) -> None:
        self._includes_weak_matches = True
        self._update_card()

    def _show_suggestion(self, identities: IdentityMap, suggestion_count: int) -> None:
        assert self.video and self.suggestion and self._identity_ids
        name_a, name_b = map(identities.get_name, self._identity_ids)
        question = "Same person?" if self.suggestion.is_likely else "Weak match:"
        self.question_label.setText(f"{question} {name_a} and {name_b} (1 of {suggestion_count:,})")
        for button, head in zip(self.thumbnail_buttons, self.suggestion.heads, strict=True):
            thumbnail = QPixmap()
            thumbnail.loadFromData(head.thumbnail)
            button.setIcon(thumbnail)
            button.setToolTip(
                f"Go to {format_timestamp(self.video.source.times[head.frame_index])}"
            )

    def _show_head(self, index: int) -> None:
        if self.video and self.suggestion and self._identity_ids:
            identity_id = self._identity_ids[index]
            self.video.player.set_playing(False)
            self.video.seek(self.suggestion.heads[index].frame_index)
            self.viewer.select_head(identity_id)

    def _confirm_suggestion(self) -> None:
        if self._identity_ids:
            self._commands.merge_identities(*self._identity_ids)

    def _dismiss_suggestion(self) -> None:
        if self.video and self.suggestion:
            with self.session.notifier.report_errors():
                dismiss_suggestion(self.video.timeline_model.predictions, self.suggestion)
                self._dismissed.add(self.suggestion)
            self.on_timeline_changed()
