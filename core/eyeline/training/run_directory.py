"""The files through which a run is started, monitored, stopped and resumed. Imports no torch."""

import json
import os
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from eyeline.datasets.label_selection import LabelSelection
from eyeline.errors import EyelineError, wrap_os_errors
from eyeline.models.registry import read_model_metadata
from eyeline.storage.project import Project
from eyeline.structures.annotations import get_timestamp
from eyeline.training.config import EMBEDDED_START, TrainingConfig, resolve_start_path
from eyeline.training.event_log import TrainingEvent
from eyeline.utils.files import lock_directory, write_atomically
from eyeline.utils.json_records import (
    from_stored_dict,
    map_stored_keys,
    to_stored_value,
    write_json,
)
from eyeline.utils.output_guard import OutputGuard

OUTPUT_OWNER = "train"


@dataclass(frozen=True)
class RunManifest:
    """The contents of `run.json`."""

    STORED_KEYS = map_stored_keys(
        "project",
        eyeline_version="eyeline",
        started_at="begun_at",
        config="settings",
        baseline="in_use",
    )

    eyeline_version: str
    started_at: str
    config: TrainingConfig  # as requested, before data-dependent defaults are applied
    project: str  # absolute path; empty for a run on datasets alone
    baseline: str  # EMBEDDED_START, or the absolute path of the model to compare with


class RunDirectory:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.manifest_path, self.labels_path = directory / "run.json", directory / "labels.json"
        self.model_path = directory / "model.safetensors"
        self.report_path = directory / "report.json"
        self.examples_path, self.log_path = directory / "examples.png", directory / "log.jsonl"
        # Temporary files, removed when the run finishes.
        self.snapshot_path, self.pairs_path = directory / "snapshot.sqlite", directory / "pairs.npz"
        self.checkpoint_path, self.stop_flag_path = directory / "checkpoint.pt", directory / "stop"

    def acquire_lock(self) -> AbstractContextManager[None]:
        return lock_directory(self.directory)

    @property
    def is_finished(self) -> bool:
        return self.report_path.exists()

    @property
    def is_resumable(self) -> bool:
        return not self.is_finished and any(
            map(Path.exists, (self.snapshot_path, self.pairs_path, self.checkpoint_path))
        )

    def check_no_foreign_files(self) -> None:
        """Raise EyelineError if a run would overwrite a file that no earlier run wrote."""
        output_paths = (
            self.manifest_path,
            self.model_path,
            self.labels_path,
            self.report_path,
            self.examples_path,
            self.log_path,
        )
        temporary_paths = (
            self.snapshot_path,
            self.pairs_path,
            self.checkpoint_path,
            self.stop_flag_path,
        )
        existing_paths = [path for path in output_paths + temporary_paths if os.path.lexists(path)]
        if existing_paths and not self._has_run_manifest():
            raise EyelineError(existing_paths[0], "would be overwritten; choose another directory")
        if not self.checkpoint_path.exists():  # a killed run may not have recorded its model yet
            # Finished runs of earlier releases have no OutputGuard record.
            guard = OutputGuard(self.directory)
            guard.check_replaceable(self.model_path, OUTPUT_OWNER, lambda _: self.is_finished)

    def _has_run_manifest(self) -> bool:
        with suppress(EyelineError, TypeError, ValueError):
            return {"eyeline", "settings"} <= self._read_stored_manifest().keys()
        return False

    def record_model(self) -> None:
        """Mark the model file as this directory's output, which a later run may replace."""
        if self.model_path.is_file():
            OutputGuard(self.directory).record_file(self.model_path, OUTPUT_OWNER)

    def initialize_run(
        self,
        config: TrainingConfig,
        project: Project | None,
        baseline_path: Path,
        selection: LabelSelection | None = None,
    ) -> None:
        """Write the manifest and snapshot `project`. `baseline_path` is the comparison model."""
        self.record_model()
        self.remove_temporary_files(
            self.report_path, self.examples_path, self.log_path, self.labels_path
        )
        is_embedded = baseline_path == resolve_start_path(EMBEDDED_START)
        manifest = RunManifest(
            eyeline_version=version("eyeline"),
            started_at=get_timestamp(),
            config=config,
            project=str(project.path.resolve()) if project else "",
            baseline=EMBEDDED_START if is_embedded else str(baseline_path.resolve()),
        )
        write_json(self.manifest_path, manifest)
        if project:
            selection = selection or LabelSelection.from_project(
                project, read_model_metadata(baseline_path).trained_on
            )
            selection.split.save(project)
            with write_atomically(self.snapshot_path) as temporary_path:
                project.copy_to(temporary_path)

    def read_manifest(self) -> RunManifest:
        stored = self._read_stored_manifest()
        config = from_stored_dict(TrainingConfig, stored["settings"])
        return from_stored_dict(RunManifest, stored | {"settings": config})

    def _read_stored_manifest(self) -> dict[str, Any]:
        with wrap_os_errors(self.manifest_path):
            return dict(json.loads(self.manifest_path.read_bytes()))

    @property
    def baseline_path(self) -> Path:
        return resolve_start_path(self.read_manifest().baseline)

    def remove_temporary_files(self, *extra_paths: Path) -> None:
        with wrap_os_errors(self.directory):
            for path in (
                self.snapshot_path,
                self.pairs_path,
                self.checkpoint_path,
                self.stop_flag_path,
                *extra_paths,
            ):
                path.unlink(missing_ok=True)

    def append_event(self, event: TrainingEvent) -> None:
        with wrap_os_errors(self.log_path), self.log_path.open("a", encoding="utf-8") as file:
            file.write(
                json.dumps({key: value for key, value in to_stored_value(event).items() if value})
                + "\n"
            )

    def read_events(self, offset: int, max_bytes: int = 200_000) -> tuple[list[TrainingEvent], int]:
        """Return the events in about `max_bytes` from byte `offset`, and the next offset."""
        if not self.log_path.exists():
            return [], offset
        with wrap_os_errors(self.log_path), self.log_path.open("rb") as file:
            file.seek(offset)
            lines = [line for line in file.readlines(max_bytes) if line.endswith(b"\n")]
        events = [from_stored_dict(TrainingEvent, json.loads(line)) for line in lines]
        return events, offset + sum(map(len, lines))
