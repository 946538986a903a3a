"""Parser of ELAN tiers, which derives the times of dependent annotations as ELAN does."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from graphlib import TopologicalSorter
from xml.etree.ElementTree import Element

from eyeline.formats.csv_reader import parse_int

type Span = tuple[float, float]  # start and end, in milliseconds


@dataclass(frozen=True)
class TierAnnotation:
    id: str
    start_s: float | None  # on the document's time axis; None if it cannot be estimated
    end_s: float | None
    value: str


@dataclass(frozen=True)
class Tier:
    name: str
    annotator: str
    participant: str
    annotations: list[TierAnnotation]


def read_tiers(root: Element) -> list[Tier]:
    """Raises ValueError for an invalid time value or a cycle of parent tiers."""
    slot_times: dict[str, float] = {
        slot.get("TIME_SLOT_ID", ""): parse_int(value.strip(), "time")
        for slot in root.iterfind("TIME_ORDER/TIME_SLOT")
        if (value := slot.get("TIME_VALUE"))
    }
    spans: dict[str, Span] = {}
    for tier in _sort_parents_first(root.findall("TIER")):
        aligned = tier.findall("ANNOTATION/ALIGNABLE_ANNOTATION")
        slot_pairs = [(a.get("TIME_SLOT_REF1", ""), a.get("TIME_SLOT_REF2", "")) for a in aligned]
        _interpolate_slots(dict(slot_pairs), slot_times)
        for element, (start, end) in zip(aligned, slot_pairs, strict=True):
            with suppress(KeyError):
                spans[_get_id(element)] = slot_times[start], slot_times[end]
        _subdivide_parents(tier.findall("ANNOTATION/REF_ANNOTATION"), spans)
    ids = [_get_id(element) for element in root.iterfind("TIER/ANNOTATION/*")]
    if len(set(ids)) < len(ids):
        raise ValueError("two annotations have the same ANNOTATION_ID")

    def read_annotation(element: Element) -> TierAnnotation:
        span = spans.get(_get_id(element))
        start_s, end_s = (span[0] / 1000, span[1] / 1000) if span else (None, None)
        value = element.findtext("ANNOTATION_VALUE", "").strip()
        return TierAnnotation(_get_id(element), start_s, end_s, value)

    return [
        Tier(
            tier.get("TIER_ID", ""),
            tier.get("ANNOTATOR", ""),
            tier.get("PARTICIPANT", ""),
            list(map(read_annotation, tier.iterfind("ANNOTATION/*"))),
        )
        for tier in root.iterfind("TIER")
    ]


def _get_id(annotation: Element) -> str:
    return annotation.get("ANNOTATION_ID", "")


def _sort_parents_first(tiers: list[Element]) -> list[Element]:
    tiers_by_id = {tier.get("TIER_ID", ""): tier for tier in tiers}
    parents = {tier: tiers_by_id.get(tier.get("PARENT_REF", "\0")) for tier in tiers}
    graph = {tier: [] if parent is None else [parent] for tier, parent in parents.items()}
    return list(TopologicalSorter(graph).static_order())


def _interpolate_slots(next_slots: dict[str, str], slot_times: dict[str, float]) -> None:
    """Space the unaligned slots of a time subdivision evenly between their aligned neighbors."""
    for first_slot in [slot for slot in next_slots if slot in slot_times]:
        unaligned, slot = [], next_slots.pop(first_slot)
        while slot not in slot_times and slot in next_slots:
            unaligned.append(slot)
            slot = next_slots.pop(slot)
        if slot in slot_times:
            step = (slot_times[slot] - slot_times[first_slot]) / (len(unaligned) + 1)
            for index, unaligned_slot in enumerate(unaligned, 1):
                slot_times[unaligned_slot] = slot_times[first_slot] + index * step


def _subdivide_parents(annotations: list[Element], spans: dict[str, Span]) -> None:
    """Give the children of each parent equal parts of it, in PREVIOUS_ANNOTATION order."""
    children_by_parent = defaultdict[str, dict[str, list[str]]](dict)
    for element in annotations:
        previous = [*filter(None, [element.get("PREVIOUS_ANNOTATION")])]
        children_by_parent[element.get("ANNOTATION_REF", "")][_get_id(element)] = previous
    for parent, children in children_by_parent.items():
        if parent in spans:
            start, end = spans[parent]
            step = (end - start) / len(children)
            ordered = filter(children.__contains__, TopologicalSorter(children).static_order())
            for index, child in enumerate(ordered):
                spans[child] = start + index * step, start + (index + 1) * step
