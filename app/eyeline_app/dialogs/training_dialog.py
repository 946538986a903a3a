"""The non-modal fine-tuning dialog."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from PySide6.QtCore import QEvent, QTimer
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import (
    QDialog,
    QFileDialog,
    QLineEdit,
    QProgressBar,
    QScrollArea,
    QSpinBox,
    QTabWidget,
    QWidget,
)

from eyeline.datasets.label_selection import LabelSelection
from eyeline.errors import EyelineError
from eyeline.evaluation.report import TrainingOutcome
from eyeline.models.registry import (
    VATNET,
    detect_model_spec,
    read_model_metadata,
)
from eyeline.models.specs import ModelTask
from eyeline.storage.project_models import get_model_copy_path
from eyeline.training.config import EMBEDDED_START, IMAGENET_START, TrainingConfig
from eyeline.training.event_log import TRAINING_PHASE
from eyeline_app.controllers.session import Session
from eyeline_app.controllers.training_controller import TrainingPhase
from eyeline_app.dialogs.loss_plots import LossPlots
from eyeline_app.dialogs.training_result import TrainingResultView
from eyeline_app.widgets.factories import (
    create_button,
    create_column,
    create_combo_box,
    create_label,
    create_row,
    set_style,
    wrap_layout,
)

INITIALIZATION_OPTIONS = {
    "From the embedded model": EMBEDDED_START,
    "From the model in use": "",
    "From ImageNet (downloads)": IMAGENET_START,
}
TASK_OPTIONS = {
    "Train the gaze": ModelTask.GAZE,
    "Train attention targets (VATnet)": ModelTask.ATTENTION,
}
TEMPORAL_OPTIONS = {"On single frames": False, "On 7-frame clips (7 times slower)": True}
RECOUNT_DELAY_MS = 1500
MAX_MESSAGES = 3


class TrainingDialog(QDialog):
    def __init__(self, parent: QWidget, session: Session) -> None:
        super().__init__(parent)
        self._session, self._training = session, session.training
        self._pair_count, self._count_pending = 0, False
        self.setWindowTitle("Fine-tune")
        self.plan_label = create_label(wrap=True)
        self.status_label = create_label(wrap=True)
        self._model_label = create_label(style="muted", wrap=True)
        self.messages_label = create_label(style="reasons", wrap=True)
        self._progress_bar = QProgressBar(textVisible=False)
        self._initialization_combo = create_combo_box(INITIALIZATION_OPTIONS)
        self._temporal_combo = create_combo_box(TEMPORAL_OPTIONS)
        self.steps_spin_box = QSpinBox(maximum=10**6, singleStep=50, suffix=" steps")
        self.steps_spin_box.setSpecialValueText("Steps to suit the data")
        self.start_button = self._create_guarded_button("Fine-tune", self._start_training)
        self.resume_button = self._create_guarded_button("Resume", self._training.resume)
        self.stop_button = self._create_guarded_button("Stop early", self._training.stop_early)
        self.cancel_button = self._create_guarded_button("Cancel", self._training.cancel)
        self.activate_button = self._create_guarded_button("Adopt this model", self._activate_model)
        self.revert_button = self._create_guarded_button(
            "Go back", session.model_selection.revert_model
        )
        self.task_combo = create_combo_box(TASK_OPTIONS, self._on_task_selected)
        self.dataset_edit = QLineEdit(placeholderText="VideoAttentionTarget's folder")
        self._dataset_row = wrap_layout(
            create_row(
                (self.dataset_edit, 1), self._create_guarded_button("Browse…", self._browse_dataset)
            )
        )
        self._dataset_row.hide()
        options = (
            self.task_combo,
            self._dataset_row,
            self._initialization_combo,
            self._temporal_combo,
            self.steps_spin_box,
        )
        self._options_widget = wrap_layout(create_column(*options))
        sidebar = wrap_layout(
            create_column(
                *(
                    create_label("Learn from your corrections", "heading"),
                    self.plan_label,
                    self._options_widget,
                ),
                create_row(
                    self.start_button, self.resume_button, self.stop_button, self.cancel_button
                ),
                *(self._progress_bar, self.status_label, self.messages_label, None),
                *(self._model_label, create_row(self.activate_button, self.revert_button)),
                margin=14,
                spacing=10,
            )
        )
        sidebar.setFixedWidth(310)
        self.loss_plots = LossPlots()
        self._result_area = QScrollArea(widgetResizable=True)
        self._tabs = QTabWidget()
        self._result_area.setFrameShape(QScrollArea.Shape.NoFrame)
        self._tabs.addTab(self.loss_plots, "Losses")
        self._tabs.addTab(self._result_area, "Before and after")
        self.setLayout(create_row(sidebar, (self._tabs, 1), spacing=0))
        self.resize(1050, 620)
        self._recount_timer = QTimer(self, singleShot=True, interval=RECOUNT_DELAY_MS)
        self._recount_timer.timeout.connect(self._count_pairs)
        session.edited.connect(self._recount_timer.start)
        session.changed.connect(self._on_session_changed)
        self._training.phase_changed.connect(self._on_phase_changed)
        self._training.progressed.connect(self._update_progress)
        self._on_phase_changed()

    def _create_guarded_button(self, text: str, on_click: Callable[[], Any]) -> Any:
        def run_guarded() -> None:
            with self._session.notifier.report_errors():
                on_click()

        widget = create_button(text, run_guarded)
        widget.setAutoDefault(False)  # Return must not stop or cancel a run
        return widget

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._pair_count = 0
        self.plan_label.setText("Counting the pairs…")
        self._count_pairs()
        self._update_progress()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.StyleChange:
            self.loss_plots.reset_plots()
            self._update_progress()

    def _on_session_changed(self) -> None:
        self.setVisible(self.isVisible() and bool(self._session.project))
        self._recount_timer.start()
        self._update_controls()

    def _count_pairs(self) -> None:
        project, model_path = self._session.project, self._session.model_selection.gaze_model_path

        def describe_plan() -> tuple[int, list[str]]:
            try:
                assert project
                return LabelSelection.from_project(
                    project, read_model_metadata(model_path).trained_on
                ).describe_selection(project)
            except EyelineError as error:
                return 0, [str(error)]

        def on_described(result: tuple[int, list[str]]) -> None:
            self._count_pending = False
            if project is self._session.project and self._training.phase != TrainingPhase.RUNNING:
                self._pair_count = result[0]
                self.plan_label.setText("\n\n".join(result[1]))
                self._update_controls()

        if self._count_pending:
            self._recount_timer.start()
        elif project and self.isVisible() and self._training.phase != TrainingPhase.RUNNING:
            self._count_pending = True
            self._training.task_queue.submit(
                describe_plan, on_described, lambda message: on_described((0, [message]))
            )

    def _on_task_selected(self) -> None:
        is_gaze_target = self.task_combo.currentData() == ModelTask.ATTENTION
        self._dataset_row.setVisible(is_gaze_target)
        self._initialization_combo.setVisible(not is_gaze_target)

    def _browse_dataset(self) -> None:
        directory = QFileDialog.getExistingDirectory(self, self.dataset_edit.placeholderText())
        self.dataset_edit.setText(directory or self.dataset_edit.text())

    def _start_training(self) -> None:
        model_selection, datasets = self._session.model_selection, {}
        initial_model = self._initialization_combo.currentData() or str(
            model_selection.gaze_model_path.resolve()
        )
        if self.task_combo.currentData() == ModelTask.ATTENTION:
            if not self.dataset_edit.text().strip():
                self.messages_label.setText("Choose the folder of VideoAttentionTarget first.")
                return
            directory = Path(self.dataset_edit.text().strip()).expanduser()
            current_model = model_selection.model_paths.attention
            datasets = {"videoattentiontarget": str(directory.resolve())}
            initial_model = (
                str(current_model.resolve())
                if current_model and detect_model_spec(current_model) is VATNET
                else IMAGENET_START
            )
        settings = TrainingConfig(
            initial_model,
            datasets,
            self._temporal_combo.currentData(),
            self.steps_spin_box.value() or None,
        )
        self._training.start(settings, model_selection.gaze_model_path)

    def _activate_model(self) -> None:
        assert self._training.run
        self._session.model_selection.activate_model(self._training.run.model_path)

    def _on_phase_changed(self) -> None:
        run, report = self._training.run, self._training.report
        self._result_area.setWidget(
            TrainingResultView(report, run.examples_path) if run and report else QWidget()
        )
        self._tabs.setTabEnabled(1, bool(report))
        self._tabs.setCurrentIndex(bool(report))
        if not self._training.losses:
            self.loss_plots.reset_plots()
        self._recount_timer.start()
        self._update_progress()

    def _update_progress(self) -> None:
        training, event = self._training, self._training.latest_event
        self._progress_bar.setRange(0, event.total)
        self._progress_bar.setValue(event.completed)
        interrupted_text = "The last run was interrupted." * (
            training.phase == TrainingPhase.INTERRUPTED
        )
        self.status_label.setText(training.format_progress() or interrupted_text)
        self.messages_label.setText("\n".join(training.messages[-MAX_MESSAGES:]))
        self._update_controls()
        if self.isVisible() and not self.loss_plots.update_plots(
            training.losses, training.total_steps
        ):
            QTimer.singleShot(30, self, self._update_progress)

    def _update_controls(self) -> None:
        training = self._training
        model_selection = self._session.model_selection
        project = self._session.project
        running = training.phase == TrainingPhase.RUNNING
        interrupted = training.phase == TrainingPhase.INTERRUPTED
        report, run = training.report, training.run
        is_active = bool(
            report
            and run
            and project
            and run.model_path.exists()
            and any(
                model_selection.model_paths.get_path(task)
                == get_model_copy_path(project, run.model_path, task)
                for task in ModelTask
            )
        )
        visibility = {
            self.start_button: not (running or interrupted),
            self.resume_button: interrupted,
            self.stop_button: running,
        }
        visibility |= {
            self.cancel_button: running or interrupted,
            self._progress_bar: running,
            self.activate_button: bool(report),
        }
        for widget, visible in visibility.items():
            widget.setVisible(visible)
        self._options_widget.setEnabled(not (running or interrupted))
        self.start_button.setEnabled(self._pair_count > 0)
        self.stop_button.setEnabled(training.latest_event.phase == TRAINING_PHASE)
        self.activate_button.setEnabled(not is_active)
        self.activate_button.setText("Adopted" if is_active else "Adopt this model")
        self.revert_button.setEnabled(model_selection.can_revert)
        improved = bool(report and report.outcome == TrainingOutcome.BETTER and not is_active)
        for push_button, primary in (
            (self.activate_button, improved),
            (self.start_button, not report),
            (self.resume_button, True),
        ):
            set_style(push_button, "primary" if primary and push_button.isEnabled() else "")
        self._model_label.setText(
            f"Model in use: {model_selection.get_name()}. "
            "After a change, all videos are analysed again; edits are kept."
        )
