import numpy as np
import pytest
from PIL import Image
from PySide6.QtGui import QPalette
from PySide6.QtWidgets import QDialog, QFileDialog, QLabel

from eyeline.storage.annotations import load_annotations
from eyeline.storage.project import Project
from eyeline.structures.annotations import Verdict
from eyeline_app.rendering.image_conversion import to_array
from eyeline_app.utils.settings import SettingKey
from eyeline_app.views.scene3d import pane
from support.cli import read_csv_rows, run_cli
from support.synthetic_video import add_silent_audio
from support.window_driver import CONTROL, Key, Modifier


def load_stored_answers(path, source_id=1):
    with Project.open(path, "write", lock=False) as project:
        return [
            verdict.answer for verdict in load_annotations(project, Verdict, source_id=source_id)
        ]


def test_review_workflow_persists_and_exports_verdicts(open_window, conversation_video, tmp_path):
    project = tmp_path / "talk.eyeline"
    driver = open_window(conversation_video)
    driver.wait_until(lambda: driver.video and driver.video.player.position > 3)
    driver.wait_for_analysis()
    assert driver.window.status_indicators.device_label.text() not in ("", "Loading models…")
    assert "frames/s" in driver.window.status_indicators.analysis_label.text()
    assert len(driver.editor_page.timeline_view.rows_item.rows) == 3

    driver.seek_to_start()
    first, second = driver.video.timeline.list_reviewable_intervals()
    assert driver.video.selected_interval == first
    driver.press_key(Key.Key_1)
    assert load_stored_answers(project) == ["yes"]
    assert driver.video.selected_interval == second
    driver.press_key(Key.Key_2)
    assert load_stored_answers(project) == ["yes", "no"]
    driver.press_key(Key.Key_Z, CONTROL)
    assert load_stored_answers(project) == ["yes"]
    driver.press_key(Key.Key_Z, CONTROL)
    assert (load_stored_answers(project), driver.video.selected_interval) == ([], first)
    driver.press_key(Key.Key_Z, CONTROL | Modifier.ShiftModifier)
    driver.press_key(Key.Key_Period)
    driver.press_key(Key.Key_3)
    driver.window.close()

    driver = open_window(conversation_video)
    driver.wait_for_analysis()
    assert [i.verdict.answer for i in driver.video.timeline.list_reviewable_intervals()] == [
        "yes",
        "unsure",
    ]
    assert run_cli("export", "csv", tmp_path / "out.csv", "--project", project).returncode == 0
    assert [
        (r["source"], int(r["first_frame"]), r["verdict"])
        for r in read_csv_rows(tmp_path / "out.csv")
    ] == [
        ("talk.mp4", first.first_frame, "yes"),
        ("talk.mp4", second.first_frame, "unsure"),
    ]


def test_unproposed_segment_accepts_verdict(open_window, conversation_video, tmp_path, monkeypatch):
    driver = open_window(conversation_video)
    driver.wait_for_analysis()
    driver.seek_to_start()
    driver.click(*driver.locate_timeline_point(3.02, row=2))
    driver.wait_for_frame(75)
    assert not driver.video.selected_interval.is_proposed
    driver.press_key(Key.Key_2)
    assert load_stored_answers(tmp_path / "talk.eyeline") == ["no"]

    previous_generation = driver.video.timeline_model.snapshot.generation
    driver.window.actions_by_name["reanalyze"].trigger()
    driver.wait_until(lambda: driver.video.timeline_model.snapshot.generation > previous_generation)
    driver.wait_for_analysis()
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "o.csv"), ""))
    driver.press_key(Key.Key_E, CONTROL)
    driver.wait_until((tmp_path / "o.csv").exists)
    annotated_rows = [row for row in read_csv_rows(tmp_path / "o.csv") if row["verdict"]]
    assert [(row["verdict"], bool(row["track_a"])) for row in annotated_rows] == [("no", True)]


def test_shortcuts_step_loop_and_toggle_layers(open_window, conversation_video):
    driver = open_window(conversation_video)
    driver.wait_for_analysis()
    driver.seek_to_start()
    driver.press_key(Key.Key_Right, Modifier.ShiftModifier)
    driver.press_key(Key.Key_Left)
    driver.wait_for_frame(24)

    screenshots = [to_array(driver.editor_page.frame_view.grab().toImage())]
    driver.press_key(Key.Key_H)
    without_overlay = to_array(driver.editor_page.frame_view.grab().toImage())
    driver.press_key(Key.Key_H)
    for key in (Key.Key_1, Key.Key_2, Key.Key_3, Key.Key_4, Key.Key_5):
        driver.press_key(key, CONTROL)
        screenshots.append(to_array(driver.editor_page.frame_view.grab().toImage()))
        assert not np.array_equal(screenshots[-1], screenshots[-2])
    assert np.array_equal(screenshots[-1], without_overlay)

    driver.press_key(Key.Key_Period)
    player, played_frames = driver.video.player, []
    player.changed.connect(lambda: played_frames.append(player.position))
    driver.press_key(Key.Key_Space)
    driver.wait_until(lambda: (np.diff(played_frames) < 0).any())
    assert set(played_frames) <= set(player.loop_range)

    driver.press_key(Key.Key_F1)
    assert "Not LAEO" in [
        text.text() for text in driver.window.findChild(QDialog).findChildren(QLabel)
    ]


