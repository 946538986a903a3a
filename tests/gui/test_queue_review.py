from PySide6.QtCore import QEvent
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QApplication, QFileDialog

from eyeline.structures.annotations import HeadAssignment, PoseCorrection, Verdict
from eyeline.structures.review_reasons import ReviewReason
from eyeline.utils.progress import WarningCollector
from eyeline_app.dialogs.ava_import_dialog import AvaImportDialog
from support.exchange import import_ava
from support.window_driver import CONTROL, SHIFT, Key, Modifier


def refresh_queue_order(driver):
    driver.wait_until(
        lambda: driver.editor_page.source_list.remaining_label.text() == "All analysed"
    )
    driver.press_key(Key.Key_F5)
    return driver.wait_for_item()


def open_ava_project(open_window, ava_directory):
    import_ava(
        ava_directory / "p.eyeline",
        [ava_directory / "labels.csv"],
        [ava_directory / "boxes.csv"],
        ava_directory / "videos",
        reporter=WarningCollector(),
    )
    driver = open_window(ava_directory / "p.eyeline")
    refresh_queue_order(driver)
    return driver


def select_filter_option(driver, name, text):
    combo_box = driver.editor_page.queue_panel.filter_combos[name]
    combo_box.setCurrentIndex(combo_box.findText(text))
    combo_box.activated.emit(combo_box.currentIndex())
    driver.wait_until(lambda: not driver.queue_controller.loading)


def test_ava_import_review_and_export_workflow_preserves_verdicts(
    open_window, ava_directory, monkeypatch
):
    driver = open_window()
    driver.press_key(Key.Key_I, CONTROL)
    dialog = driver.window.findChild(AvaImportDialog)
    for field, name in (("labels", "labels.csv"), ("boxes", "boxes.csv"), ("videos", "videos")):
        driver.qtbot.keyClicks(dialog.fields[field], str(ava_directory / name))
    driver.click(dialog.import_button)
    driver.wait_until(lambda: driver.queue_controller)
    driver.qtbot.keyClick(dialog, Key.Key_Return)
    driver.window.activateWindow()
    driver.wait_until(driver.window.isActiveWindow)

    first_item = refresh_queue_order(driver)
    assert (first_item.item.id, [driver.viewer.get_name(head.track) for head in driver.heads]) == (
        1,
        ["7", "8", "9"],
    )
    assert (
        "Model and label disagree, one person in two pairs"
        in driver.editor_page.review_panel.reasons_label.text()
    )
    assert "1 labels lack" in driver.editor_page.queue_panel.notes_label.text()
    order, step = (
        driver.queue_controller.queue.item_ids.tolist(),
        driver.editor_page.pair_preview.clip_index,
    )
    driver.wait_until(lambda: driver.editor_page.pair_preview.clip_index != step)

    driver.window.actions_by_name["no"].trigger()
    driver.window.actions_by_name["yes"].trigger()  # before the next item has been painted
    assert driver.wait_for_item().item.id == 4
    repeat_event = QKeyEvent(
        QEvent.Type.KeyPress, Key.Key_3, Modifier.NoModifier, "3", autorep=True
    )
    QApplication.sendEvent(driver.window, repeat_event)
    assert [(v.label_id, v.answer) for v in driver.load_annotations(Verdict)] == [(1, "no")]
    driver.press_key(Key.Key_3)
    driver.wait_for_item()
    driver.press_key(Key.Key_Z, CONTROL)
    assert driver.wait_for_item().item.id == 4
    driver.press_key(Key.Key_1)
    third_item_id = driver.wait_for_item().item.id
    driver.window.close()

    driver = open_window(ava_directory / "labels.eyeline")
    assert driver.wait_for_item().item.id == third_item_id
    assert (
        driver.queue_controller.queue.item_ids.tolist(),
        driver.editor_page.queue_panel.progress_label.text(),
    ) == (
        order,
        "2 of 9 judged",
    )
    monkeypatch.setattr(
        QFileDialog, "getSaveFileName", lambda *_: (str(ava_directory / "out.csv"), "")
    )
    driver.press_key(Key.Key_E, CONTROL | SHIFT)
    driver.wait_until((ava_directory / "out.csv").exists)
    expected = (
        (ava_directory / "labels.csv")
        .read_bytes()
        .replace(b"2,7,8,1", b"2,7,8,0")
        .replace(b"6,7,8,0", b"6,7,8,1")
    )
    assert (ava_directory / "out.csv").read_bytes() == expected
    select_filter_option(driver, "state", "Label changed")
    assert sorted(driver.queue_controller.queue.item_ids) == [1, 4]
    driver.wait_for_item()
    assert "Imported label: LAEO" in driver.editor_page.review_panel.detail_label.text()


