"""Reader and writer of ELAN .eaf documents with one tier per pair."""

import json
import mimetypes
import os
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from graphlib import CycleError
from pathlib import Path, PureWindowsPath
from typing import Any
from urllib.parse import unquote
from xml.etree.ElementTree import Element

import numpy as np

from eyeline.errors import EyelineError
from eyeline.formats.csv_reader import (
    ANSWER_WORDS,
    ParseResult,
    parse_answer,
    parse_entries,
    parse_float,
)
from eyeline.formats.elan_tiers import Tier, TierAnnotation, read_tiers
from eyeline.formats.frame_lookup import FrameLookup
from eyeline.formats.interval_table import ONLY_PROPOSALS_MESSAGE
from eyeline.formats.xml_io import add_element, read_xml, write_xml
from eyeline.structures.annotations import Answer, get_timestamp
from eyeline.structures.exported import ExportedPerson, SourcePairs
from eyeline.structures.identity import normalize_name
from eyeline.structures.imported import ImportedInterval, MediaReference, PersonMetadata

LINGUISTIC_TYPE, PROPOSAL_PREFIX = "LAEO", "model: "
CAPTION_PROPERTY, HEADS_PROPERTY = "eyeline", "eyeline heads"  # properties of the header
NAMES_PROPERTY = "eyeline names"  # one per line: names not generated from track numbers
FINGERPRINT_PROPERTY = "eyeline fingerprint"  # followed by a space and the video's file name
_ARROW_PATTERN = re.compile("↔|<->")
_FILE_URL_PREFIX = re.compile(
    r"^file:(?://(?![A-Za-z]:)[^/]*|//)?(?:/(?=[A-Za-z]:))?", re.IGNORECASE
)
_SCHEMA_ATTRIBUTE = "{http://www.w3.org/2001/XMLSchema-instance}noNamespaceSchemaLocation"


@dataclass(frozen=True)
class LinkedMedia:
    reference: MediaReference
    origin_s: float = 0  # the media time at the start of the document's time axis
    is_video: bool = True


@dataclass(frozen=True)
class TierSelection:
    tiers: list[Tier]
    skipped_names: list[str]  # non-empty tiers named `A & B` that are not pair tiers
    ambiguous_names: list[str]  # the skipped tiers that have a known person or an answer


