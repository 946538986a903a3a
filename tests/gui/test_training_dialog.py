import multiprocessing

from eyeline.models.registry import read_model_metadata
from eyeline.storage.predictions import PredictionStore
from eyeline.structures.annotations import Verdict
from eyeline_app.controllers.training_controller import TrainingPhase
from support.window_driver import CONTROL, Key


def open_training_dialog(driver):
    driver.press_key(Key.Key_T, CONTROL)
    dialog = driver.window.training_dialog
    driver.wait_until(
        lambda: "pair" in dialog.plan_label.text() and "Counting" not in dialog.plan_label.text()
    )
    return dialog


def open_project_with_verdict(open_window, video_path):
    driver = open_window(video_path)
    driver.wait_for_analysis()
    driver.seek_to_start()
    for key in (Key.Key_Period, Key.Key_1):
        driver.press_key(key)
    return driver


def get_analysis_model(driver):
    driver.wait_for_analysis()
    return PredictionStore(driver.session.project, driver.session.source_id).get_method().model


def test_trained_model_can_be_adopted_and_reverted(open_window, conversation_video):
    driver = open_project_with_verdict(open_window, conversation_video)
    embedded, training, dialog = (
        get_analysis_model(driver),
        driver.session.training,
        open_training_dialog(driver),
    )
    assert "by verdict" in dialog.plan_label.text() and "unvalidated" in dialog.plan_label.text()
    dialog.steps_spin_box.setValue(5000)
    driver.click(dialog.start_button)
    driver.wait_until(lambda: len(training.losses) > 2 and "left" in dialog.status_label.text())
    driver.wait_until(lambda: {"symmetry", "pseudo", "2D", "3D"} <= dialog.loss_plots.curves.keys())

    driver.window.activateWindow()
    driver.wait_until(driver.window.isActiveWindow)
    driver.press_key(Key.Key_Comma)
    driver.press_key(Key.Key_2)  # the run trains on a snapshot, so edits stay possible
    verdicts = driver.load_annotations(Verdict)
    assert verdicts[-1].answer == "no"

    driver.click(dialog.stop_button)
    driver.wait_until(lambda: training.phase == TrainingPhase.FINISHED)
    assert f"{len(training.losses)} of 5,000 steps" in training.report.notes[0]
    assert get_analysis_model(driver) == embedded

    driver.click(dialog.activate_button)
    driver.wait_until(lambda: dialog.activate_button.text() == "Adopted")
    assert get_analysis_model(driver) != embedded
    assert read_model_metadata(driver.session.model_selection.gaze_model_path).trained_on
    assert all(map(driver.video.timeline_model.wait_for_timeline().find_verdict_interval, verdicts))
    assert driver.load_annotations(Verdict) == verdicts

    adopted_path = driver.session.model_selection.gaze_model_path
    driver.window.close()
    driver = open_window(conversation_video)
    driver.wait_until(lambda: driver.video)
    assert driver.session.model_selection.gaze_model_path == adopted_path
    driver.click(open_training_dialog(driver).revert_button)
    driver.wait_until(lambda: driver.session.model_selection.gaze_model_path != adopted_path)
    assert get_analysis_model(driver) == embedded


def test_training_run_resumes_after_close_or_crash_and_cancels(open_window, conversation_video):
    driver = open_project_with_verdict(open_window, conversation_video)
    dialog = open_training_dialog(driver)
    dialog.steps_spin_box.setValue(5000)
    driver.click(dialog.start_button)
    driver.wait_until(lambda: driver.session.training.losses)
    driver.window.close()
    assert not multiprocessing.active_children()

    driver = open_window(conversation_video)
    driver.wait_for_analysis()
    training = driver.session.training
    dialog = open_training_dialog(driver)
    existing_processes = multiprocessing.active_children()
    assert "interrupted" in driver.window.status_indicators.training_button.text()
    driver.wait_until(lambda: training.losses)
    last_step = max(training.losses)
    driver.click(dialog.resume_button)
    driver.wait_until(lambda: max(training.losses) > last_step)
    (training_process,) = set(multiprocessing.active_children()) - set(existing_processes)
    training_process.kill()
    driver.wait_until(lambda: "ended unexpectedly" in dialog.messages_label.text())
    directory = training.run.directory
    driver.click(dialog.resume_button)
    driver.click(dialog.cancel_button)
    assert (training.phase, directory.exists(), len(driver.load_annotations(Verdict))) == (
        TrainingPhase.IDLE,
        False,
        1,
    )


def test_start_button_is_disabled_without_laeo_pairs(open_window, conversation_video):
    driver = open_window(conversation_video)
    driver.wait_until(lambda: driver.video)
    dialog = open_training_dialog(driver)
    assert "No LAEO pair" in dialog.plan_label.text() and not dialog.start_button.isEnabled()
