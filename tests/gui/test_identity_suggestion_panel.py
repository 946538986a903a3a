import threading

import pytest

from eyeline.analysis import reidentification
from eyeline.annotation.identity_suggestions import AppearanceSampler
from eyeline.storage.predictions import PredictionStore
from eyeline.storage.project import Project
from eyeline.structures.annotations import Person
from support.tracks import remap_track_ids
from support.window_driver import CONTROL, Key


@pytest.fixture
def project_path(tmp_path, analyzer, demo_source, demo_scenes):
    """The demo's three people, as tracks 1 to 3 and, from frame 150, as tracks 11 to 13."""
    with Project.open(tmp_path / "study.eyeline", "create", lock=False) as project:
        predictions = PredictionStore(project, project.sources.add_source(demo_source.path).id)
        predictions.reset_analysis(analyzer.method, demo_source)
        scenes = remap_track_ids(demo_scenes, lambda track, frame: track + 10 * (frame >= 150))
        predictions.add_scenes(list(scenes))
    return tmp_path / "study.eyeline"


def open_suggestion_panel(driver):
    driver.wait_until(lambda: driver.video)
    driver.seek_to_frame(0)
    assert not driver.video.identity_suggester.is_busy  # nothing is decoded for a hidden tab
    people_panel = driver.editor_page.people_panel
    people_panel.parent().parent().setCurrentWidget(people_panel)
    wait_for_suggestions(driver)
    return people_panel.suggestion_panel


def wait_for_suggestions(driver):
    driver.video.timeline_model.wait_for_timeline()
    driver.wait_until(lambda: not driver.video.identity_suggester.is_busy)


def test_suggestions_are_confirmed_undone_and_dismissed(open_window, project_path, monkeypatch):
    threads, sample_segments = set(), AppearanceSampler.sample_segments
    monkeypatch.setattr(
        AppearanceSampler,
        "sample_segments",
        lambda *args: threads.add(threading.current_thread()) or sample_segments(*args),
    )
    driver = open_window(project_path)
    panel = open_suggestion_panel(driver)
    first_suggestion = panel.suggestion
    assert "1 of 3" in panel.question_label.text()
    assert threads and threading.main_thread() not in threads
    for button, head in zip(panel.thumbnail_buttons, first_suggestion.heads, strict=True):
        assert not button.icon().isNull()
        driver.click(button)
        driver.wait_for_frame(head.frame_index)
        assert driver.viewer.selected_head.box == pytest.approx(head.box)

    driver.click(panel.confirm_button)
    assert panel.suggestion not in (None, first_suggestion)
    (person,) = driver.load_annotations(Person)
    wait_for_suggestions(driver)
    assert len(driver.video.timeline.identities.get_observations(person.person_id)) == 300
    driver.press_key(Key.Key_Z, CONTROL)
    wait_for_suggestions(driver)
    assert not driver.load_annotations(Person) and "1 of 3" in panel.question_label.text()

    dismissed = panel.suggestion
    driver.click(panel.dismiss_button)
    assert panel.suggestion not in (None, dismissed) and not driver.load_annotations(Person)
    driver.session.reopen_project()
    driver.wait_until(lambda: driver.video and panel.suggestion)
    assert "1 of 2" in panel.question_label.text()
    for _ in range(2):
        assert panel.suggestion != dismissed
        driver.click(panel.confirm_button)
    wait_for_suggestions(driver)
    assert len(driver.load_annotations(Person)) == 2 and not panel.confirm_button.isVisible()
    assert (
        panel.status_label.text() == "No likely matches."
        and not panel.weak_matches_button.isVisible()
    )


def test_weak_matches_are_shown_only_on_request(open_window, project_path, monkeypatch):
    monkeypatch.setattr(reidentification, "MATCH_THRESHOLD", float("inf"))
    driver = open_window(project_path)
    panel = open_suggestion_panel(driver)
    assert panel.suggestion is None and panel.weak_matches_button.isVisible()
    driver.click(panel.weak_matches_button)
    assert panel.question_label.text().startswith("Weak match") and panel.confirm_button.isVisible()
