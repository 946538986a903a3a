import sys
import threading

import pytest
from PIL import Image
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QFileDialog, QInputDialog, QLabel

from eyeline.review.sharing import create_reviewer_copy
from eyeline.storage import backups
from eyeline.storage.project import Project
from eyeline.structures.annotations import Adjudication, Verdict
from eyeline_app.dialogs.import_dialog import ImportOptionsDialog
from eyeline_app.dialogs.progress_dialog import ProgressDialog
from eyeline_app.dialogs.report_dialogs import AgreementDialog, SummaryDialog
from eyeline_app.dialogs.share_dialog import ShareDialog
from eyeline_app.utils import exception_hook
from support.annotations import annotate_spans, list_annotated_spans
from support.window_driver import Key


@pytest.fixture
def annotated_project(predictions):
    annotate_spans(predictions.project, (1, 3), (0, 39, "no"), (40, 89, "yes"), (90, 199, "no"))
    return predictions.project


@pytest.fixture
def select_in_file_dialogs(monkeypatch):
    """A function that makes every file dialog return the given path."""

    def set_dialog_result(path):
        monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_, **__: (str(path), ""))
        monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_: ([str(path)], ""))
        return path

    return set_dialog_result


def open_dialog(driver, action, dialog_class):
    if action:
        driver.window.actions_by_name[action].trigger()
    driver.wait_until(lambda: driver.window.findChild(dialog_class))
    return driver.window.findChild(dialog_class)


def wait_for_progress_dialog(driver):
    progress_dialog = open_dialog(driver, None, ProgressDialog)
    driver.wait_until(lambda: progress_dialog.task is None)
    summary = progress_dialog.status_label.text()
    progress_dialog.reject()
    driver.wait_until(lambda: driver.video and not driver.window.findChild(ProgressDialog))
    return summary


def test_share_merge_and_adjudicate_workflow_produces_consensus(
    open_window, annotated_project, select_in_file_dialogs, tmp_path
):
    driver = open_window(annotated_project.path)
    driver.wait_until(lambda: driver.video and driver.session.progress.sources)
    share_dialog, copy_path = (
        open_dialog(driver, "share", ShareDialog),
        select_in_file_dialogs(tmp_path / "bo.eyeline"),
    )
    share_dialog.reviewer_edit.setText("Bo")
    driver.click(share_dialog.save_button)
    driver.wait_until(copy_path.exists)
    with Project.open(copy_path, "write", lock=False) as reviewer_project:
        annotate_spans(reviewer_project, (1, 3), (40, 89, "yes"), (150, 169, "yes"))
    driver.window.actions_by_name["merge_copy"].trigger()
    assert "2 verdict(s) by Bo" in wait_for_progress_dialog(driver)
    agreement_dialog = open_dialog(driver, "agreement", AgreementDialog)
    driver.wait_until(lambda: agreement_dialog.table_model.records)
    assert agreement_dialog.table_model.records[0].count == 70
    driver.click(agreement_dialog.review_button)
    driver.wait_for_item()
    assert "Bo: LAEO" in driver.editor_page.review_panel.detail_label.text()
    driver.window.activateWindow()
    driver.wait_until(driver.window.isActiveWindow)
    driver.press_key(Key.Key_1)
    assert [adjudication.span for adjudication in driver.load_annotations(Adjudication)] == [
        (150, 169)
    ]
    assert len(driver.load_annotations(Verdict)) == 3

    summary_dialog = open_dialog(driver, "summary", SummaryDialog)
    driver.wait_until(lambda: summary_dialog.table_model.records)
    assert (
        summary_dialog.table_model.records[0].basis,
        summary_dialog.table_model.records[0].episodes,
    ) == (
        "consensus",
        2,
    )


