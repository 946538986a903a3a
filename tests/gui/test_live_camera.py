import subprocess
import sys

from support.synthetic_video import write_video
from support.window_driver import CONTROL, Key


def test_live_mode_supports_signals_mirroring_full_screen_and_recording(
    open_window, conversation_video, tmp_path
):
    driver = open_window()
    driver.session.open_camera(str(conversation_video))
    page = driver.window.live_page
    driver.wait_until(lambda: any(len(signal) == 2 for signal in page.canvas.get_active_signals()))
    assert [head.track for head in driver.heads] == sorted(
        (h.track for h in driver.heads), reverse=True
    )
    driver.press_key(Key.Key_D, CONTROL)
    driver.wait_until(
        lambda: driver.viewer.scene and driver.heads[0].track < driver.heads[-1].track
    )
    driver.press_key(Key.Key_D, CONTROL)
    driver.press_key(Key.Key_F11)
    assert not page.control_bar.isVisible()
    driver.press_key(Key.Key_Escape)
    assert page.control_bar.isVisible()
    assert not (tmp_path / ".data").exists()

    driver.press_key(Key.Key_R, CONTROL)
    displayed_count = driver.session.camera.displayed_count
    driver.wait_until(lambda: driver.session.camera.displayed_count > displayed_count + 30)
    driver.press_key(Key.Key_W, CONTROL)
    driver.wait_for_analysis()
    assert driver.session.project.path == tmp_path / ".data/Eyeline/Recordings.eyeline"
    assert len(driver.session.project.sources.list_records()) == 1
    assert len(driver.video.source) >= 30
    left_region = next(driver.video.source.read_frames()).image[50:150, 40:100]
    assert left_region.mean() > 150  # the bright window is on the left, as it is not mirrored


def test_disconnected_camera_can_be_retried(open_window, demo_images, tmp_path):
    clip = write_video(tmp_path / "short.mp4", demo_images[:8])
    driver = open_window()
    driver.session.open_camera(str(clip))
    driver.wait_until(lambda: driver.viewer.display_frame)
    clip.rename(tmp_path / "away")
    driver.wait_until(driver.window.live_page.retry_button.isVisible)
    assert "short.mp4" in driver.viewer.message
    (tmp_path / "away").rename(clip)
    driver.click(driver.window.live_page.retry_button)
    driver.wait_until(lambda: driver.viewer.display_frame)
    assert not driver.window.live_page.retry_button.isVisible()


RECORDER_SCRIPT = """
import sys, time
from pathlib import Path
from eyeline.jobs.recording import VideoRecorder
from eyeline.media.camera_capture import open_frame_stream
from eyeline.media.source import Frame
from eyeline.storage.project import Project

recorder = VideoRecorder(Project.open(Path(sys.argv[1]), "create", lock=False), print)
for index, image in enumerate(open_frame_stream(sys.argv[2])):
    recorder.add_frame(Frame(index, time.monotonic(), image))
    print(index, flush=True)
"""


def test_recording_is_readable_after_process_kill(open_window, conversation_video, tmp_path):
    command = [sys.executable, "-c", RECORDER_SCRIPT, tmp_path / "p.eyeline", conversation_video]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as recorder:
        while int(recorder.stdout.readline()) < 60:
            pass
        recorder.kill()
    driver = open_window(tmp_path / "p.eyeline")
    driver.wait_for_analysis()
    assert len(driver.video.source) >= 35
    assert not driver.window.error_banner.messages
