"""Commands that edit heads, tracks and people."""

from collections.abc import Callable, Sequence

from eyeline.analysis.config import FORCED_DETECTION_DURATION_S
from eyeline.annotation.timeline import PairTimeline
from eyeline.annotation.track_editor import TrackEditor
from eyeline.storage.history import Edit
from eyeline.structures.annotations import AddedHead
from eyeline_app.controllers.edit_controller import EditController
from eyeline_app.controllers.workspace import Workspace
from eyeline_app.state.notifier import Notifier
from eyeline_app.state.viewer_model import ViewerModel

MIN_BOX_SIZE_PX = 8
TRACK_PREVIEW_OFFSET = 5  # frames into a track, where its head is more likely fully visible
NO_HEAD_SELECTED_MESSAGE = "Select a head first: click it, or press Tab."


class TrackCommands:
    def __init__(
        self, workspace: Workspace, viewer: ViewerModel, edits: EditController, notifier: Notifier
    ) -> None:
        self._workspace = workspace
        self._viewer = viewer
        self._edits = edits
        self._notifier = notifier

    def _apply_edit(self, build_edit: Callable[[TrackEditor], Edit]) -> bool:
        project, corrections = self._workspace.project, self._viewer.corrections
        if project and corrections:
            with self._notifier.report_errors():
                if video := self._workspace.video:
                    timeline, source = video.timeline_model.wait_for_timeline(), video.source
                else:
                    source = project.sources.open_media(corrections.predictions.source_id)
                    timeline = PairTimeline(corrections.identities)
                return self._edits.apply_edit(build_edit(TrackEditor(timeline, source.times)))
        return False

    def _edit_selected_head(self, build_edit: Callable[[TrackEditor, int, int], Edit]) -> None:
        """Apply `build_edit(editor, identity_id, frame_index)` for the selected head."""
        if (head := self._viewer.selected_head) and (scene := self._viewer.scene):
            self._apply_edit(lambda editor: build_edit(editor, head.track, scene.frame))
        else:
            self._notifier.show_status(NO_HEAD_SELECTED_MESSAGE)

    def set_name(self, name: str, identity_id: int | None = None) -> None:
        """Set the name of `identity_id`, by default of the selected head."""
        if identity_id is None:
            self._edit_selected_head(
                lambda editor, identity_id, _: editor.set_name(identity_id, name)
            )
        else:
            self._apply_edit(lambda editor: editor.set_name(identity_id, name))

    def add_person(self, name: str) -> None:
        self._apply_edit(lambda editor: editor.add_person(name))

    def assign_to_person(self, person_id: int) -> None:
        self._edit_selected_head(
            lambda editor, identity_id, _: (
                editor.merge_tracks(person_id, identity_id)
                if identity_id != person_id
                else Edit("")
            )
        )

    def merge_identities(self, id_a: int, id_b: int) -> None:
        self._apply_edit(lambda editor: editor.merge_tracks(id_a, id_b))

    def set_head_size(self, size: float) -> None:
        self._edit_selected_head(
            lambda editor, identity_id, _: editor.upsert_person(identity_id, head_scale=size)[0]
        )

    def split_track(self) -> None:
        self._edit_selected_head(TrackEditor.split_track)

    def delete_track(self) -> None:
        self._edit_selected_head(TrackEditor.delete_track)

    def _edit_last_two_selected(
        self, build_edit: Callable[[TrackEditor, int, int, int], Edit]
    ) -> None:
        previous_id = self._viewer.previous_id
        if previous_id is None or previous_id == self._viewer.selected_id:
            self._notifier.show_status("Select one head and then the other first.")
        else:
            self._edit_selected_head(
                lambda editor, identity_id, frame_index: build_edit(
                    editor, previous_id, identity_id, frame_index
                )
            )

    def merge_tracks(self) -> None:
        self._edit_last_two_selected(
            lambda editor, previous_id, identity_id, _: editor.merge_tracks(
                previous_id, identity_id
            )
        )

    def swap_tracks(self) -> None:
        self._edit_last_two_selected(TrackEditor.swap_tracks)

    def attach_fragments(self) -> None:
        attached = self._apply_edit(TrackEditor.attach_fragments)
        if self._viewer.corrections:
            unassigned_count = len(self._viewer.corrections.identities.list_unassigned_tracks())
            message = "Attached." if attached else "No track carries on from a named person."
            self._notifier.show_status(
                f"{message} {unassigned_count} track(s) have no name; J goes to the next."
            )

    def select_next_unnamed(self) -> None:
        if video := self._workspace.video:
            unassigned = (
                video.timeline_model.snapshot.corrections.identities.list_unassigned_tracks()
            )
            selected_id = self._viewer.selected_id
            current = (
                (video.frame_index,) if selected_id is None else (video.frame_index, selected_id)
            )
            candidates = sorted(
                (min(first_frame + TRACK_PREVIEW_OFFSET, last_frame), track_id)
                for track_id, first_frame, last_frame in unassigned
            )
            if not candidates:
                self._notifier.show_status("Every track belongs to somebody.")
                return
            frame_index, track_id = next(
                (candidate for candidate in candidates if candidate > current), candidates[0]
            )
            video.player.set_playing(False)
            video.seek(frame_index)
            self._viewer.select_head(track_id)

    def add_head(self, box: Sequence[float]) -> None:
        viewer, project = self._viewer, self._workspace.project
        viewer.set_adding_head(False)
        if not (project and viewer.display_frame and viewer.corrections):
            return
        if min(box[2] - box[0], box[3] - box[1]) < MIN_BOX_SIZE_PX:
            self._notifier.show_status("Drag a box round the whole head.")
        elif viewer.scene and viewer.scene.find_head_by_box(box):
            self._notifier.show_status("That head is found already.")
        elif viewer.raw_scene and (deleted_head := viewer.raw_scene.find_head_by_box(box)):
            self._apply_edit(lambda editor: editor.restore_track(deleted_head.track))
        else:
            with self._notifier.report_errors():
                source_id = viewer.corrections.predictions.source_id
                frame = viewer.display_frame.frame
                last_frame = project.sources.open_media(source_id).find_frame_at(
                    frame.time + FORCED_DETECTION_DURATION_S
                )
                added_head = AddedHead(
                    source_id=source_id,
                    frame=frame.index,
                    last_frame=last_frame,
                    box=[round(value, 1) for value in box],
                )
                self._edits.apply_edit(Edit("add head", (), (added_head,)))
