"""The review queue: an order of items that stays fixed until it is rebuilt."""

import json
from dataclasses import dataclass, replace

import numpy as np

from eyeline.review.consensus import has_merged_verdicts
from eyeline.review.items import refresh_items
from eyeline.storage import review_items
from eyeline.storage.project import Project
from eyeline.structures.review_queue import QueueFilter, QueueOrder, is_label_item
from eyeline.utils.json_records import from_stored_dict, to_stored_value


@dataclass
class ReviewQueue:
    filter: QueueFilter
    item_ids: np.ndarray
    position: int = 0
    unranked_count: int = 0  # items that were unanalyzed when the queue was built

    @classmethod
    def from_filter(cls, project: Project, queue_filter: QueueFilter) -> ReviewQueue:
        refresh_items(project)
        if project.blind:  # priority order and reasons would reveal the predictions
            blind_order = (
                QueueOrder.RANDOM
                if queue_filter.order == QueueOrder.PRIORITY
                else queue_filter.order
            )
            queue_filter = replace(queue_filter, reason=0, order=blind_order)
        keys = review_items.load_sort_keys(project, queue_filter)
        if queue_filter.order == QueueOrder.RANDOM:
            return cls(queue_filter, np.random.default_rng().permutation(keys.item_ids))
        columns = [keys.frames, keys.seconds, keys.source_ids]
        if queue_filter.order == QueueOrder.PRIORITY:
            columns.append(-keys.priorities)
        item_ids = keys.item_ids[np.lexsort(columns)]
        return cls(queue_filter, item_ids, unranked_count=keys.count_unanalyzed())

    @classmethod
    def from_saved_state(cls, project: Project) -> ReviewQueue:
        """Restore the saved queue without items that no longer exist, or else build a new one."""
        item_ids, filter_json = project.get_state("queue"), project.get_state("filter")
        queue_filter = from_stored_dict(QueueFilter, json.loads(filter_json or "{}"))
        if not item_ids:
            return cls.from_filter(project, queue_filter)
        refresh_items(project)
        item_ids = np.frombuffer(item_ids, "<i8")
        interval_ids = review_items.load_interval_item_ids(project)
        is_present = is_label_item(item_ids) | np.isin(item_ids, interval_ids)
        position = int(is_present[: project.get_state("position")].sum())
        return (
            cls(queue_filter, item_ids[is_present], position, project.get_state("unranked"))
            if is_present.any()
            else cls.from_filter(project, queue_filter)
        )

    def save_state(self, project: Project) -> None:
        item_ids = self.item_ids.astype("<i8").tobytes()
        filter_json = json.dumps(to_stored_value(self.filter))
        project.set_state(
            queue=item_ids, filter=filter_json, position=self.position, unranked=self.unranked_count
        )

    def load_annotated_mask(self, project: Project) -> np.ndarray:
        """Return whether each item has a valid verdict, or an adjudication if it is disputed."""
        has_verdict = np.isin(self.item_ids, review_items.load_annotated_item_ids(project))
        if not has_merged_verdicts(project):
            return has_verdict
        disputed_ids, adjudicated_ids = review_items.load_disputed_item_ids(project)
        is_disputed = np.isin(self.item_ids, disputed_ids)
        return np.where(is_disputed, np.isin(self.item_ids, adjudicated_ids), has_verdict)


@dataclass(frozen=True)
class QueueStatistics:
    video_names: list[str]
    missing_count: int  # labels without their video or boxes

    @classmethod
    def from_project(cls, project: Project) -> QueueStatistics:
        missing_count = review_items.count_items_without_source(project)
        return cls(review_items.list_item_videos(project), missing_count)
