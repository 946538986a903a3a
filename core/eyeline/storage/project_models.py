"""The models that a project has adopted, and their history."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path

from eyeline.errors import EyelineError
from eyeline.geometry.head_mesh import HeadMesh, get_embedded_mesh, read_head_mesh
from eyeline.media.discovery import compute_fingerprint
from eyeline.models.registry import get_embedded_path, load_model, require_model_spec
from eyeline.models.specs import ModelPaths, ModelTask
from eyeline.storage.predictions import PredictionStore
from eyeline.storage.project import Project
from eyeline.structures.annotations import ALL_FRAMES
from eyeline.utils.files import write_atomically

STATE_KEYS = {
    ModelTask.GAZE: "models",
    ModelTask.ATTENTION: "attention",
    ModelTask.TEMPLATE: "templates",
}


def get_training_directory(project: Project) -> Path:
    return project.directory / f"{project.path.stem}-training"


def list_adopted_models(project: Project, task: ModelTask = ModelTask.GAZE) -> list[str]:
    """Return relative paths, the active model last. An empty path is the embedded model."""
    return list(json.loads(project.get_state(STATE_KEYS[task]) or "[]"))


def get_adopted_paths(project: Project, on_error: Callable[[EyelineError], object]) -> ModelPaths:
    def find_model_path(task: ModelTask) -> Path | None:
        for path in (
            project.directory / name for name in list_adopted_models(project, task)[-1:] if name
        ):
            if path.is_file():
                return path
            on_error(EyelineError(path, "the adopted model is missing; using the embedded one"))
        return None

    return ModelPaths(*map(find_model_path, ModelTask))


def load_project_mesh(project: Project) -> HeadMesh:
    # A missing file is reported when the project is opened.
    path = get_adopted_paths(project, lambda _: None).template
    return read_head_mesh(path) if path else get_embedded_mesh()


def get_model_copy_path(project: Project, model_path: Path, task: ModelTask) -> Path:
    """Return the path of the project's own copy of `model_path`, which no run overwrites."""
    suffix = ".json" if task == ModelTask.TEMPLATE else model_path.suffix
    return (
        get_training_directory(project)
        / f"{task.stored_name}-{compute_fingerprint(model_path)[:10]}{suffix}"
    )


def adopt_model(project: Project, model_path: Path, task: ModelTask | None = None) -> ModelTask:
    """Copy and activate a model. It is loaded first, so an invalid file changes nothing."""
    relative_path = ""
    if not (task and model_path == get_embedded_path(task)):
        task = require_model_spec(model_path, task).task
        assert task
        model = load_model(model_path, task, "cpu")
        copy_path = get_model_copy_path(project, model_path, task)
        with write_atomically(copy_path) as temporary_path:
            if task == ModelTask.TEMPLATE:  # JSON, which the window reads without torch
                temporary_path.write_text(model.to_json(), encoding="utf-8")
            else:
                shutil.copyfile(model_path, temporary_path)
        relative_path = copy_path.relative_to(project.directory).as_posix()
    if ["", *(adopted_paths := list_adopted_models(project, task))][-1] != relative_path:
        _set_adopted_models(project, task, [*adopted_paths, relative_path])
    return task


def revert_gaze_model(project: Project) -> None:
    if not list_adopted_models(project):
        raise EyelineError(project.path, "has no adopted model to revert")
    _set_adopted_models(project, ModelTask.GAZE, list_adopted_models(project)[:-1])


def _set_adopted_models(project: Project, task: ModelTask, relative_paths: list[str]) -> None:
    """Store the model history and invalidate dependent predictions. Annotations are kept."""
    with project.transaction():
        project.set_state(**{STATE_KEYS[task]: json.dumps(relative_paths)})
        for (source_id,) in project.query(
            "SELECT source FROM analyses WHERE ?", task != ModelTask.ATTENTION
        ):
            PredictionStore(project, source_id).invalidate_frames(*ALL_FRAMES)
