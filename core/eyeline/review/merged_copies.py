"""Identifies the reviewer of a merged copy by the copy's edit history, as file names repeat."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from eyeline.storage.project import Project
from eyeline.storage.reviewer_copies import (
    load_journal,
    load_merged_verdict_keys,
    load_verdict_keys,
)
from eyeline.structures.annotations import compute_content_id
from eyeline.utils.json_records import from_stored_dict, map_stored_keys, to_stored_value

STATE_KEY = "merged_copies"


@dataclass(frozen=True)
class MergedCopy:
    """The state of a reviewer's file when it was last merged."""

    STORED_KEYS = map_stored_keys(
        "reviewer", "edit_count", "journal_digest", "verdict_digest", "source_ids"
    )

    reviewer: str
    edit_count: int
    journal_digest: str
    verdict_digest: str
    source_ids: list[int]  # the merging project's sources on which it has had verdicts

    def is_ancestor_of(self, copy: Project) -> bool:
        """Whether `copy` is this state, or follows from it by more edits of the same author."""
        journal = load_journal(copy)
        if compute_content_id(journal[: self.edit_count]) != self.journal_digest:
            return False
        if len(journal) == self.edit_count:
            return compute_content_id(load_verdict_keys(copy)) == self.verdict_digest
        return journal[self.edit_count - 1][0] == journal[-1][0]


def register_copy(project: Project, copy: Project, source_ids: set[int]) -> MergedCopy:
    """Record that `copy`, with verdicts on `source_ids`, is being merged into `project`."""
    entries = [
        from_stored_dict(MergedCopy, entry)
        for entry in json.loads(project.get_state(STATE_KEY) or "[]")
    ]
    ancestor = next((entry for entry in entries[::-1] if entry.is_ancestor_of(copy)), None)
    if ancestor and all(
        source_ids.isdisjoint(entry.source_ids)
        for entry in entries
        if entry is not ancestor and entry.reviewer == ancestor.reviewer
    ):
        entries.remove(ancestor)
        reviewer, source_ids = ancestor.reviewer, source_ids | set(ancestor.source_ids)
    else:
        names = _generate_names(project, copy)
        reviewer = next(n for n in names if _is_available(n, project, copy, source_ids, entries))
    journal = load_journal(copy)
    digests = compute_content_id(journal), compute_content_id(load_verdict_keys(copy))
    merged = MergedCopy(reviewer, len(journal), *digests, sorted(source_ids))
    if source_ids:
        project.set_state(**{STATE_KEY: json.dumps(to_stored_value([*entries, merged]))})
    return merged


def _generate_names(project: Project, copy: Project) -> Iterator[str]:
    name = str(copy.get_state("reviewer") or copy.path.stem)
    is_own_name = name.casefold() == project.reviewer.casefold()
    if (
        is_own_name
        or copy.get_state("reviewer")
        or name != project.path.stem
        or load_merged_verdict_keys(project, name)
    ):
        yield name + " (copy)" * is_own_name
    yield f"{copy.path.resolve().parent.name}/{name}"
    yield from (f"{name} ({number})" for number in count(2))


def _is_available(
    name: str, project: Project, copy: Project, source_ids: set[int], entries: list[MergedCopy]
) -> bool:
    """Whether merging `copy` as `name` leaves every other file's merged verdicts in place."""
    is_stated_name = name == copy.get_state("reviewer")
    if same_name_entries := [entry for entry in entries if entry.reviewer == name]:
        # One reviewer may return several shared copies, each with other videos.
        return is_stated_name and all(
            source_ids.isdisjoint(e.source_ids) for e in same_name_entries
        )
    # Earlier releases recorded no copies, so the file is recognised by a verdict that it still has.
    merged_keys = load_merged_verdict_keys(project, name)
    verdict_keys = load_verdict_keys(copy)
    expected = {
        (compute_content_id(name, source_id, verdict_id), source_id, timestamp, answer)
        for source_id in source_ids & {key[1] for key in merged_keys}
        for verdict_id, timestamp, _, answer in verdict_keys
    }
    return not merged_keys or is_stated_name or not expected.isdisjoint(merged_keys)
