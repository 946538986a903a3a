import numpy as np
import pytest
from PySide6.QtCore import QPoint

from eyeline.geometry.camera import compute_angle
from eyeline.geometry.head_pose import HANDLE_NAMES, SKULL_CENTER
from eyeline.structures.annotations import AddedHead, FieldOfViewCorrection, PoseCorrection, Verdict
from support.cli import read_csv_rows, run_cli
from support.window_driver import CONTROL, SHIFT, Key, Modifier


@pytest.fixture
def driver(open_window, conversation_video):
    """A window with the video fully analyzed, paused at its first frame."""
    driver = open_window(conversation_video)
    driver.wait_for_analysis()
    driver.seek_to_start()
    return driver


def list_verdict_spans(driver):
    return sorted((*verdict.span, verdict.answer) for verdict in driver.load_annotations(Verdict))


def test_timeline_adds_trims_splits_and_deletes_intervals(driver):
    assert driver.editor_page.timeline_view.rows_item.rows[2].pair_key == (2, 3)
    driver.click(*driver.locate_timeline_point(0.41, row=2))
    for frame, key in ((10, Key.Key_I), (40, Key.Key_O), (40, Key.Key_1)):
        driver.seek_to_frame(frame)
        driver.press_key(key)
    assert list_verdict_spans(driver) == [(10, 40, "yes")]
    driver.click(*driver.locate_timeline_point(1.01, row=1 + 1))
    driver.drag(
        driver.locate_timeline_point(41 / 25, row=2), driver.locate_timeline_point(60.5 / 25, row=2)
    )
    assert list_verdict_spans(driver) == [(10, 60, "yes")]
    driver.seek_to_frame(15)
    driver.press_key(Key.Key_BracketLeft)
    driver.seek_to_frame(30)
    driver.press_key(Key.Key_S)
    assert list_verdict_spans(driver) == [(15, 29, "yes"), (30, 60, "yes")]
    driver.press_key(Key.Key_Delete)
    driver.drag(
        driver.locate_timeline_point(20.5 / 25, row=2),
        driver.locate_timeline_point(80.5 / 25, row=2),
        SHIFT,
    )
    driver.press_key(Key.Key_4)
    assert list_verdict_spans(driver) == [(20, 29, "no"), (30, 60, "yes"), (61, 80, "no")]
    driver.wait_until(
        lambda: driver.session.progress.sources[0].annotated_fraction == pytest.approx(61 / 120)
    )


def test_key_hold_annotation_works_without_analysis(open_window, conversation_video, tmp_path):
    driver = open_window()
    driver.session.open_project(tmp_path / "p.eyeline", create=True)
    driver.session.project.set_state(paused=True)
    driver.drop_files(conversation_video)
    driver.wait_until(lambda: driver.viewer.display_frame)
    for key in (Key.Key_Space, Key.Key_Home, Key.Key_Greater, Key.Key_Greater):
        driver.press_key(key)
    driver.wait_until(lambda: driver.video.frame_index == 0)
    driver.press_key(Key.Key_C)
    driver.press_key(Key.Key_Space)
    driver.wait_until(lambda: driver.video.frame_index >= 20)
    press_frame = driver.video.frame_index
    driver.qtbot.keyPress(driver.window, Key.Key_1)
    driver.wait_until(lambda: driver.video.frame_index >= press_frame + 30)
    release_frame = driver.video.frame_index
    driver.qtbot.keyRelease(driver.window, Key.Key_1)
    driver.wait_until(lambda: driver.video.frame_index == 119)
    expected_spans = [
        (0, press_frame - 1, "no"),
        (press_frame, release_frame, "yes"),
        (release_frame + 1, 119, "no"),
    ]
    assert (list_verdict_spans(driver), driver.video.player.speed) == (expected_spans, 2)
    assert not driver.video.timeline_model.snapshot.analyzed.any()

    driver.press_key(Key.Key_Space)  # replaying must not overwrite the verdicts
    driver.wait_until(lambda: release_frame < driver.video.frame_index < 119)
    driver.press_key(Key.Key_C)
    assert list_verdict_spans(driver) == expected_spans
    run_cli("export", "csv", tmp_path / "out.csv", "--project", tmp_path / "p.eyeline")
    assert {(row["name_a"], row["name_b"]) for row in read_csv_rows(tmp_path / "out.csv")} == {
        ("A", "B")
    }


def test_track_commands_name_split_merge_swap_and_delete(driver):
    def get_names():
        return [driver.viewer.get_name(head.track) for head in driver.heads]

    driver.click(*driver.locate_head(0))
    driver.enter_person_name("<b>Parent")
    driver.seek_to_frame(60)
    driver.press_key(Key.Key_M, Modifier.AltModifier)
    assert get_names() == ["P4", "2", "3"]
    driver.seek_to_frame(30)
    driver.click(*driver.locate_head(0))
    driver.seek_to_frame(90)
    driver.click(*driver.locate_head(0))
    driver.press_key(Key.Key_M)
    assert get_names() == ["<b>Parent", "2", "3"]
    driver.click(*driver.locate_head(1))
    driver.press_key(Key.Key_X)
    assert get_names() == ["P2", "<b>Parent", "3"]
    driver.click(*driver.locate_head(2))
    box = driver.heads[2].box
    driver.press_key(Key.Key_Delete, SHIFT)
    driver.wait_until(lambda: len(driver.editor_page.timeline_view.rows_item.rows) == 1)
    driver.press_key(Key.Key_A)
    driver.drag(driver.locate_pixel(box[:2]), driver.locate_pixel(box[2:]))
    assert get_names() == ["P2", "<b>Parent", "P3"]
    for _ in range(6):
        driver.press_key(Key.Key_Z, CONTROL)
    driver.wait_until(lambda: set(driver.video.timeline.rows_by_pair) == {(1, 2), (1, 3), (2, 3)})


