"""Frame rates and memory with a video file as the camera. Requires a display and Linux."""

import multiprocessing
import os
from pathlib import Path

import typer

from benchmarks.window_driver import launch_window, run_event_loop, wait_until


def measure_memory_mb() -> float:
    """Return the resident memory of this process and its subprocesses."""
    process_ids = [os.getpid(), *(child.pid for child in multiprocessing.active_children())]
    pages = (int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in process_ids)
    return sum(pages) * os.sysconf("SC_PAGE_SIZE") / 2**20


def main(video: Path, seconds: float = 10, rounds: int = 3, record: bool = False) -> None:
    with launch_window() as (window, temp_directory, stall_monitor):
        session = window.session
        session.open_camera(str(video))
        camera = session.camera
        assert camera
        wait_until(lambda: camera.analyzed_count > 10)
        if record:
            session.open_project(temp_directory / "recordings.eyeline", create=True)
            window.actions_by_name["record"].trigger()
        stall_monitor.print_longest_stall("starting")
        for _ in range(rounds):
            displayed_count, analyzed_count = camera.displayed_count, camera.analyzed_count
            run_event_loop(seconds)
            head_count = len(session.viewer.scene.heads) if session.viewer.scene else 0
            print(
                f"displayed {(camera.displayed_count - displayed_count) / seconds:.1f} frames/s,"
                f" analysed {(camera.analyzed_count - analyzed_count) / seconds:.1f},"
                f" {head_count} head(s), {measure_memory_mb():.0f} MB"
            )
            stall_monitor.print_longest_stall("running")


if __name__ == "__main__":
    typer.run(main)