def test_visible_frame_is_analyzed_first(open_window, conversation_video):
    driver = open_window()
    analyzed_scenes = []

    def seek_near_end():
        if driver.video:
            driver.video.player.seek(100)
            driver.session.scheduler.progressed.connect(
                lambda progress: analyzed_scenes.extend(progress.scenes)
            )

    driver.session.changed.connect(seek_near_end)
    driver.drop_files(conversation_video)
    driver.wait_until(lambda: len(analyzed_scenes) == 120)
    assert analyzed_scenes[0].frame >= 100


def test_invalid_files_show_errors_and_valid_files_open(open_window, demo_images, tmp_path):
    (tmp_path / "<b>empty.mp4").touch()
    (tmp_path / "text.mp4").write_text("not a video")
    for name, frame in (("one.png", 62), ("two.png", 150)):
        Image.fromarray(demo_images[frame]).save(tmp_path / name)
    driver = open_window(tmp_path / "text.mp4")
    driver.wait_until(lambda: driver.window.error_banner.isVisible())
    assert not list(tmp_path.glob("*.eyeline"))
    driver.drop_files(*(tmp_path / name for name in ("one.png", "<b>empty.mp4", "two.png")))
    driver.wait_until(lambda: driver.video and driver.video.selected_interval)
    assert driver.window.error_banner.messages == [
        f"{tmp_path / 'text.mp4'}: not a video, or too damaged to open",
        f"{tmp_path / '<b>empty.mp4'}: the file is empty",
    ]

    driver.press_key(Key.Key_1)
    driver.press_key(Key.Key_PageDown)
    driver.wait_until(lambda: driver.video and driver.video.selected_interval)
    driver.press_key(Key.Key_2)
    driver.press_key(Key.Key_Z, CONTROL)
    driver.press_key(Key.Key_Z, CONTROL)
    driver.wait_until(lambda: driver.video and driver.video.source.path.name == "one.png")
    driver.press_key(Key.Key_Z, CONTROL | Modifier.ShiftModifier)
    assert [load_stored_answers(tmp_path / "one.eyeline", source_id) for source_id in (1, 2)] == [
        ["yes"],
        [],
    ]

    (tmp_path / "two.png").unlink()
    driver.press_key(Key.Key_PageDown)
    driver.wait_until(lambda: "two.png: is missing" in driver.viewer.message)


def test_3d_pane_renders_heads(open_window):
    driver = open_window()
    if not driver.editor_page.scene_pane.scene_canvas:
        pytest.skip("needs OpenGL")
    driver.window.actions_by_name["demo"].trigger()
    driver.wait_until(
        lambda: (
            driver.video
            and driver.video.player.display_frame
            and driver.video.player.display_frame.scene
        )
    )
    driver.wait_until(
        lambda: (
            (
                np.ptp(driver.editor_page.scene_pane.scene_canvas.canvas.render()[..., :3], axis=2)
                > 60
            ).sum()
            > 500
        )
    )
    assert driver.session.project.path.parents[1].name == ".data"


def test_missing_opengl_disables_only_3d_pane(open_window, conversation_video, monkeypatch):
    monkeypatch.setattr(pane, "has_opengl", lambda: False)
    driver = open_window(conversation_video)
    driver.wait_for_analysis()
    driver.seek_to_start()
    assert "OpenGL" in driver.editor_page.scene_pane.findChild(QLabel).text()
    assert to_array(driver.editor_page.frame_view.grab().toImage()).std() > 20


def test_ui_settings_persist_and_window_fits_small_screen(open_window, conversation_video):
    driver = open_window(conversation_video)
    driver.wait_until(lambda: driver.viewer.display_frame)
    dark_lightness = driver.window.palette().color(QPalette.ColorRole.Window).lightness()
    driver.window.actions_by_name["light_theme"].trigger()
    driver.press_key(Key.Key_2, CONTROL)
    driver.editor_page.splitters[SettingKey.MAIN_SPLITTER].moveSplitter(333, 1)
    driver.window.close()

    driver = open_window(conversation_video)
    driver.wait_until(lambda: driver.viewer.display_frame)
    assert (
        driver.window.palette().color(QPalette.ColorRole.Window).lightness() > 200 > dark_lightness
    )
    assert not driver.window.actions_by_name["RAYS"].isChecked()
    assert abs(driver.editor_page.splitters[SettingKey.MAIN_SPLITTER].sizes()[0] - 333) < 5
    minimum_size = driver.window.minimumSizeHint()
    assert minimum_size.width() <= 1280 and minimum_size.height() <= 680


def test_audio_follows_seek_speed_and_mute(open_window, conversation_video, tmp_path):
    multimedia = pytest.importorskip("PySide6.QtMultimedia", exc_type=ImportError)
    driver = open_window(add_silent_audio(conversation_video, tmp_path / "sound.mp4", 5))
    driver.wait_until(lambda: driver.viewer.display_frame)
    media_player = driver.window.audio_player.findChild(multimedia.QMediaPlayer)
    driver.seek_to_frame(75)
    assert not media_player.isPlaying()
    driver.press_key(Key.Key_Less)
    driver.press_key(Key.Key_Space)
    driver.wait_until(media_player.isPlaying)
    assert media_player.playbackRate() == 0.75
    assert media_player.position() == pytest.approx(driver.video.frame_index * 40, abs=300)
    driver.press_key(Key.Key_M, CONTROL)
    assert not media_player.isPlaying()
