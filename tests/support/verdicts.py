"""Verdicts on the demo clip."""

import numpy as np

from eyeline.annotation.identities import IdentityMap
from eyeline.annotation.interval_editor import IntervalEditor
from eyeline.annotation.timeline import PairTimeline
from eyeline.storage.history import EditHistory
from eyeline.structures.annotations import Answer

FRAME_TIMES_S = np.arange(1000) / 25
# Mutual gaze as scripted by ROLES in recipes/make_demo.py. People are indexed from left to right.
LAEO_INTERVALS_S = {(0, 2): (0.8, 3.8), (0, 1): (4.4, 7.2), (1, 2): (7.8, 10.8)}
HEAD_TURN_S = 0.55


def add_verdict(
    predictions, track_ids, first_frame, last_frame, answer=Answer.YES, method="timeline"
):
    edit = IntervalEditor(PairTimeline(IdentityMap(predictions)), FRAME_TIMES_S).overwrite_range(
        track_ids, first_frame, last_frame, answer, method
    )
    EditHistory(predictions.project).apply_edit(edit)


def add_scripted_verdicts(predictions, method="queue"):
    """Add single-frame verdicts from the demo's script, except during head turns.

    `predictions` supplies only the track ids; no answer depends on the model's gaze.
    """
    editor = IntervalEditor(PairTimeline(IdentityMap(predictions)), FRAME_TIMES_S)
    for frame_index in range(0, 300, 3):
        heads = sorted(predictions.load_scene(frame_index).heads, key=lambda head: head.box)
        assert len(heads) == 3
        time_s = FRAME_TIMES_S[frame_index]
        for person_indices, (start_s, end_s) in LAEO_INTERVALS_S.items():
            if start_s + HEAD_TURN_S <= time_s < end_s:
                answer = Answer.YES
            elif frame_index % 15 == 0 and not start_s <= time_s < end_s + HEAD_TURN_S:
                answer = Answer.NO
            else:
                continue
            track_ids = tuple(sorted(heads[index].track for index in person_indices))
            edit = editor.overwrite_range(track_ids, frame_index, frame_index, answer, method)
            EditHistory(predictions.project).apply_edit(edit)