def test_manual_head_box_is_analyzed_and_undoable(driver):
    driver.seek_to_frame(30)
    driver.press_key(Key.Key_A)
    driver.drag(driver.locate_pixel((345, 10)), driver.locate_pixel((400, 65)))
    assert driver.load_annotations(AddedHead)[0].box == pytest.approx([345, 10, 400, 65], abs=1)
    driver.wait_until(lambda: driver.viewer.scene and len(driver.heads) == 4)
    driver.wait_for_analysis()
    driver.wait_until(lambda: len(driver.video.timeline.rows_by_pair) == 6)
    driver.press_key(Key.Key_Z, CONTROL)
    driver.wait_until(lambda: driver.viewer.scene and len(driver.heads) == 3)
    driver.wait_for_analysis()
    driver.wait_until(
        lambda: (
            [len(row.samples) for row in driver.video.timeline.rows_by_pair.values()] == [120] * 3
        )
    )


def test_pose_editor_applies_drags_and_shortcuts(driver):
    viewer, panel = driver.viewer, driver.editor_page.pose_panel

    def get_nose_pixel():
        return viewer.scene.camera.project(
            viewer.get_pose(viewer.selected_head).get_handle_positions()
        )[HANDLE_NAMES.index("nose")]

    driver.click(*driver.locate_head(1))
    driver.press_key(Key.Key_F)
    predicted_head, target_pixel = viewer.selected_head, get_nose_pixel() + (8, -3)
    driver.drag(driver.locate_pixel(get_nose_pixel()), driver.locate_pixel(target_pixel))
    assert get_nose_pixel() == pytest.approx(target_pixel, abs=0.7)
    assert viewer.selected_head.head[0] > predicted_head.head[0] + 0.1
    assert (
        len(driver.session.history.undo_stack) == len(driver.load_annotations(PoseCorrection)) == 1
    )

    driver.press_key(Key.Key_Z)
    assert (viewer.selected_head, driver.load_annotations(PoseCorrection)) == (predicted_head, [])
    brow = (
        np.array([predicted_head.box[0] + predicted_head.box[2], 2 * predicted_head.box[1] + 16])
        / 2
    )
    driver.drag(driver.locate_pixel(brow), driver.locate_pixel(brow + (0, 10)))
    assert viewer.selected_head.head[1] > predicted_head.head[1] + 0.15  # pitched downward
    driver.press_key(Key.Key_B)
    assert viewer.selected_head.head[2] > 0 > predicted_head.head[2]

    driver.seek_to_frame(100)
    driver.press_key(Key.Key_Z)
    panel.depth_spin_box.setValue(4)
    assert viewer.selected_head.eye[2] == pytest.approx(4)

    def compute_gaze_error():
        line = np.subtract(viewer.partner_head.eye, viewer.selected_head.eye)
        return np.degrees(
            compute_angle(line / np.linalg.norm(line), np.array(viewer.selected_head.gaze))
        )

    before = compute_gaze_error()
    driver.press_key(Key.Key_D)
    assert compute_gaze_error() < before - 10
    assert f"{compute_gaze_error():.0f}° from the model's gaze" in panel.implied_gaze_label.text()
    assert [
        (correction.frame, correction.origin)
        for correction in driver.load_annotations(PoseCorrection)
    ] == [
        (0, "manual"),
        (100, "model-assisted"),
    ]

    depth = viewer.selected_head.eye[2]
    panel.head_size_spin_box.setValue(80)
    assert viewer.selected_head.eye[2] == pytest.approx(0.8 * depth)
    panel.fov_spin_box.setValue(30)
    assert [
        correction.field_of_view for correction in driver.load_annotations(FieldOfViewCorrection)
    ] == [30]


def test_top_view_drag_moves_head_along_camera_ray(driver):
    if not (scene_view := driver.editor_page.scene_pane.scene_canvas):
        pytest.skip("needs OpenGL")
    for key in (Key.Key_F, Key.Key_T):
        driver.press_key(key)
    driver.qtbot.wait(300)  # the camera moves to the top view
    before = driver.heads[2]
    drag_start, drag_end = (
        (
            scene_view.canvas.native,
            QPoint(
                *scene_view.map_to_screen(pose.transform_points(SKULL_CENTER)[None])[0].astype(int)
            ),
        )
        for pose in (
            driver.viewer.get_pose(before).move_to_depth(before.eye[2] * k) for k in (1, 1.2)
        )
    )
    driver.drag(drag_start, drag_end)
    assert np.divide(driver.heads[2].eye, before.eye) == pytest.approx(1.2, abs=0.03)
    assert len(driver.load_annotations(PoseCorrection)) == 1
