"""Resolve the video that an imported file refers to, by path and fingerprint."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from unicodedata import normalize

from eyeline.errors import EyelineError
from eyeline.media.discovery import IMAGE_SUFFIXES, VIDEO_SUFFIXES, compute_fingerprint
from eyeline.storage.project import Project
from eyeline.storage.sources import SourceRecord, compute_path_match, split_path
from eyeline.structures.imported import MediaReference


@dataclass(frozen=True)
class _Candidate:
    path: Path
    fingerprint: str
    record: SourceRecord | None = None


class SourceResolver:
    """Resolves the references of one file. `base_directories` anchor its relative paths."""

    def __init__(
        self,
        project: Project,
        file: Path,
        base_directories: Sequence[Path],
        video_directory: Path | None = None,
    ) -> None:
        self._sources, self._file = project.sources, file
        self._search_directories = [*filter(None, [video_directory]), *base_directories]

    def resolve_argument(self, source: str) -> SourceRecord:
        """Resolve `--source`: a path, or the name of one of the project's videos."""
        if os.path.exists(source):
            return self._sources.add_source(Path(source))
        return self._sources.get_by_name(source)

    def resolve_reference(
        self, reference: MediaReference, other_references: Iterable[MediaReference] = ()
    ) -> SourceRecord:
        """Find or add the video. `other_references` are the file's other videos."""
        groups = self._iter_candidate_groups(reference, list(other_references))
        if reference.fingerprint:
            return self._resolve_fingerprint(reference, groups)
        for candidates in filter(None, groups):
            if len({candidate.fingerprint for candidate in candidates}) > 1:
                raise self._make_ambiguity_error(reference, candidates)
            return self._get_or_add_record(candidates)
        same_name_candidates = [
            c for c in self._list_records(reference) if _compute_match_score(reference, c.path)
        ]
        if len({candidate.fingerprint for candidate in same_name_candidates}) > 1:
            raise self._make_ambiguity_error(reference, same_name_candidates)
        raise self._make_error(reference, "is not found")

    def select_reference(
        self, references: Sequence[MediaReference], record: SourceRecord
    ) -> list[int]:
        """Return the indices of the `references` that match `record` best, if any does."""

        def compute_score(reference: MediaReference) -> tuple[bool, bool, int]:
            paths = map(
                os.path.realpath, self._iter_referenced_paths(reference, include_names=True)
            )
            return (
                reference.fingerprint == record.fingerprint != "",
                os.path.realpath(record.path) in paths,
                _compute_match_score(reference, record.path),
            )

        scores = list(map(compute_score, references))
        return [index for index, score in enumerate(scores) if any(score) and score == max(scores)]

    def _resolve_fingerprint(
        self, reference: MediaReference, groups: Iterable[list[_Candidate]]
    ) -> SourceRecord:
        mismatches = []
        for candidates in groups:
            if matches := [c for c in candidates if c.fingerprint == reference.fingerprint]:
                return self._get_or_add_record(matches)
            mismatches += candidates
        renamed = [c for c in self._list_records() if c.fingerprint == reference.fingerprint]
        if renamed and not mismatches:
            return self._get_or_add_record(renamed)
        if renamed:  # either the video was renamed, or the name in the file was edited
            raise self._make_ambiguity_error(reference, [renamed[0], mismatches[0]])
        if mismatches:
            cause = f"has a different fingerprint from {mismatches[0].path}"
            raise self._make_error(reference, cause)
        raise self._make_error(reference, "is not found")

    def _iter_candidate_groups(
        self, reference: MediaReference, other_references: list[MediaReference]
    ) -> Iterator[list[_Candidate]]:
        """Yield by priority: the stated paths, the name in each search directory, the project."""
        if not reference.paths:
            yield self._list_records()
            return
        records = self._list_records(reference)

        def is_compatible(candidate: _Candidate) -> bool:
            score = _compute_match_score(reference, candidate.path)
            if not score or candidate.fingerprint == reference.fingerprint != "":
                return score > 0
            for other in other_references:
                in_other_directory = _list_directories(other) != _list_directories(reference)
                if _compute_match_score(other, candidate.path) + in_other_directory > score:
                    return False
            directory = self._file.absolute().parent  # of a name that states none
            names = (n if split_path(n)[:-1] else str(directory / n) for n in reference.paths)
            return not any(is_sibling_directory(name, candidate.path) for name in names)

        yield _find_candidates(self._iter_referenced_paths(reference), records)
        search_candidates = _find_candidates(self._iter_search_paths(reference), records)
        # A bare name in a table may be a path from the project's directory, so it is exact.
        exact_paths = set(self._iter_referenced_paths(reference, include_names=True))
        yield _prefer_records(
            [c for c in search_candidates if c.path in exact_paths or is_compatible(c)]
        )
        name_matches = list(filter(is_compatible, records))
        if not reference.fingerprint:
            scores = [_compute_match_score(reference, candidate.path) for candidate in name_matches]
            name_matches = [
                c for c, score in zip(name_matches, scores, strict=True) if score == max(scores)
            ]
        yield name_matches

    def _iter_referenced_paths(
        self, reference: MediaReference, include_names: bool = False
    ) -> Iterator[Path]:
        for name in reference.paths:
            if include_names or re.search(r"[/\\]", name):
                for directory in self._search_directories:
                    yield from (directory / spelling for spelling in _list_path_variants(name))

    def _iter_search_paths(self, reference: MediaReference) -> Iterator[Path]:
        for name in (PureWindowsPath(path).name for path in reference.paths):
            has_suffix = name.lower().endswith(VIDEO_SUFFIXES + IMAGE_SUFFIXES)
            suffixes = [""] if has_suffix else [*VIDEO_SUFFIXES, *map(str.upper, VIDEO_SUFFIXES)]
            for directory in self._search_directories:
                for spelling in _list_path_variants(name):
                    yield from (directory / f"{spelling}{suffix}" for suffix in suffixes)

    def _list_records(self, reference: MediaReference | None = None) -> list[_Candidate]:
        """Return the project's sources, or only those whose file name may match `reference`."""
        records = self._sources.list_records()
        if reference:
            stems = {_get_stem_prefix(name) for name in reference.paths}
            records = [record for record in records if _get_stem_prefix(record.name) in stems]
        return [_Candidate(record.path, record.fingerprint, record) for record in records]

    def _get_or_add_record(self, candidates: list[_Candidate]) -> SourceRecord:
        """Return the record of `candidates`, which share a fingerprint, or of a same-named copy."""
        if record := next(filter(None, (candidate.record for candidate in candidates)), None):
            return record
        path, digest = candidates[0].path, candidates[0].fingerprint
        for record in self._sources.list_records():
            is_copy = record.fingerprint == digest and record.path.name == path.name
            if is_copy and os.path.exists(record.path):
                return record
        return self._sources.add_source(path)

    def _make_ambiguity_error(
        self, reference: MediaReference, candidates: list[_Candidate]
    ) -> EyelineError:
        paths = list(dict.fromkeys(os.path.abspath(c.path) for c in candidates))  # noqa: PTH100
        if len(paths) == 1:
            cause = f"is ambiguous: {paths[0]} was replaced after it was added to the project"
        else:
            cause = f"is ambiguous: it matches {' and '.join(paths[:3])}"
        return self._make_error(reference, cause)

    def _make_error(self, reference: MediaReference, cause: str) -> EyelineError:
        message = f"the video {reference.label} {cause}; give it with --source"
        return EyelineError(self._file, message)


