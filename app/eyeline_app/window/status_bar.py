"""The status bar's indicators: progress, frame rates and compute device."""

import time
from collections.abc import Callable

from eyeline_app.controllers.session import Mode, Session
from eyeline_app.controllers.training_controller import TrainingPhase
from eyeline_app.views.base import SessionView
from eyeline_app.widgets.factories import create_button, create_label, create_row
from eyeline_app.widgets.formatting import format_duration


class StatusIndicators(SessionView):
    def __init__(self, session: Session, show_training: Callable[[], None]) -> None:
        super().__init__(session)
        self.analysis_label = create_label()
        self.playback_label = create_label()
        self.device_label = create_label()
        self._sample_start = 0.0
        self._displayed_count = 0
        self._analyzed_count = 0
        self._last_frame = object()
        self.training_button = create_button("", show_training, "small")
        self.training_button.hide()
        self.setLayout(
            create_row(
                self.training_button, self.playback_label, self.analysis_label, self.device_label
            )
        )
        session.device_selected.connect(self.device_label.setText)
        session.progress.changed.connect(self.on_timeline_changed)
        session.training.phase_changed.connect(self._update_training_button)
        session.training.progressed.connect(self._update_training_button)

    def _update_training_button(self) -> None:
        """Show the run's state on a button, as a dialog would take the keyboard focus."""
        training = self.session.training
        outcome = training.report.outcome if training.report else "interrupted"
        visible = training.phase != TrainingPhase.IDLE or bool(training.messages)
        self.training_button.setText(training.format_progress() or f"Fine-tuning: {outcome}")
        self.training_button.setVisible(visible)

    def on_session_changed(self) -> None:
        self._sample_start = 0
        self.analysis_label.clear()
        if self.session.mode != Mode.START:
            self.device_label.setText(self.device_label.text() or "Loading models…")

    def on_timeline_changed(self) -> None:
        scheduler, progress = self.session.scheduler, self.session.progress
        if scheduler and self.video:
            analyzed = self.video.timeline_model.snapshot.analyzed
            state = "Analysed" if analyzed.all() else f"{int(analyzed.mean() * 100)}% analysed"
            show_rate = scheduler.fps and len(analyzed) > 1 and not scheduler.paused
            self.analysis_label.setText(
                f"{state} at {scheduler.fps:.0f} frames/s" if show_rate else state
            )
        elif scheduler:
            remaining_s = (
                progress.remaining_count
                and not scheduler.paused
                and progress.estimate_remaining_s()
            )
            self.analysis_label.setText(
                f"Analysing, about {format_duration(remaining_s)} left" if remaining_s else ""
            )

    def on_viewer_changed(self) -> None:
        camera = self.session.camera
        display_frame = self.viewer.display_frame
        now = time.monotonic()
        if not (display_frame and (camera or (self.video and self.video.player.playing))):
            self._sample_start = 0
            self.playback_label.clear()
            return
        self._displayed_count += display_frame is not self._last_frame
        self._last_frame, elapsed = display_frame, now - self._sample_start
        if elapsed > 1:
            if self._sample_start:
                activity, fps = "Camera" if camera else "Playing", self._displayed_count / elapsed
                self.playback_label.setText(f"{activity} at {fps:.0f} frames/s")
            if self._sample_start and camera:
                fps = (camera.analyzed_count - self._analyzed_count) / elapsed
                self.analysis_label.setText(f"Analysing {fps:.0f} frames/s")
            self._sample_start = now
            self._displayed_count = 0
            self._analyzed_count = camera.analyzed_count if camera else 0