class EafDocument:
    def __init__(self, path: Path) -> None:
        self.path, root = path, read_xml(path, "ANNOTATION_DOCUMENT")
        self._properties = {p.get("NAME"): p.text or "" for p in root.iterfind("HEADER/PROPERTY")}
        for header in root.iterfind("HEADER"):
            if (units := header.get("TIME_UNITS", "milliseconds")) != "milliseconds":
                raise EyelineError(path, f"TIME_UNITS is {units[:40]!r}; expected 'milliseconds'")
        try:
            media = list(map(self._read_media, root.iterfind("HEADER/MEDIA_DESCRIPTOR")))
            self.tiers = read_tiers(root)
        except CycleError as error:
            raise EyelineError(path, "tiers or annotations form a reference cycle") from error
        except ValueError as error:
            raise EyelineError(path, str(error)[:200]) from error
        media.sort(key=lambda item: not item.is_video)
        self.media = media or [LinkedMedia(MediaReference())]

    def _read_media(self, descriptor: Element) -> LinkedMedia:
        urls = filter(None, map(descriptor.get, ("RELATIVE_MEDIA_URL", "MEDIA_URL")))
        paths = [_FILE_URL_PREFIX.sub("", url) for url in urls]
        # ELAN does not percent-encode paths. Other programs, and earlier exports, do.
        if not any(os.path.exists(self.path.parent / path) for path in paths):
            paths += map(unquote, paths.copy())
        keys = (f"{FINGERPRINT_PROPERTY} {PureWindowsPath(path).name}" for path in paths)
        fingerprint = next(filter(None, map(self._properties.get, keys)), "").strip()
        return LinkedMedia(
            MediaReference(tuple(dict.fromkeys(paths)), fingerprint),
            parse_float(descriptor.get("TIME_ORIGIN") or "0", "TIME_ORIGIN") / 1000,
            not descriptor.get("MIME_TYPE", "").startswith("audio"),
        )

    def select_media(self, indices: list[int]) -> LinkedMedia:
        """Return the linked file at `indices`, or any video. All must have one TIME_ORIGIN."""
        videos = [item for item in self.media if item.is_video] or self.media
        matches = [self.media[index] for index in indices] or videos
        if len({item.origin_s for item in matches}) > 1:
            labels = ", ".join(item.reference.label for item in matches[:5])
            cause = "have different TIME_ORIGIN values; give one of them as --source"
            raise EyelineError(self.path, f"the linked files {labels} {cause}")
        return matches[0]

    def read_person_metadata(self, media: LinkedMedia) -> PersonMetadata:
        """Read the header properties of an export. Boxes apply only to the exported video."""
        exported = next((item for item in self.media if item.reference.fingerprint), self.media[0])
        reference_boxes: dict[str, list[Any]] = {}
        with suppress(
            AttributeError, IndexError, OverflowError, RecursionError, TypeError, ValueError
        ):
            stored_boxes = json.loads(self._properties.get(HEADS_PROPERTY, "{}")).items()
            box_arrays = {name: np.array(rows, float).reshape(-1, 5) for name, rows in stored_boxes}
            reference_boxes = {
                name: [[int(row[0]), row[1:]] for row in sorted(rows.tolist())]
                for name, rows in box_arrays.items()
                if (np.abs(rows) < 1e9).all() and media is exported
            }
        return PersonMetadata(
            reference_boxes, self._properties.get(NAMES_PROPERTY, "").splitlines()
        )

    def select_tiers(
        self,
        tier_names: Collection[str],
        yes_values: Collection[str],
        known_names: Collection[str],
    ) -> TierSelection:
        """Select the tiers in `tier_names`, or else the pair tiers.

        `&` and `+` also occur in titles such as "Notes & Comments". Such a tier is a pair tier
        only if both names are known people, or at least half of its non-blank values are answers.
        """
        if tier_names:
            if missing := set(tier_names) - {tier.name for tier in self.tiers}:
                raise self._make_tier_error(f"has no tier {min(missing)!r}")
            return TierSelection([t for t in self.tiers if t.name in tier_names], [], [])
        answer_words = {word for values in ANSWER_WORDS.values() for word in values} - {"?"}
        answer_words |= {value.casefold() for value in yes_values}

        def compute_answer_fraction(tier: Tier) -> float:
            values = [
                annotation.value.removeprefix(PROPOSAL_PREFIX).casefold()
                for annotation in tier.annotations
            ]
            return sum(value in answer_words for value in values) / max(sum(map(bool, values)), 1)

        pairs = [(tier, names) for tier in self.tiers if (names := _parse_pair(tier.name))]
        person_names = {*known_names, *(tier.participant for tier in self.tiers)}
        for tier, names in pairs:
            if _ARROW_PATTERN.search(tier.name) or compute_answer_fraction(tier) >= 0.5:
                person_names.update(names)
        person_names = {normalize_name(name) for name in person_names}
        selected, skipped_names, ambiguous_names = [], [], []
        for tier, names in pairs:
            is_known = [normalize_name(name) in person_names for name in names]
            if all(is_known):
                selected.append(tier)
            elif tier.annotations:
                skipped_names.append(tier.name)
                if any(is_known) or compute_answer_fraction(tier):
                    ambiguous_names.append(tier.name)
        if not selected:
            raise self._make_tier_error("no tier has answers and is named after two people")
        return TierSelection(selected, skipped_names, ambiguous_names)

    def _make_tier_error(self, cause: str) -> EyelineError:
        tier_list = ", ".join(repr(tier.name) for tier in self.tiers[:20]) or "none"
        return EyelineError(self.path, f"{cause}; choose one with --tier from {tier_list}")

    def read_intervals(
        self,
        tiers: Sequence[Tier],
        frame_lookup: FrameLookup,
        origin_s: float,
        yes_values: Collection[str],
    ) -> ParseResult[ImportedInterval]:
        yes_words = {"", *(value.casefold() for value in yes_values)}

        def read_annotation(entry: tuple[Tier, TierAnnotation]) -> list[ImportedInterval]:
            tier, annotation = entry
            value, start_s, end_s = annotation.value, annotation.start_s, annotation.end_s
            if value.startswith(PROPOSAL_PREFIX):
                return []
            verdict = Answer.YES if value.casefold() in yes_words else parse_answer(value)
            if start_s is None or end_s is None:
                raise ValueError("the annotation has no time alignment")
            first_frame, last_frame = frame_lookup.find_frames(start_s + origin_s, end_s + origin_s)
            names = _parse_pair(tier.name) or ("A", "B")
            location = _format_location(tier, annotation)
            return [
                ImportedInterval(location, names, first_frame, last_frame, verdict, tier.annotator)
            ]

        entries = (
            (_format_location(t, tier_annotation), (t, tier_annotation))
            for t in tiers
            for tier_annotation in t.annotations
        )
        parsed = parse_entries(self.path, entries, read_annotation, ONLY_PROPOSALS_MESSAGE)
        parsed.skipped_count += sum(
            len(tier.annotations) for tier in self.tiers if tier not in tiers
        )
        return parsed