def test_blind_copy_hides_predictions(open_window, annotated_project, tmp_path):
    create_reviewer_copy(annotated_project, tmp_path / "bo", "Bo", [1], True)
    driver = open_window(tmp_path / "bo.eyeline")
    driver.wait_until(lambda: driver.video)
    driver.seek_to_frame(62)
    assert not driver.video.timeline.list_reviewable_intervals() and not driver.viewer.scene.pairs
    assert {head.looks_at for head in driver.heads} == {
        None
    } and not driver.editor_page.scene_pane.isVisible()
    before = driver.editor_page.frame_view.grab().toImage()
    with Project.open(tmp_path / "bo.eyeline", "write", lock=False) as copy:
        copy.query("UPDATE heads SET gaze_x = -gaze_x, target_x = 9, gaze_sigma_deg = 40")
    driver.seek_to_frame(63), driver.seek_to_frame(62)
    assert driver.editor_page.frame_view.grab().toImage() == before
    driver.click(*driver.locate_timeline_point(2.5, 0))
    assert not any(
        "Model" in label.text() for label in driver.editor_page.review_panel.findChildren(QLabel)
    )
    driver.press_key(Key.Key_2)
    assert [verdict.reviewer for verdict in driver.load_annotations(Verdict)] == ["Bo"]
    driver.window.actions_by_name["blind"].trigger()
    assert (
        driver.window.actions_by_name["blind"].isChecked()
        and not driver.window.actions_by_name["summary"].isEnabled()
    )


def test_elan_reimport_is_reverted_by_backup_restore(
    open_window, annotated_project, select_in_file_dialogs, tmp_path
):
    driver = open_window(annotated_project.path)
    driver.wait_until(lambda: driver.video)
    driver.seek_to_frame(62)
    snapshot_path = select_in_file_dialogs(tmp_path / "view.png")
    driver.window.actions_by_name["snapshot"].trigger()
    assert Image.open(snapshot_path).size == driver.editor_page.frame_view.size().toTuple()
    eaf = select_in_file_dialogs(tmp_path / "out.eaf")
    driver.window.actions_by_name["export elan"].trigger()
    driver.wait_until(eaf.exists)
    eaf.write_text(eaf.read_text("utf-8").replace(">yes<", ">unsure<"), "utf-8")
    options_dialog = open_dialog(driver, "import elan", ImportOptionsDialog)
    options_dialog.overwrite_check_box.setChecked(True)
    driver.click(options_dialog.import_button)
    assert "of which 1 are new" in wait_for_progress_dialog(driver)
    assert list_annotated_spans(driver.session.project)["1", "3"][1] == (40, 89, "unsure")

    backups.list_backups(annotated_project.path)[-1].rename(
        tmp_path / "study-backups/2020-01-01 00.00.00.backup"
    )
    restore_dialog = open_dialog(driver, "restore", QInputDialog)
    restore_dialog.setTextValue(restore_dialog.comboBoxItems()[-1])
    restore_dialog.accept()
    driver.wait_until(lambda: "restored" in driver.window.windowTitle() and driver.video)
    assert list_annotated_spans(driver.session.project)["1", "3"][1] == (40, 89, "yes")


def test_error_banner_reports_lock_conflict_replacement_and_exception(
    open_window, annotated_project, tmp_path, monkeypatch
):
    annotated_project.copy_to(previous_copy := tmp_path / "older")
    driver = open_window(annotated_project.path)
    driver.wait_until(lambda: driver.video)
    second_driver = open_window(annotated_project.path)
    second_driver.wait_until(lambda: second_driver.window.error_banner.messages)
    assert (
        "another window" in second_driver.window.error_banner.messages[0]
        and not second_driver.session.project
    )

    driver.window.actions_by_name["split_screen"].trigger()
    driver.wait_until(lambda: not driver.video.timeline.has_scores)
    previous_copy.replace(annotated_project.path)
    driver.window.actions_by_name["split_screen"].trigger()
    driver.wait_until(lambda: len(driver.window.error_banner.messages) > 1 and driver.video)
    assert (
        "replaced or moved" in driver.window.error_banner.messages[0]
        and driver.video.timeline.has_scores
    )
    with Project.open(
        backups.list_backups(annotated_project.path)[0], "write", lock=False
    ) as backup:
        assert backup.query_scalar("SELECT count(*) FROM split_screens") == 1

    monkeypatch.setattr(exception_hook, "get_log_path", lambda: tmp_path / "logs/errors.log")
    for module in (sys, threading):
        monkeypatch.setattr(module, "excepthook", module.excepthook)
    exception_hook.install_exception_hooks(driver.session.notifier.show_error)
    QTimer.singleShot(0, lambda: 1 / 0)
    threading.Thread(target=[].pop).start()
    driver.wait_until(
        lambda: sum("Something went wrong" in m for m in driver.window.error_banner.messages) == 2
    )
    assert (
        "ZeroDivisionError" in exception_hook.get_log_path().read_text()
        and driver.window.isVisible()
    )
