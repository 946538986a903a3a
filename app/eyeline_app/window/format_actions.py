"""The Import and Export submenus, generated from the format registry."""

from collections.abc import Iterator
from functools import partial

from PySide6.QtWidgets import QWidget

from eyeline.jobs.format_registry import ExportScope, get_export_specs, get_import_specs
from eyeline_app.controllers.session import EDITING_MODES, Mode, Session
from eyeline_app.dialogs.file_dialogs import prompt_export
from eyeline_app.dialogs.import_dialog import prompt_import
from eyeline_app.window.menus import ActionSpec


def build_format_actions(window: QWidget, session: Session) -> Iterator[ActionSpec]:
    for name, import_spec in get_import_specs().items():
        if import_spec.title:
            callback = partial(prompt_import, window, session, name)
            text = f"Import > {import_spec.title}…"
            yield ActionSpec(text, import_spec.shortcut, callback, f"import {name}")
    for name, spec in get_export_specs().items():
        if spec.title:
            yield ActionSpec(
                f"Export > {spec.title}…",
                spec.shortcut,
                partial(prompt_export, window, session, name),
                f"export {name}",
                Mode.VIDEO if spec.scope is ExportScope.PER_SOURCE else EDITING_MODES,
                reveals_predictions=True,
            )