def _parse_pair(tier_name: str) -> tuple[str, str] | None:
    """Split at the most specific separator, as a name may contain the others."""
    separator = "↔" if "↔" in tier_name else "<->" if "<->" in tier_name else "[&+]"
    names = [name.strip() for name in re.split(separator, tier_name)]
    is_pair = len(names) == 2 and all(names) and len(set(map(normalize_name, names))) == 2
    return (names[0], names[1]) if is_pair else None


def _format_location(tier: Tier, annotation: TierAnnotation) -> str:
    time_suffix = "" if annotation.start_s is None else f" at {annotation.start_s:g} s"
    return f"tier {tier.name[:60]!r}, annotation {annotation.id[:20]}{time_suffix}"


def write_eaf(source_pairs: SourcePairs, path: Path) -> int:
    """Return the annotation count. Predictions have PROPOSAL_PREFIX, so imports skip them."""
    source, people = source_pairs.source, source_pairs.people
    root_attributes = {"AUTHOR": "", "DATE": get_timestamp(), "FORMAT": "3.0", "VERSION": "3.0"}
    root_attributes[_SCHEMA_ATTRIBUTE] = "http://www.mpi.nl/tools/elan/EAFv3.0.xsd"
    root = Element("ANNOTATION_DOCUMENT", root_attributes)
    header = add_element(root, "HEADER", TIME_UNITS="milliseconds")
    time_order = add_element(root, "TIME_ORDER")
    _add_media_descriptor(header, source.path, path)
    slots, names = list[tuple[int, str]](), _build_unique_names(people)
    for pair in source_pairs.pairs:
        tier = add_element(
            root,
            "TIER",
            TIER_ID=" ↔ ".join(names[identity_id] for identity_id in pair.identity_ids),
            LINGUISTIC_TYPE_REF=LINGUISTIC_TYPE,
            ANNOTATOR=", ".join(pair.reviewers),
        )
        for start_s, end_s, answer in pair.segments:
            start_slot, end_slot = f"ts{len(slots) + 1}", f"ts{len(slots) + 2}"
            slots += [(round(1000 * start_s), start_slot), (round(1000 * end_s), end_slot)]
            aligned = add_element(
                add_element(tier, "ANNOTATION"),
                "ALIGNABLE_ANNOTATION",
                ANNOTATION_ID=f"a{len(slots) // 2}",
                TIME_SLOT_REF1=start_slot,
                TIME_SLOT_REF2=end_slot,
            )
            value = PROPOSAL_PREFIX * source_pairs.is_predicted + answer
            add_element(aligned, "ANNOTATION_VALUE", value)
    for milliseconds, slot in sorted(slots):
        add_element(time_order, "TIME_SLOT", TIME_SLOT_ID=slot, TIME_VALUE=milliseconds)
    add_element(root, "LINGUISTIC_TYPE", LINGUISTIC_TYPE_ID=LINGUISTIC_TYPE, TIME_ALIGNABLE="true")
    boxes_by_name = {name: people[key].reference_boxes.tolist() for key, name in names.items()}
    properties = {
        CAPTION_PROPERTY: source.caption,
        HEADS_PROPERTY: json.dumps(boxes_by_name),
        NAMES_PROPERTY: "\n".join(name for key, name in names.items() if people[key].is_named),
        f"{FINGERPRINT_PROPERTY} {PureWindowsPath(source.name).name}": source.fingerprint,
        "lastUsedAnnotationId": len(slots) // 2,
    }
    for name, text in properties.items():
        add_element(header, "PROPERTY", text, NAME=name)
    write_xml(root, path)
    return len(slots) // 2


def _build_unique_names(people: dict[int, ExportedPerson]) -> dict[int, str]:
    """Return a distinct name for each identity id, because tier names must be unique."""
    names: dict[int, str] = {}
    for identity_id, person in sorted(people.items()):
        name = person.name.replace("↔", "-")
        is_duplicate = normalize_name(name) in map(normalize_name, names.values())
        names[identity_id] = f"{name} ({person.number})" if is_duplicate else name
    return names


def _add_media_descriptor(header: Element, video_path: Path, eaf_path: Path) -> None:
    """Link `video_path` as ELAN does, without percent-encoding."""
    mime_type, path = mimetypes.guess_file_type(video_path)[0] or "video/*", video_path.as_posix()
    url = f"file:{path}" if path.startswith("//") else f"file:///{path.lstrip('/')}"
    attributes = {"MEDIA_URL": url, "MIME_TYPE": mime_type}
    with suppress(ValueError):  # the paths are on different drives
        relative_path = Path(os.path.relpath(video_path, eaf_path.resolve().parent)).as_posix()
        attributes["RELATIVE_MEDIA_URL"] = (
            relative_path if relative_path[:3] == "../" else f"./{relative_path}"
        )
    add_element(header, "MEDIA_DESCRIPTOR", **attributes)
