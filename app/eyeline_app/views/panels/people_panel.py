"""The source's people, and the edits of tracks."""

from collections.abc import Callable, Mapping
from functools import partial

from PySide6.QtGui import QAction, QIcon, QPixmap
from PySide6.QtWidgets import QGridLayout, QInputDialog, QListWidget, QListWidgetItem

from eyeline_app.controllers.session import Session
from eyeline_app.views.base import SessionView
from eyeline_app.views.panels.suggestion_panel import SuggestionPanel
from eyeline_app.widgets import palette
from eyeline_app.widgets.factories import NO_FOCUS, add_action_rows, create_column, create_label

BUTTON_ROWS = (
    {"set_name": "Name", "next_unnamed": "Next unnamed", "attach_fragments": "Attach all"},
    {"merge_tracks": "Merge", "split_track": "Split", "swap_tracks": "Swap"},
    {"add_head": "Add head", "delete_head": "Delete", "add_person": "Add person"},
)


class PeoplePanel(SessionView):
    def __init__(self, session: Session, actions: Mapping[str, QAction]) -> None:
        super().__init__(session)
        self._commands, self._names_by_id = session.track_commands, dict[int, str]()
        self._hint_label, self.name_list = create_label(style="muted", wrap=True), QListWidget()
        self.name_list.setFocusPolicy(NO_FOCUS)
        self.name_list.setSelectionMode(QListWidget.SelectionMode.NoSelection)
        self.name_list.setFlow(QListWidget.Flow.LeftToRight)
        self.name_list.setWrapping(True)
        self.name_list.setMinimumHeight(34)
        self.name_list.itemClicked.connect(self._on_item_clicked)
        grid = QGridLayout()
        add_action_rows(grid, actions, BUTTON_ROWS)
        self.suggestion_panel = SuggestionPanel(session, self._commands)
        self.setLayout(
            create_column(
                self.suggestion_panel, self._hint_label, (self.name_list, 1), grid, margin=10
            )
        )

    def on_viewer_changed(self) -> None:
        identities = self.viewer.corrections and self.viewer.corrections.identities
        head = self.viewer.selected_head
        names_by_id = (
            {person_id: identities.get_name(person_id) for person_id in identities.named_ids}
            if identities
            else {}
        )
        if names_by_id != self._names_by_id:
            self._names_by_id = names_by_id
            self.name_list.clear()
            for person_id, name in names_by_id.items():
                swatch = QPixmap(12, 12)
                swatch.fill(palette.get_track_color(person_id))
                QListWidgetItem(QIcon(swatch), name, self.name_list)
        if head and head.track not in names_by_id:
            assign_hint = ", or click the person it belongs to" * bool(names_by_id)
            self._hint_label.setText(
                f"Head {self.viewer.get_name(head.track)} has no name. Name it{assign_hint}."
            )
        else:
            self._hint_label.setText(
                "Click a head, or press Tab. Named people keep one lane through every dropout."
            )

    def _on_item_clicked(self, item: QListWidgetItem) -> None:
        person_id = list(self._names_by_id)[self.name_list.row(item)]
        head = self.viewer.selected_head
        if head and head.track not in self._names_by_id:
            self._commands.assign_to_person(person_id)
        else:
            self.prompt_for_name(person_id)

    def prompt_for_name(self, person_id: int | None = None) -> None:
        """As `PeopleCommands.name`."""
        head = self.viewer.selected_head
        if person_id is None and not head:
            self._commands.set_name("")  # says what to do
            return
        identity_id = head.track if head and person_id is None else person_id
        self._open_name_dialog(
            self._names_by_id.get(identity_id, "") if identity_id is not None else "",
            partial(self._commands.set_name, identity_id=person_id),
        )

    def prompt_for_new_person(self) -> None:
        self._open_name_dialog("", self._commands.add_person)

    def _open_name_dialog(self, name: str, on_accepted: Callable[[str], None]) -> None:
        if self.video:
            self.video.player.set_playing(False)
        dialog = QInputDialog(self)
        dialog.setWindowTitle("Name")
        dialog.setLabelText("Who is this?")
        dialog.setComboBoxEditable(True)
        dialog.setComboBoxItems(["", *self._names_by_id.values()])
        dialog.setTextValue(name)
        dialog.textValueSelected.connect(on_accepted)
        dialog.finished.connect(dialog.deleteLater)
        dialog.finished.connect(self.activateWindow)
        dialog.open()
