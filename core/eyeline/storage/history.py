"""Edits and their undo history. Each edit is one transaction."""

import getpass
import json
from dataclasses import dataclass, replace
from typing import Any

from eyeline.storage.annotations import delete_annotation, save_annotation, to_journal_record
from eyeline.storage.database import ProjectReplacedError
from eyeline.storage.predictions import PredictionStore, mark_stale
from eyeline.storage.project import Project
from eyeline.structures.annotations import AddedHead, Annotation, MergedVerdict, get_timestamp


@dataclass(frozen=True)
class EditLocation:
    """The position at which an edit was made, which undo and redo navigate to."""

    source_id: int
    frame_index: int
    item_id: int | None = None  # the queue item, if any


@dataclass(frozen=True)
class Edit:
    action: str
    removed: tuple[Annotation, ...] = ()
    added: tuple[Annotation, ...] = ()
    location: EditLocation | None = None

    @property
    def annotations(self) -> tuple[Annotation, ...]:
        return self.added + self.removed

    def invert(self) -> Edit:
        return Edit(f"undo {self.action}", self.added, self.removed, self.location)

    def __add__(self, other: Edit) -> Edit:
        """Compose two consecutive edits into one undo step."""
        remaining = tuple(
            annotation for annotation in self.added if annotation not in other.removed
        )
        newly_removed = tuple(
            r for r in other.removed if r not in self.added and r not in self.removed
        )
        return replace(self, removed=self.removed + newly_removed, added=remaining + other.added)


class EditHistory:
    """An edit that cannot be stored raises EyelineError and changes nothing."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self.undo_stack: list[Edit] = []
        self.redo_stack: list[Edit] = []
        self._last_journal_entry: tuple[Any, ...] = ()  # detects a replaced file

    def apply_edit(self, edit: Edit) -> None:
        self._commit_edit(edit)
        self.undo_stack.append(edit)
        self.redo_stack.clear()

    def undo(self) -> Edit:
        """Revert the last edit, and return the inverse edit that was applied."""
        self._commit_edit(self.undo_stack[-1].invert())
        self.redo_stack.append(self.undo_stack.pop())
        return self.redo_stack[-1].invert()

    def redo(self) -> Edit:
        self._commit_edit(self.redo_stack[-1])
        self.undo_stack.append(self.redo_stack.pop())
        return self.undo_stack[-1]

    def _commit_edit(self, edit: Edit) -> None:
        reviewer, login = self._project.reviewer, getpass.getuser()
        with self._project.transaction() as connection:
            journal_query = "SELECT 1 FROM journal WHERE rowid = ? AND made_at = ? AND added = ?"
            if self._last_journal_entry and not self._project.query_scalar(
                journal_query, *self._last_journal_entry
            ):
                raise ProjectReplacedError.from_path(self._project.path)
            for annotation in edit.removed:
                delete_annotation(self._project, annotation)
            for annotation in edit.added:
                is_own = annotation.reviewer == login and not isinstance(annotation, MergedVerdict)
                save_annotation(
                    self._project, replace(annotation, reviewer=reviewer) if is_own else annotation
                )
            for annotation in edit.annotations:
                mark_stale(self._project, annotation.source_id, *annotation.span)
                if isinstance(annotation, AddedHead):
                    PredictionStore(self._project, annotation.source_id).invalidate_frames(
                        *annotation.span
                    )
            added = json.dumps([annotation.id for annotation in edit.added])
            removed = json.dumps([to_journal_record(r) for r in edit.removed])
            entry = get_timestamp(), reviewer, edit.action, added, removed
            row_id = connection.execute("INSERT INTO journal VALUES (?,?,?,?,?)", entry).lastrowid
        self._last_journal_entry = row_id, entry[0], added
