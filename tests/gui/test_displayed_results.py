"""Displayed and exported results match the verdicts, and edits apply to the intended head."""

import numpy as np
import pytest
from PIL import Image
from PySide6.QtWidgets import QApplication, QFileDialog

from eyeline.errors import EyelineError
from eyeline.jobs.exporting import ExportJob
from eyeline.review.source_intervals import IntervalBasis, SourceIntervals
from eyeline.review.summary import summarize_source
from eyeline.structures.annotations import PoseCorrection
from eyeline_app.rendering.export import render_export
from eyeline_app.rendering.overlay import OverlayRenderer
from eyeline_app.state.timeline_model import TimelineSnapshot
from support.annotations import annotate_spans, load_timeline
from support.cli import read_csv_rows
from support.window_driver import CONTROL, Key


def annotate_proposal(project, answer, index=0):
    proposal = load_timeline(project).list_reviewable_intervals()[index]
    annotate_spans(project, proposal.pair_key, (proposal.first_frame, proposal.last_frame, answer))
    return proposal


def press_key(qtbot, driver, key):
    qtbot.keyClick(QApplication.focusWidget() or driver.window, key)


def type_value(qtbot, driver, field, text):
    driver.click(field.lineEdit())
    field.setFocus()
    field.selectAll()
    qtbot.keyClicks(field, text)


@pytest.fixture
def badge_texts(monkeypatch):
    texts, draw_badge = [], OverlayRenderer.draw_badge

    def record_badge(overlay, center, text, *colors):
        texts.append(text)
        draw_badge(overlay, center, text, *colors)

    monkeypatch.setattr(OverlayRenderer, "draw_badge", record_badge)
    return texts


def test_typed_depth_applies_only_to_the_head_selected_while_typing(
    open_window, predictions, qtbot
):
    driver = open_window(predictions.project.path)
    driver.wait_until(lambda: driver.video)
    driver.press_key(Key.Key_Q)
    driver.wait_for_item()
    driver.press_key(Key.Key_F)
    field, track = driver.editor_page.pose_panel.depth_spin_box, driver.viewer.selected_head.track
    type_value(qtbot, driver, field, "3")
    press_key(qtbot, driver, Key.Key_Return)
    assert driver.viewer.scene.get_head(track).eye[2] == pytest.approx(3)
    press_key(qtbot, driver, Key.Key_Tab)
    other_head = driver.viewer.selected_head
    assert other_head.track != track

    type_value(qtbot, driver, field, "7")
    press_key(qtbot, driver, Key.Key_Escape)
    assert driver.viewer.is_editing_pose and driver.viewer.selected_head == other_head
    type_value(qtbot, driver, field, "7")
    driver.viewer.select_head(track)  # a change of selection that no input event precedes
    press_key(qtbot, driver, Key.Key_Return)
    assert len(driver.load_annotations(PoseCorrection)) == 1 and driver.viewer.selected_head.eye[
        2
    ] == pytest.approx(3)

    type_value(qtbot, driver, field, "4")
    press_key(qtbot, driver, Key.Key_Tab)
    assert driver.viewer.selected_head.track == track and driver.viewer.selected_head.eye[
        2
    ] == pytest.approx(4)
    type_value(qtbot, driver, field, "5")
    driver.click(driver.editor_page.pair_preview)  # this widget does not accept focus
    assert driver.viewer.scene.get_head(track).eye[2] == pytest.approx(5)


def test_laeo_fraction_requires_verdicts_outside_proposals(predictions):
    project = predictions.project
    proposal = annotate_proposal(project, "yes")

    def get_laeo_fraction():
        (summary,) = summarize_source(SourceIntervals(project, 1, IntervalBasis.REVIEWER))
        return summary.laeo_share

    assert get_laeo_fraction() is None
    annotate_spans(project, proposal.pair_key, (299, 299, "no"))
    assert get_laeo_fraction() is None
    first, last = proposal.first_frame, proposal.last_frame
    annotate_spans(project, proposal.pair_key, (0, first - 1, "no"), (last + 1, 299, "no"))
    assert get_laeo_fraction() == pytest.approx((last - first + 1) / 300, abs=1e-4)


def test_overlay_and_export_reflect_rejected_proposal(
    open_window, predictions, badge_texts, monkeypatch, tmp_path
):
    project = predictions.project
    proposal = annotate_proposal(project, "no")
    frame_index = (proposal.first_frame + proposal.last_frame) // 2
    render_export(ExportJob("snapshot", tmp_path / "frame.png", time_s=frame_index / 25), project)
    assert [text for text in badge_texts if "LAEO" in text] == ["✕ Not LAEO"]
    driver = open_window(project.path)
    driver.wait_until(lambda: driver.video)
    driver.seek_to_frame(frame_index)
    badge_texts.clear()
    driver.editor_page.frame_view.grab()
    assert [text for text in badge_texts if "LAEO" in text] == ["✕ Not LAEO"]

    path = tmp_path / "intervals.csv"
    monkeypatch.setattr(
        QFileDialog, "getSaveFileName", lambda *args: (str(path), args[3].split(";;")[0])
    )
    driver.press_key(Key.Key_E, CONTROL)
    driver.wait_until(path.exists)
    assert [row["verdict"] for row in read_csv_rows(path)] == ["no"]


def test_export_suffix_selects_file_format(predictions, qapp, tmp_path):
    project = predictions.project
    for name, signature in {"a.pdf": b"%PDF", "a.SVG": b"<?xml", "a.png": b"\x89PNG"}.items():
        render_export(ExportJob("plot", tmp_path / name), project)
        assert (tmp_path / name).read_bytes().startswith(signature)
    assert np.ptp(Image.open(tmp_path / "a.png").convert("L")) == 255
    render_export(ExportJob("snapshot", tmp_path / "b.pdf"), project)
    assert (tmp_path / "b.pdf").read_bytes().startswith(b"%PDF")
    for export_format, name in (("plot", "c.gif"), ("snapshot", "c.svg"), ("video", "c.avi")):
        with pytest.raises(EyelineError, match="suffix"):
            render_export(ExportJob(export_format, tmp_path / name), project)
    for export_format, name in (("csv", "c.xlsx"), ("elan", "c.csv"), ("labels", "c.json")):
        with pytest.raises(EyelineError, match="suffix"):
            ExportJob(export_format, tmp_path / name).run(project)
    assert not list(tmp_path.glob("c.*"))


def test_failed_timeline_reload_is_reported_and_retried(open_window, predictions, monkeypatch):
    driver = open_window(predictions.project.path)
    driver.wait_until(lambda: driver.video)
    timeline_model = driver.video.timeline_model
    previous_timeline = timeline_model.wait_for_timeline()

    def raise_read_error(*_):
        raise EyelineError("study.eyeline", "disk I/O error")

    with monkeypatch.context() as patch:
        patch.setattr(TimelineSnapshot, "load", raise_read_error)
        timeline_model.reload()
        driver.wait_until(
            lambda: "study.eyeline: disk I/O error" in driver.window.error_banner.messages
        )
    assert timeline_model.wait_for_timeline() is not previous_timeline
