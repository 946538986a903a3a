import shutil

import pytest

from eyeline.models.specs import ModelTask
from eyeline.storage.project_models import adopt_model
from eyeline_app.controllers.training_controller import TrainingPhase
from support import checkpoints, synthetic_datasets
from support.verdicts import add_scripted_verdicts


@pytest.fixture
def dataset_directory(tmp_path, demo_images, demo_scenes):
    return synthetic_datasets.write_gaze_target_dataset(
        tmp_path / "dataset", demo_images, demo_scenes
    )


def test_training_dialog_trains_and_adopts_gaze_target_model(
    open_window, dataset_directory, predictions, tmp_path
):
    add_scripted_verdicts(predictions)
    adopt_model(predictions.project, checkpoints.write_vatnet_checkpoint(tmp_path / "start.pt"))
    driver = open_window(predictions.project.path)
    driver.wait_until(lambda: driver.video)
    driver.window.show_training()
    dialog, initial_path = (
        driver.window.training_dialog,
        driver.session.model_selection.model_paths.attention,
    )
    dialog.task_combo.setCurrentIndex(1)
    dialog.task_combo.activated.emit(1)
    dialog.dataset_edit.setText(str(shutil.move(dataset_directory, tmp_path / "moved")))
    dialog.steps_spin_box.setValue(2)
    driver.wait_until(dialog.start_button.isEnabled)
    driver.click(dialog.start_button)
    driver.wait_until(lambda: driver.session.training.phase == TrainingPhase.FINISHED)
    driver.click(dialog.activate_button)
    driver.wait_until(lambda: dialog.activate_button.text() == "Adopted")
    assert (
        driver.session.model_selection.model_paths.attention != initial_path
        and driver.session.model_selection.get_name(ModelTask.GAZE) == "embedded"
    )
