"""Window latency for opening, seeking and verdicts on one video. Requires a display."""

import time
from functools import partial
from pathlib import Path

import numpy as np
import typer

from benchmarks.window_driver import launch_window, print_latencies, wait_until
from eyeline.structures.annotations import Answer


def main(video: Path) -> None:
    with launch_window() as (window, temp_directory, stall_monitor):
        session, viewer = window.session, window.session.viewer
        session.open([f"{temp_directory}/benchmark.eyeline", str(video)])
        print(f"first frame         {wait_until(lambda: viewer.display_frame):6.0f} ms")
        stall_monitor.print_longest_stall("opening")
        print(f"then first overlay  {wait_until(lambda: viewer.scene):6.0f} ms")
        video_controller = session.video
        assert video_controller
        timeline_model, indicators = video_controller.timeline_model, window.status_indicators
        analysis_ms = wait_until(lambda: timeline_model.snapshot.analyzed.all())
        print(f"then all analysed   {analysis_ms:6.0f} ms")
        print(f"  {indicators.playback_label.text()}; {indicators.analysis_label.text()}")
        stall_monitor.print_longest_stall("analysing")
        video_controller.player.set_playing(False)

        def is_frame_displayed(frame_index: int) -> bool:
            return video_controller.frame_index == frame_index

        seek_latencies_ms, verdict_latencies_ms = [], []
        for frame_index in (
            np.random.default_rng(0).integers(len(video_controller.source), size=20).tolist()
        ):
            video_controller.seek(frame_index)
            seek_latencies_ms.append(wait_until(partial(is_frame_displayed, frame_index)))
        for interval in timeline_model.wait_for_timeline().list_reviewable_intervals()[:20]:
            video_controller.select_interval(interval)
            wait_until(partial(is_frame_displayed, video_controller.player.position))
            start_time = time.perf_counter()
            session.interval_commands.set_verdict(Answer.YES)
            verdict_latencies_ms.append((time.perf_counter() - start_time) * 1000)
        print_latencies("seek", seek_latencies_ms)
        print_latencies("verdict", verdict_latencies_ms)
        stall_monitor.print_longest_stall("annotating")


if __name__ == "__main__":
    typer.run(main)
