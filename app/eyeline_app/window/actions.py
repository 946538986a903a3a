"""The action table, from which the menus, shortcuts and shortcut list are generated."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

from PySide6.QtWidgets import QDialog, QMainWindow, QWidget

import eyeline_resources
from eyeline.geometry.head_pose import HeadPose
from eyeline.structures.annotations import PoseState
from eyeline_app.controllers.interval_commands import IntervalCommands
from eyeline_app.controllers.pose_commands import PoseCommands
from eyeline_app.controllers.session import EDITING_MODES, Mode, Session
from eyeline_app.controllers.video_controller import VideoController
from eyeline_app.dialogs import file_dialogs
from eyeline_app.dialogs.import_dialog import prompt_merge
from eyeline_app.dialogs.recovery_dialogs import prompt_relink, prompt_restore_backup
from eyeline_app.dialogs.report_dialogs import AgreementDialog, SummaryDialog
from eyeline_app.dialogs.share_dialog import ShareDialog
from eyeline_app.dialogs.shortcuts_dialog import create_shortcuts_dialog
from eyeline_app.rendering.overlay import Layer
from eyeline_app.state.viewer_model import ViewerModel
from eyeline_app.utils.settings import SettingKey
from eyeline_app.views.editor_page import EditorPage
from eyeline_app.views.live_page import LivePage
from eyeline_app.widgets import palette
from eyeline_app.window.format_actions import build_format_actions
from eyeline_app.window.menus import ActionSpec, ActionTable
from eyeline_app.workers.audio_player import AudioPlayer

ActionSpecs = list[ActionSpec | None]
VIDEO, QUEUE, LIVE = Mode.VIDEO, Mode.QUEUE, Mode.LIVE
ALL_MODES = ~Mode(0)


LAYER_SETTING_KEYS = {
    Layer.HEADS: SettingKey.HEADS_LAYER,
    Layer.RAYS: SettingKey.RAYS_LAYER,
    Layer.CONES: SettingKey.CONES_LAYER,
    Layer.TARGETS: SettingKey.TARGETS_LAYER,
    Layer.LINKS: SettingKey.LINKS_LAYER,
}


class ActionTarget(Protocol):
    """The window as the actions use it. Its pages are created after the actions."""

    editor_page: EditorPage
    live_page: LivePage
    audio_player: AudioPlayer

    def save_snapshot(self) -> None: ...
    def show_training(self) -> None: ...
    def show_models(self) -> None: ...
    def set_light_theme(self, light: bool) -> None: ...
    def set_full_screen(self, enabled: bool) -> None: ...
    def cancel_interaction(self) -> None: ...


def build_action_table(parent: QMainWindow, window: ActionTarget, session: Session) -> ActionTable:
    """Return the actions by menu title. `parent` owns the dialogs that they open."""
    return {
        "&File": (ALL_MODES, _build_file_actions(parent, window, session)),
        "&Study": (EDITING_MODES, _build_study_actions(parent, session)),
        "&Review": (EDITING_MODES, _build_review_actions(window, session)),
        "&Intervals": (VIDEO, _build_interval_actions(window, session.interval_commands)),
        "H&eads": (EDITING_MODES, _build_head_actions(window, session)),
        "Fi&t": (EDITING_MODES, _build_pose_actions(window, session.pose_commands)),
        "M&odel": (EDITING_MODES, _build_model_actions(window, session)),
        "&Playback": (VIDEO, _build_playback_actions(window, session)),
        "&Camera": (LIVE, _build_camera_actions(window)),
        "&View": (ALL_MODES, _build_view_actions(window, session.viewer)),
        "&Help": (
            ALL_MODES,
            [ActionSpec("Keys", "F1", lambda: create_shortcuts_dialog(parent).show())],
        ),
    }


def _build_file_actions(parent: QWidget, window: ActionTarget, session: Session) -> ActionSpecs:
    def create_reanalyze_action(get_source_ids: Callable[[], list[int]]) -> Callable[[], None]:
        return lambda: session.edits.reanalyze_sources(get_source_ids())

    return [
        ActionSpec(
            "Open…", "Ctrl+O", partial(file_dialogs.prompt_open_files, parent, session), "open"
        ),
        ActionSpec(
            "Open folder…",
            "Ctrl+Shift+O",
            partial(file_dialogs.prompt_open_directory, parent, session),
        ),
        ActionSpec(
            "Open the demo", "", lambda: session.open([str(eyeline_resources.DEMO)]), "demo"
        ),
        *build_format_actions(parent, session),
        ActionSpec("Save a snapshot…", "Ctrl+P", window.save_snapshot, "snapshot", ~Mode.START),
        None,
        ActionSpec(
            "Find missing videos…",
            "",
            partial(prompt_relink, parent, session),
            "relink",
            EDITING_MODES,
        ),
        ActionSpec(
            "Restore a backup…", "", partial(prompt_restore_backup, parent, session), "restore"
        ),
        None,
        ActionSpec(
            "Pause analysis", "", session.analysis.set_paused, "pause", EDITING_MODES, checked=False
        ),
        ActionSpec(
            "Analyse the selected videos again",
            "",
            create_reanalyze_action(
                lambda: window.editor_page.source_list.get_selected_source_ids()
            ),
            "reanalyze",
            VIDEO,
        ),
        ActionSpec(
            "Analyse all again",
            "",
            create_reanalyze_action(lambda: [source.id for source in session.progress.sources]),
            "",
            EDITING_MODES,
        ),
        None,
        ActionSpec("Close project", "Ctrl+W", session.close_project, modes=EDITING_MODES),
        ActionSpec("Quit", "Ctrl+Q", parent.close),
    ]


def _build_study_actions(parent: QWidget, session: Session) -> ActionSpecs:
    def create_dialog_opener(
        dialog_class: Callable[[QWidget, Session], QDialog],
    ) -> Callable[[], None]:
        return lambda: dialog_class(parent, session).open()

    set_split_screen = session.edits.set_split_screen
    return [
        ActionSpec(
            "Summary…",
            "Ctrl+U",
            create_dialog_opener(SummaryDialog),
            "summary",
            reveals_predictions=True,
        ),
        None,
        ActionSpec("Blind mode", "", session.set_blind, "blind", checked=False),
        ActionSpec(
            "This video is split screen", "", set_split_screen, "split_screen", VIDEO, checked=False
        ),
        None,
        ActionSpec("Copy for another reviewer…", "", create_dialog_opener(ShareDialog), "share"),
        ActionSpec("Merge a copy…", "", partial(prompt_merge, parent, session), "merge_copy"),
        ActionSpec("Agreement…", "", create_dialog_opener(AgreementDialog), "agreement"),
    ]


def _build_review_actions(window: ActionTarget, session: Session) -> ActionSpecs:
    set_verdict = session.interval_commands.set_verdict
    answers = enumerate(palette.ANSWER_STYLES.items(), 1)
    return [
        *(
            ActionSpec(name, str(key), partial(set_verdict, answer), answer)
            for key, (answer, (_, _, name)) in answers
        ),
        ActionSpec("Remove verdict", "0  Del", partial(set_verdict, None)),
        ActionSpec(
            "Previous",
            ",",
            partial(session.interval_commands.move_selection, -1),
            "previous",
            auto_repeat=True,
        ),
        ActionSpec(
            "Next",
            ".",
            partial(session.interval_commands.move_selection, 1),
            "next",
            auto_repeat=True,
        ),
        None,
        ActionSpec("Undo", "Ctrl+Z", session.edits.undo, "undo"),
        ActionSpec("Redo", "Ctrl+Shift+Z", session.edits.redo, "redo"),
        None,
        ActionSpec("Queue, or its video", "Q", lambda: window.editor_page.toggle_queue()),
        ActionSpec(
            "Refresh the queue",
            "F5",
            lambda: window.editor_page.queue_panel.reload_queue(),
            "refresh",
            QUEUE,
        ),
        ActionSpec(
            "Grid",
            "G",
            lambda checked: window.editor_page.set_grid_mode(checked),
            "grid",
            QUEUE,
            checked=False,
            reveals_predictions=True,
        ),
        ActionSpec(
            "Accept the page",
            "Return  Enter",
            lambda: window.editor_page.pair_grid.accept_page(),
            "accept_page",
            QUEUE,
        ),
    ]


def _build_interval_actions(window: ActionTarget, commands: IntervalCommands) -> ActionSpecs:
    return [
        ActionSpec("Mark the start", "I", partial(commands.mark_boundary, False)),
        ActionSpec("Mark the end", "O", partial(commands.mark_boundary, True)),
        ActionSpec("Rest of range is not LAEO", "4", commands.fill_range_as_negative),
        ActionSpec("Trim the start to here", "[", partial(commands.trim_to_playhead, False)),
        ActionSpec("Trim the end to here", "]", partial(commands.trim_to_playhead, True)),
        ActionSpec("Split here", "S", commands.split_interval),
        None,
        ActionSpec(
            "Code by holding a key", "C", commands.set_key_hold_enabled, "key_hold", checked=False
        ),
        ActionSpec(
            "Lane above",
            "Up",
            lambda: window.editor_page.timeline_view.select_adjacent_row(-1),
            auto_repeat=True,
        ),
        ActionSpec(
            "Lane below",
            "Down",
            lambda: window.editor_page.timeline_view.select_adjacent_row(1),
            auto_repeat=True,
        ),
        ActionSpec(
            "Zoom in",
            "+  =",
            lambda: window.editor_page.timeline_view.zoom_by(1.5),
            auto_repeat=True,
        ),
        ActionSpec(
            "Zoom out",
            "-",
            lambda: window.editor_page.timeline_view.zoom_by(1 / 1.5),
            auto_repeat=True,
        ),
    ]


def _build_head_actions(window: ActionTarget, session: Session) -> ActionSpecs:
    commands = session.track_commands
    return [
        ActionSpec("Next head", "Tab", session.viewer.select_next_head),
        ActionSpec(
            "Add a missed head", "A", lambda: session.viewer.set_adding_head(True), "add_head"
        ),
        ActionSpec("Delete a false head", "Shift+Del", commands.delete_track, "delete_head"),
        None,
        ActionSpec(
            "Name…", "N", lambda: window.editor_page.people_panel.prompt_for_name(), "set_name"
        ),
        ActionSpec(
            "Add a person…",
            "",
            lambda: window.editor_page.people_panel.prompt_for_new_person(),
            "add_person",
            VIDEO,
        ),
        ActionSpec("Next unnamed track", "J", commands.select_next_unnamed, "next_unnamed", VIDEO),
        ActionSpec(
            "Attach tracks by position", "L", commands.attach_fragments, "attach_fragments", VIDEO
        ),
        None,
        ActionSpec(
            "Merge the last two selected", "M", commands.merge_tracks, "merge_tracks", VIDEO
        ),
        ActionSpec("Split the track here", "Alt+M", commands.split_track, "split_track", VIDEO),
        ActionSpec("Swap the last two from here", "X", commands.swap_tracks, "swap_tracks", VIDEO),
    ]


def _build_pose_actions(window: ActionTarget, commands: PoseCommands) -> ActionSpecs:
    specs = [
        ActionSpec("Fit editor", "F", lambda: window.editor_page.toggle_pose_editor()),
        ActionSpec(
            "Accept, as a keyframe",
            "K",
            partial(commands.set_keyframe, state=PoseState.ACCEPTED),
            "accept_pose",
        ),
        ActionSpec("Suggest the depth", "D", commands.apply_suggested_depth, "suggest_depth"),
        ActionSpec(
            "Flip front and back", "B", partial(commands.set_keyframe, HeadPose.flip_depth), "flip"
        ),
        ActionSpec(
            "Mark unusable",
            "U",
            partial(commands.set_keyframe, state=PoseState.UNUSABLE),
            "unusable",
        ),
        ActionSpec("Reset", "Z", commands.reset_pose, "reset_pose"),
        ActionSpec(
            "View from above",
            "T",
            lambda checked: window.editor_page.scene_pane.reset_view(checked),
            "top_view",
            checked=False,
        ),
        ActionSpec("Reset the 3D view", "R", lambda: window.editor_page.scene_pane.reset_view()),
    ]
    return [replace(spec, reveals_predictions=True) for spec in specs]


def _build_model_actions(window: ActionTarget, session: Session) -> ActionSpecs:
    return [
        ActionSpec("Fine-tune…", "Ctrl+T", window.show_training, reveals_predictions=True),
        ActionSpec("Models…", "", window.show_models, "models", ALL_MODES),
        ActionSpec(
            "Go back to the model before", "", session.model_selection.revert_model, "revert_model"
        ),
    ]


def _build_playback_actions(window: ActionTarget, session: Session) -> ActionSpecs:
    def bind_to_video(method: Callable[..., Any], *args: Any, **kwargs: Any) -> Callable[[], Any]:
        return lambda: session.video and method(session.video, *args, **kwargs)

    return [
        ActionSpec(
            "Play or pause", "Space", bind_to_video(VideoController.toggle_playback), "play"
        ),
        ActionSpec(
            "Frame back",
            "Left",
            bind_to_video(VideoController.seek_relative, frames=-1),
            auto_repeat=True,
        ),
        ActionSpec(
            "Frame forward",
            "Right",
            bind_to_video(VideoController.seek_relative, frames=1),
            auto_repeat=True,
        ),
        ActionSpec(
            "Second back",
            "Shift+Left",
            bind_to_video(VideoController.seek_relative, seconds=-1),
            auto_repeat=True,
        ),
        ActionSpec(
            "Second forward",
            "Shift+Right",
            bind_to_video(VideoController.seek_relative, seconds=1),
            auto_repeat=True,
        ),
        ActionSpec("To the start", "Home", bind_to_video(VideoController.seek, 0)),
        None,
        ActionSpec("Slower", "<", bind_to_video(VideoController.change_speed, -1)),
        ActionSpec("Faster", ">", bind_to_video(VideoController.change_speed, 1)),
        ActionSpec(
            "Mute",
            "Ctrl+M",
            window.audio_player.set_muted,
            checked=False,
            setting_key=SettingKey.MUTED,
        ),
        None,
        ActionSpec(
            "Previous file", "PgUp", partial(session.show_adjacent_source, -1), auto_repeat=True
        ),
        ActionSpec(
            "Next file", "PgDown", partial(session.show_adjacent_source, 1), auto_repeat=True
        ),
    ]


def _build_camera_actions(window: ActionTarget) -> ActionSpecs:
    return [
        ActionSpec(
            "Live camera", "Ctrl+L", lambda: window.live_page.start_camera(), "camera", ~LIVE
        ),
        ActionSpec(
            "Record",
            "Ctrl+R",
            lambda checked: window.live_page.set_recording(checked),
            "record",
            checked=False,
        ),
        ActionSpec(
            "Mirror",
            "Ctrl+D",
            lambda checked: window.live_page.set_mirrored(checked),
            "mirror",
            checked=True,
            setting_key=SettingKey.MIRRORED,
        ),
        ActionSpec(
            "Leave the camera", "Ctrl+W", lambda: window.live_page.close_camera(), "close_camera"
        ),
    ]


def _build_view_actions(window: ActionTarget, viewer: ViewerModel) -> ActionSpecs:
    return [
        *(
            ActionSpec(
                str(layer.name).title(),
                f"Ctrl+{key}",
                partial(viewer.set_layer_visible, layer),
                str(layer.name),
                checked=True,
                setting_key=LAYER_SETTING_KEYS[layer],
                reveals_predictions=layer != Layer.HEADS,
            )
            for key, layer in enumerate(Layer, 1)
        ),
        ActionSpec("Hide overlay", "H", viewer.set_overlay_hidden, checked=False),
        None,
        ActionSpec(
            "Light theme",
            "",
            window.set_light_theme,
            "light_theme",
            checked=False,
            setting_key=SettingKey.LIGHT_THEME,
        ),
        ActionSpec("Full screen", "F11", window.set_full_screen, "full_screen", checked=False),
        ActionSpec("Deselect, or leave a tool", "Esc", window.cancel_interaction),
    ]
