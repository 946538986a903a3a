from itertools import combinations

import numpy as np
import pytest

from eyeline.analysis import reidentification as reid
from eyeline.annotation.identities import IdentityMap
from eyeline.annotation.identity_suggestions import (
    MAX_SAMPLE_COUNT,
    AppearanceSampler,
    dismiss_suggestion,
    resolve_suggestion,
    suggest_identities,
)
from eyeline.annotation.timeline import PairTimeline
from eyeline.annotation.track_editor import TrackEditor
from eyeline.storage.history import EditHistory
from support.tracks import remap_track_ids


class SuggestionHarness:
    def __init__(self, predictions, method, source, scenes):
        self.predictions, self.history = predictions, EditHistory(predictions.project)
        self.method, self.source, self.scenes = method, source, scenes
        self.sampler = AppearanceSampler(source)

    def reanalyze(self, map_track_id):
        self.predictions.reset_analysis(self.method, self.source)
        self.predictions.add_scenes(list(remap_track_ids(self.scenes, map_track_id)))

    def suggest(self, include_weak=False):
        """Return the suggestions by their pair of identity ids."""
        identities, samples = IdentityMap(self.predictions), {}
        for batch in self.sampler.sample_segments(identities):
            samples |= batch
        suggestions = suggest_identities(identities, samples)
        return {
            resolve_suggestion(identities, s): s for s in suggestions if s.is_likely or include_weak
        }

    def edit(self, operation, *arguments):
        editor = TrackEditor(PairTimeline(IdentityMap(self.predictions)), self.source.times)
        self.history.apply_edit(operation(editor, *arguments))


@pytest.fixture
def harness(predictions, analyzer, demo_source, demo_scenes):
    """The demo's three people, as tracks 1 to 3 and, from frame 150, as tracks 11 to 13."""
    harness = SuggestionHarness(predictions, analyzer.method, demo_source, demo_scenes)
    harness.reanalyze(lambda track_id, frame_index: track_id + 10 * (frame_index >= 150))
    return harness


def test_confirming_all_suggestions_leaves_one_identity_per_person(harness):
    harness.reanalyze(lambda track_id, frame_index: track_id + 10 * (frame_index // 75))
    suggestions = harness.suggest()
    assert len(suggestions) == 9 and all(a % 10 == b % 10 for a, b in suggestions)
    for suggestion in suggestions.values():
        identity_ids = resolve_suggestion(IdentityMap(harness.predictions), suggestion)
        harness.edit(TrackEditor.merge_tracks, *identity_ids)
        assert resolve_suggestion(IdentityMap(harness.predictions), suggestion) is None
    assert len({s.identity_id for s in IdentityMap(harness.predictions).list_segments()}) == 3
    assert harness.suggest() == {}
    harness.history.undo()
    assert len(harness.suggest()) == 1


def test_concurrent_tracks_are_never_joined_even_by_weak_matches(harness):
    harness.reanalyze(lambda track_id, frame: track_id + 10 * ((frame + 37 * track_id) // 90))
    frames = {
        track_id: set(range(first, last + 1))
        for track_id, first, last in harness.predictions.list_track_ranges()
    }
    clusters = {track_id: {track_id} for track_id in frames}
    suggestions = harness.suggest(include_weak=True)
    for a, b in suggestions:
        clusters |= dict.fromkeys(cluster := clusters[a] | clusters[b], cluster)
    assert len(suggestions) >= 6
    for cluster in clusters.values():
        assert all(frames[a].isdisjoint(frames[b]) for a, b in combinations(cluster, 2))


def test_different_people_in_consecutive_shots_are_not_suggested(harness):
    harness.reanalyze(lambda track_id, frame_index: track_id == frame_index // 100 + 1 and track_id)
    assert harness.suggest() == {} and len(harness.suggest(include_weak=True)) == 2


def test_dismissal_survives_reanalysis_with_other_track_ids(harness):
    dismiss_suggestion(harness.predictions, harness.suggest()[1, 11])
    assert set(harness.suggest()) == {(2, 12), (3, 13)}
    harness.reanalyze(lambda track_id, frame_index: 4 - track_id + 20 * (frame_index >= 150))
    assert set(harness.suggest()) == {(2, 22), (1, 21)}


def test_named_deleted_and_split_tracks_are_not_suggested(harness):
    suggestions = harness.suggest()
    harness.edit(TrackEditor.set_name, 1, "Ann")
    assert (-1, 11) in harness.suggest()
    harness.edit(TrackEditor.set_name, 11, "Her twin")
    harness.edit(TrackEditor.delete_track, 12, 200)
    assert set(harness.suggest()) == {(3, 13)}
    identities = IdentityMap(harness.predictions)
    assert [key for key, s in suggestions.items() if resolve_suggestion(identities, s)] == [(3, 13)]
    harness.edit(TrackEditor.split_track, 3, 75)
    assert [later_id for _, later_id in harness.suggest()] == [13]


def test_sampler_decodes_few_frames_once_and_can_be_cancelled(harness, monkeypatch):
    decoded_frames, read_frames = [], harness.source.read_selected_frames

    def record_frames(frame_indices):
        decoded_frames.extend(frame_indices)
        return read_frames(frame_indices)

    monkeypatch.setattr(harness.source, "read_selected_frames", record_frames)
    assert harness.suggest() == harness.suggest() != {}
    assert 0 < len(decoded_frames) <= 2 * MAX_SAMPLE_COUNT
    harness.sampler.cancel_event.set()
    assert harness.suggest() == {}


def test_letterbox_bar_counts_as_missing_not_as_black_clothing(demo_source, demo_scenes):
    image, box = next(demo_source.read_frames()).image, np.array(demo_scenes[0].heads[0].box)
    cropped = image[: int(box[3]) - 4]
    letterboxed = np.pad(cropped, ((0, 300), (0, 0), (0, 0)))
    full, *partial = (reid.compute_person_descriptor(i, box) for i in (image, cropped, letterboxed))
    for descriptor in partial:
        assert np.isnan(descriptor).all(axis=1).tolist() == [False, False, True, True]
        assert (
            0 < reid.compute_match_scores(full, descriptor) < reid.compute_match_scores(full, full)
        )
