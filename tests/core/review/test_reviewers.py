import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import eyeline
from eyeline.annotation.corrections import SceneCorrections
from eyeline.annotation.pose_editor import set_pose_keyframe, set_split_screen
from eyeline.datasets.project_labels import load_training_labels
from eyeline.errors import EyelineError
from eyeline.jobs.exporting import ExportJob
from eyeline.review.agreement import compute_kappa, count_event_agreement, count_frame_agreement
from eyeline.review.consensus import ConsensusRow
from eyeline.review.items import ItemSegment, build_verdict_edit, load_item
from eyeline.review.queue import ReviewQueue
from eyeline.review.sharing import create_reviewer_copy, merge_verdicts, set_blind
from eyeline.storage.annotations import load_annotations
from eyeline.storage.history import EditHistory
from eyeline.storage.imported_labels import load_corrected_labels
from eyeline.storage.predictions import PredictionStore
from eyeline.storage.project import Project
from eyeline.structures.annotations import Adjudication, Answer, MergedVerdict, Verdict
from eyeline.structures.head_poses import get_head_pose
from eyeline.structures.review_queue import ItemState, QueueFilter, QueueOrder
from eyeline.utils.progress import WarningCollector
from support.annotations import annotate_spans, list_annotated_spans, load_timeline, name_track
from support.cli import read_csv_rows, run_cli
from support.exchange import StrictReporter, import_ava

DISAGREEMENT_FILTER = QueueFilter(state=ItemState.DISPUTED, order=QueueOrder.TIME)
ANSWER_CODE_PAIRS = st.lists(
    st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=40
)


def submit_item_verdict(project, item_id, answer):
    item = load_item(project, int(item_id))
    segment = item.segment or ItemSegment(0, 0, 0, 0, [])
    EditHistory(project).apply_edit(
        build_verdict_edit(project, item, segment, Answer(answer), "queue")
    )


def test_kappa_and_event_counts_match_reference_values():
    assert compute_kappa(np.array([[20, 5], [10, 15]])) == pytest.approx(0.4)
    assert compute_kappa(np.array([[0, 0], [0, 9]])) is None
    a, b = np.array([[*map(int, row)] for row in ("2112221122111001", "2211222222221111")])
    assert count_event_agreement(a, b)[:2, :2].tolist() == [[3, 1], [0, 3]]


@given(ANSWER_CODE_PAIRS)
def test_agreement_and_consensus_are_order_independent(both):
    a, b = np.array(both, np.int8).T
    for count_matrix in (count_frame_agreement, count_event_agreement):
        assert (count_matrix(a, b) == count_matrix(b, a).T).all()
    assert count_frame_agreement(a, b).sum() == ((a > 0) & (b > 0)).sum()
    row = ConsensusRow(0, {"a": a, "b": b}, 0 * a, 0.1)
    consensus = row.compute_consensus()
    assert (consensus == ConsensusRow(0, {"b": b, "a": a}, 0 * a, 0.1).compute_consensus()).all()
    assert (consensus == np.maximum(a, b))[(a == b) | (a * b == 0)].all()
    unresolved_frames = np.flatnonzero((consensus == 0) & (a + b > 0)).tolist()
    assert [
        f for first, last, _ in row.iter_disputes() for f in range(first, last + 1)
    ] == unresolved_frames