def _compute_match_score(reference: MediaReference, path: Path) -> int:
    """Return the best `compute_path_match` score of `path` against the reference's paths."""
    return max((compute_path_match(name, path) for name in reference.paths), default=0)


def _list_directories(reference: MediaReference) -> list[list[str]]:
    return [split_path(name)[:-1] for name in reference.paths]


def _get_stem_prefix(path: str) -> str:
    """Return the case-folded file name of `path`, up to its first period."""
    name = path.replace("\\", "/").rstrip("/").rpartition("/")[2]
    return normalize("NFC", name).casefold().partition(".")[0]


def _list_path_variants(name: str) -> list[str]:
    """Return `name` with either slash and in both Unicode forms; macOS stores NFD names."""
    posix = name.replace("\\", "/")
    variants = dict.fromkeys([name, posix, normalize("NFC", posix), normalize("NFD", posix)])
    return [variant for variant in variants if "\0" not in variant]


def _find_candidates(paths: Iterable[Path], records: list[_Candidate]) -> list[_Candidate]:
    """Return the files at `paths`, and the records added from them even if now missing."""
    paths_by_target = {os.path.realpath(path): path for path in reversed(list(paths))}
    candidates = [
        _Candidate(paths_by_target[target], record.fingerprint, record.record)
        for record in records
        if record.fingerprint and (target := os.path.realpath(record.path)) in paths_by_target
    ]
    for path in filter(os.path.exists, paths_by_target.values()):
        with suppress(EyelineError):  # an unreadable file, or a directory without frames
            candidates.append(_Candidate(path, compute_fingerprint(path)))
    return candidates


def _prefer_records(candidates: list[_Candidate]) -> list[_Candidate]:
    """Of `talk.mov` and `talk.mp4` in one directory, keep the one that is in the project."""
    recorded = {candidate.path for candidate in candidates if candidate.record}
    stems = {path.with_suffix("") for path in recorded}
    return [c for c in candidates if c.path in recorded or c.path.with_suffix("") not in stems]


def is_sibling_directory(name: str, path: Path) -> bool:
    """Return whether `name` and `path` are in sibling directories, such as day1 and day2."""
    directory = Path(os.path.abspath(path)).parent  # noqa: PTH100
    name_parts, directory_parts = split_path(name)[-2:-1], split_path(directory.name)
    if not name_parts or name_parts == directory_parts:
        return False
    differs_by_number = re.sub(r"\d+", "", name_parts[0]) == re.sub(
        r"\d+", "", "".join(directory_parts)
    )
    sibling = directory.parent / PureWindowsPath(name).parent.name
    return differs_by_number or os.path.exists(sibling / PureWindowsPath(name).name)
