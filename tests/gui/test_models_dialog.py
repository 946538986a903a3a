import os
import signal

from eyeline.models import registry
from support import checkpoints
from support.window_driver import Key


def test_models_dialog_switches_models_without_blocking_playback(open_window, conversation_video):
    directory = registry.get_models_directory()
    directory.mkdir(parents=True)
    checkpoints.write_vatnet_checkpoint(directory / "vat.pt", video=True)
    checkpoints.write_body_model(directory / "smpl.pkl")
    driver = open_window(conversation_video)
    driver.wait_until(lambda: driver.video)
    driver.window.actions_by_name["models"].trigger()
    dialog = driver.window.models_dialog
    for name in ("smpl.pkl", "vat.pt"):
        driver.wait_until(lambda: dialog.model_list.topLevelItemCount() == 7)

        def find_item(name=name):
            rows = map(dialog.model_list.topLevelItem, range(7))
            return next(row for row in rows if row.text(0) == name)

        dialog.model_list.setCurrentItem(find_item())
        driver.click(dialog.use_button)
        driver.wait_until(lambda: find_item().text(2) == "in use" and driver.video)
    dialog.close()
    driver.window.activateWindow()
    driver.wait_until(driver.window.isActiveWindow)
    driver.seek_to_frame(10)
    driver.wait_until(
        lambda: driver.viewer.heatmap and driver.viewer.gaze_targets.scene.frame == 10
    )
    assert driver.viewer.get_pose(driver.heads[0]).mesh.name == "SMPL"
    baseline_head = driver.viewer.display_frame.scene.heads[0]
    assert (
        driver.viewer.scene.heads[0].target
        == driver.viewer.gaze_targets.scene.heads[0].target
        != baseline_head.target
    )

    worker_process = driver.session.gaze_target_worker._process._worker._process
    os.kill(worker_process.pid, signal.SIGSTOP)  # simulates an arbitrarily slow model
    driver.press_key(Key.Key_Space)
    driver.wait_until(lambda: driver.video.frame_index > 100 and driver.viewer.scene)
    assert driver.viewer.heatmap is None and not any(head.target_inside for head in driver.heads)