def test_merge_and_adjudication_produce_consensus(predictions, tmp_path):
    project, copy_path = predictions.project, tmp_path / "away/bo.eyeline"
    annotate_spans(project, (1, 3), (0, 39, "no"), (40, 89, "yes"), (90, 199, "no"))
    originals = load_annotations(project, Verdict)
    assert (
        run_cli("share", copy_path, "--project", project.path, "--reviewer", "Bo", "--blind").stderr
        == ""
    )
    assert originals[0].id.encode() not in copy_path.read_bytes()
    with Project.open(copy_path, "write", lock=False) as reviewer_project:
        assert list_annotated_spans(reviewer_project) == {} and not len(
            ReviewQueue.from_filter(reviewer_project, QueueFilter()).item_ids
        )
        with pytest.raises(EyelineError, match="stays so"):
            set_blind(reviewer_project, False)
        name_track(reviewer_project, 1, "Mother"), name_track(reviewer_project, 3, "Child")
        spans = (
            (20, 43, "no"),
            (44, 89, "yes"),
            (90, 149, "no"),
            (150, 169, "yes"),
            (170, 249, "no"),
        )
        annotate_spans(reviewer_project, (-1, -3), *spans)
        assert {verdict.reviewer for verdict in load_annotations(reviewer_project, Verdict)} == {
            "Bo"
        }
        corrections = SceneCorrections(PredictionStore(reviewer_project, 1))
        raw_scene = corrections.predictions.load_scene(0)
        EditHistory(reviewer_project).apply_edit(
            set_pose_keyframe(corrections, raw_scene, -1, get_head_pose(raw_scene.get_head(1)))
        )
    for _ in range(2):
        output = run_cli("merge", copy_path, "--project", project.path).stdout
        assert (
            "5 verdict(s) by Bo" in output and "1 fix(es) of head fits stay in their copy" in output
        )
    assert (
        load_annotations(project, Verdict) == originals
        and len(load_annotations(project, MergedVerdict)) == 5
    )

    frames, events = eyeline.agreement(project.path)
    assert (frames.count, frames.covered_s, frames.agreement) == (180, 7.2, round(156 / 180, 4))
    assert frames.kappa == pytest.approx(compute_kappa(np.array([[46, 4], [20, 110]])), abs=1e-4)
    assert (events.count, events.agreement) == (5, 0.8)
    assert "86.7%" in run_cli("agreement", "--project", project.path).stdout

    agreed_spans = [(0, 41, "no"), (42, 89, "yes")]
    assert list_annotated_spans(project, "consensus")["Child", "Mother"] == [
        *agreed_spans,
        (90, 149, "no"),
        (170, 249, "no"),
    ]
    assert "not settled" in eyeline.summary(project.path)[0].flags
    assert {
        label.answer for label in load_training_labels(project) if 150 <= label.frame < 170
    } == {"unsure"}
    (item_id,) = ReviewQueue.from_filter(project, DISAGREEMENT_FILTER).item_ids
    assert load_item(project, int(item_id)).segment.answers_by_reviewer == {
        project.reviewer: "no",
        "Bo": "yes",
    }
    submit_item_verdict(project, item_id, "no")
    assert list_annotated_spans(project, "consensus")["Child", "Mother"] == [
        *agreed_spans,
        (90, 249, "no"),
    ]
    assert ReviewQueue.from_filter(project, DISAGREEMENT_FILTER).load_annotated_mask(
        project
    ).tolist() == [True]
    assert (
        load_annotations(project, Verdict) == originals
        and len(load_annotations(project, Adjudication)) == 1
    )


def test_shared_labels_export_by_consensus(ava_directory, project):
    import_ava(
        project.path,
        [ava_directory / "labels.csv"],
        [ava_directory / "boxes.csv"],
        ava_directory / "videos",
        reporter=WarningCollector(),
    )
    for label, answer in ((1, "no"), (2, "yes")):
        submit_item_verdict(project, label, answer)
    create_reviewer_copy(project, ava_directory / "bo", "Bo", [1], False)
    with Project.open(ava_directory / "bo.eyeline", "write", lock=False) as reviewer_project:
        assert len(load_corrected_labels(reviewer_project)) == 9
        for label, answer in ((1, "no"), (2, "no"), (3, "yes")):
            submit_item_verdict(reviewer_project, label, answer)
        merge_verdicts(project, reviewer_project, StrictReporter())
    (labels,) = eyeline.agreement(project.path)
    assert (labels.unit, labels.count, labels.agreement) == ("labels", 2, 0.5)
    assert [row.answer for row in load_corrected_labels(project, use_consensus=True)[:3]] == [
        "no",
        "unsure",
        "yes",
    ]
    queue = ReviewQueue.from_filter(project, DISAGREEMENT_FILTER)
    assert (queue.item_ids.tolist(), queue.load_annotated_mask(project).tolist()) == ([2], [False])
    submit_item_verdict(project, 2, "no")
    assert [row.answer for row in load_corrected_labels(project)[:3]] == ["no", "yes", "no"]
    assert ExportJob("ava-laeo", ava_directory / "out.csv").run(project).basis == "consensus"
    assert [line[-1] for line in (ava_directory / "out.csv").read_text().split()[:3]] == [
        "0",
        "0",
        "1",
    ]
    assert [label.answer for label in load_training_labels(project)[:3]] == ["no", "no", "yes"]


def test_merge_ignores_duplicate_and_share_rejects_existing_path(predictions, tmp_path):
    project = predictions.project
    annotate_spans(project, (1, 3), (40, 89, "yes"))
    project.copy_to(tmp_path / "twin.eyeline")
    with Project.open(tmp_path / "twin.eyeline", "write", lock=False) as duplicate:
        assert "0 verdict(s)" in merge_verdicts(project, duplicate, StrictReporter())
    with pytest.raises(EyelineError, match="exists already"):
        create_reviewer_copy(project, duplicate.path, "Bo", [1], False)


def test_split_screen_excludes_scores_and_training_pairs(predictions, tmp_path):
    project = predictions.project
    annotate_spans(project, (1, 3), (40, 89, "yes"))
    assert (
        load_training_labels(project)
        and len(load_timeline(project).list_reviewable_intervals()) > 1
    )
    EditHistory(project).apply_edit(set_split_screen(project, [1], True))
    assert load_training_labels(project) == [] and list_annotated_spans(project, "model") == {}
    assert SceneCorrections(predictions).correct_scene(predictions.load_scene(60)).pairs == ()
    ExportJob("csv", tmp_path / "out.csv").run(project)
    (row,) = read_csv_rows(tmp_path / "out.csv")
    assert (row["verdict"], row["laeo"]) == ("yes", "") and "split screen" in row["flags"]