def test_click_assigns_or_clears_person_head(open_window, ava_directory):
    driver = open_ava_project(open_window, ava_directory)

    def assign_head(person_id, head):
        driver.wait_for_item()
        driver.editor_page.pair_preview.repaint()
        (thumbnail_rect,) = (
            t
            for t, option_person_id, option in driver.editor_page.pair_preview.candidates
            if (option_person_id, option) == (person_id, head)
        )
        driver.click(driver.editor_page.pair_preview, thumbnail_rect.center().toPoint())

    driver.press_key(Key.Key_1)
    driver.press_key(Key.Key_Comma)
    driver.wait_for_item()
    assign_head(8, driver.heads[2])
    assert driver.queue_controller.current_item.pair.heads[1] == driver.heads[2]
    assert (
        ReviewReason.UNMATCHED_VERDICT in driver.queue_controller.current_item.reasons,
        driver.queue_controller.current_item.pair.is_trainable,
    ) == (True, False)
    assign_head(8, None)
    assert ReviewReason.NO_HEAD in driver.queue_controller.current_item.reasons
    assert [assignment.box for assignment in driver.load_annotations(HeadAssignment)] == [[]]
    for _ in range(2):
        driver.press_key(Key.Key_Z, CONTROL)
    assert driver.wait_for_item().pair.is_trainable

    for key in (Key.Key_F, Key.Key_U):
        driver.press_key(key)
    assert [correction.state for correction in driver.load_annotations(PoseCorrection)] == [
        "unusable"
    ]
    assert not driver.queue_controller.current_item.pair.is_trainable


def test_grid_accepts_page_with_toggled_item(open_window, ava_directory):
    driver = open_ava_project(open_window, ava_directory)
    select_filter_option(driver, "order", "Random, for an audit")
    driver.press_key(Key.Key_G)
    driver.press_key(Key.Key_Return)
    assert not driver.load_annotations(Verdict)  # nothing had been painted
    driver.wait_until(lambda: len(driver.queue_controller.painted_positions) == 9)
    driver.click(
        driver.editor_page.pair_grid,
        driver.editor_page.pair_grid.get_cell_rect(
            driver.queue_controller.queue.item_ids.tolist().index(4)
        )
        .center()
        .toPoint(),
    )
    driver.press_key(Key.Key_Return)
    verdicts = {verdict.label_id: verdict for verdict in driver.load_annotations(Verdict)}
    answers = " ".join(verdicts[label].answer for label in range(1, 10))
    assert answers == "yes yes no yes no no no unsure yes"
    assert {verdict.origin for verdict in verdicts.values()} == {"audit"}
    driver.press_key(Key.Key_Z, CONTROL)
    assert not driver.load_annotations(Verdict)


def test_queue_filters_items_and_opens_source_video(open_window, ava_directory):
    driver = open_ava_project(open_window, ava_directory)
    select_filter_option(driver, "reason", "Model and label disagree")
    assert driver.queue_controller.queue.item_ids.tolist() == [1, 4]
    driver.wait_for_item()
    driver.press_key(Key.Key_Q)
    driver.wait_until(lambda: driver.video)
    driver.wait_for_frame(50)
    driver.press_key(Key.Key_Q)
    driver.wait_for_item()
    for name, text in (("reason", "Any reason"), ("state", "All"), ("video", "elsewhere")):
        select_filter_option(driver, name, text)
    driver.wait_until(lambda: "missing" in driver.viewer.message)
    assert driver.queue_controller.queue.item_ids.tolist() == [10]


def test_queue_lists_proposed_intervals(open_window, conversation_video):
    driver = open_window(conversation_video)
    driver.wait_for_analysis()
    driver.press_key(Key.Key_Q)
    for key in (Key.Key_1, Key.Key_2):
        driver.wait_for_item()
        driver.press_key(key)
    driver.press_key(Key.Key_Q)
    driver.wait_until(lambda: driver.video)
    assert sorted(
        interval.verdict.answer for interval in driver.video.timeline.list_reviewable_intervals()
    ) == [
        "no",
        "yes",
    ]
