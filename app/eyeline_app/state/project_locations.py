"""Default and recently used project paths."""

import hashlib
import os
from pathlib import Path
from typing import Any

from PySide6.QtCore import QSettings, QStandardPaths

import eyeline_resources
from eyeline.storage.project import PROJECT_SUFFIX
from eyeline_app.utils.settings import SettingKey

MAX_RECENT_PROJECTS = 6


def _get_project_key(media_path: Path) -> str:
    return f"{SettingKey.MEDIA_PROJECT_GROUP}/{_hash_path(media_path)}"


def _hash_path(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:16]


def is_demo_video(path: Path) -> bool:
    return path.resolve() == eyeline_resources.DEMO.resolve()


def get_project_path(media_path: Path) -> Path:
    """Return the last project of `media_path`, else a path beside it or in the data directory."""
    stored_path = Path(str(QSettings().value(_get_project_key(media_path), "")))
    if stored_path.is_file():
        return stored_path
    media_path = media_path.absolute()
    directory = media_path if media_path.is_dir() else media_path.parent
    name = media_path.resolve().name if media_path.is_dir() else media_path.stem
    if os.access(directory, os.W_OK) and not is_demo_video(media_path):
        return directory / f"{name}{PROJECT_SUFFIX}"
    data_directory = QStandardPaths.writableLocation(
        QStandardPaths.StandardLocation.AppDataLocation
    )
    return Path(data_directory) / _hash_path(media_path) / f"{name}{PROJECT_SUFFIX}"


def is_demo_project(project: Path | None) -> bool:
    return project == get_project_path(eyeline_resources.DEMO).resolve()


def get_recordings_project_path() -> Path:
    videos_directory = QStandardPaths.writableLocation(
        QStandardPaths.StandardLocation.MoviesLocation
    )
    return Path(videos_directory).resolve() / "Eyeline" / f"Recordings{PROJECT_SUFFIX}"


def add_recent_project(project_path: Path, media_paths: list[Path]) -> None:
    settings, project_path = QSettings(), project_path.resolve()
    for path in media_paths:
        settings.setValue(_get_project_key(path), str(project_path))
    recent_paths = dict.fromkeys([project_path, *get_recent_projects()])
    settings.setValue(
        SettingKey.RECENT_PROJECTS, [str(path) for path in recent_paths][:MAX_RECENT_PROJECTS]
    )


def get_recent_projects() -> list[Path]:
    stored_paths: Any = QSettings().value(SettingKey.RECENT_PROJECTS, [], list)
    return [path for path in map(Path, stored_paths) if path.is_file()]
