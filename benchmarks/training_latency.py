"""Window latency while fine-tuning on a project at AVA's scale. Requires a display."""

from pathlib import Path

import typer

from benchmarks.queue_latency import create_large_project, measure_verdict_ms
from benchmarks.window_driver import launch_window, print_latencies, run_event_loop, wait_until
from eyeline.training.event_log import TRAINING_PHASE
from eyeline_app.controllers.training_controller import TrainingPhase

MAX_LAEO_KEYFRAMES = 40  # in the second run, to keep its data preparation short


def main(video: Path, pairs: int = 200_000) -> None:
    with launch_window() as (window, temp_directory, stall_monitor):
        session, training = window.session, window.session.training
        session.open([str(create_large_project(video, temp_directory, pairs))])
        wait_until(lambda: session.queue_controller and session.queue_controller.painted_positions)
        stall_monitor.print_longest_stall("opening")
        window.show_training()
        dialog = window.training_dialog
        queue_controller = session.queue_controller
        project = session.project
        assert dialog and queue_controller and project
        print(f"counting the pairs           {wait_until(dialog.start_button.isEnabled):5.0f} ms")
        stall_monitor.print_longest_stall("counting")
        dialog.start_button.click()
        startup_ms = wait_until(lambda: training.latest_event.total)
        print(f"first progress event         {startup_ms:5.0f} ms")
        stall_monitor.print_longest_stall("starting")
        dialog.cancel_button.click()
        project.query("UPDATE labels SET answer = 'unsure' WHERE keyframe > ?", MAX_LAEO_KEYFRAMES)
        dialog.steps_spin_box.setValue(10_000)
        run_event_loop(0.1)
        stall_monitor.print_longest_stall("cancelling")
        dialog.start_button.click()
        wait_until(
            lambda: (
                training.latest_event.phase == TRAINING_PHASE
                or training.phase != TrainingPhase.RUNNING
            )
        )
        print_latencies("verdict during training", measure_verdict_ms(queue_controller, 40, 0.7))
        stall_monitor.print_longest_stall("training")
        dialog.stop_button.click()
        wait_until(lambda: training.phase != TrainingPhase.RUNNING)
        run_event_loop(0.5)
        stall_monitor.print_longest_stall("finishing")
        print(training.report and training.report.notes[0], *training.messages)


if __name__ == "__main__":
    typer.run(main)
