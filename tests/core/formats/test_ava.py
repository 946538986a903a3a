import json
from contextlib import closing

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from eyeline.annotation.corrections import SceneCorrections
from eyeline.annotation.keyframe_matching import KeyframeMatches
from eyeline.errors import EyelineError
from eyeline.formats import ava as ava_format
from eyeline.formats.ava_media import AvaVideoType
from eyeline.geometry.head_body_matching import assign_heads
from eyeline.jobs.analysis_process import AnalyzerProcess
from eyeline.jobs.pending_analysis import PendingAnalysis
from eyeline.models.specs import ModelPaths
from eyeline.storage.history import EditHistory
from eyeline.storage.keyframes import find_keyframes
from eyeline.storage.predictions import PredictionStore
from eyeline.storage.project import Project
from eyeline.structures.annotations import Answer
from eyeline.structures.imported import LabelRow
from eyeline.structures.review_reasons import ReviewReason
from support.cli import read_csv_rows, run_cli
from support.exchange import import_ava
from support.paths import SHARED_DIRECTORY
from support.synthetic_video import decode_frame_index, generate_indexed_frames, write_video

SHARED_DATA_DIRECTORY = SHARED_DIRECTORY / "data"
requires_shared_data = pytest.mark.skipif(
    not SHARED_DATA_DIRECTORY.is_dir(), reason="needs AVA's files in ../shared"
)


def analyze_project(project):
    with closing(AnalyzerProcess(ModelPaths(), "auto", 0)) as process:
        return list(
            PendingAnalysis(
                project, process, lambda _, error: pytest.fail(str(error))
            ).analyze_all()
        )


def load_keyframe_matches(project, second):
    (keyframe,) = [k for k in find_keyframes(project) if k.source_id and k.second == second]
    predictions = PredictionStore(project, keyframe.source_id)
    return KeyframeMatches(
        keyframe, SceneCorrections(predictions), predictions.load_scene(keyframe.frame_index)
    )


@requires_shared_data
def test_ava_validation_file_round_trips_byte_for_byte(tmp_path):
    labels = SHARED_DATA_DIRECTORY / "formats/ava_laeo/ava_laeo_val.csv"
    project = tmp_path / "val.eyeline"
    for _ in range(2):
        result = run_cli("import", "ava-laeo", labels, "--project", project)
        assert (result.returncode, result.stderr) == (0, "")
        assert "34,354 pair label(s): 34,354 without video" in result.stdout
    assert run_cli("export", "ava-laeo", tmp_path / "out.csv", "--project", project).returncode == 0
    assert (tmp_path / "out.csv").read_bytes() == labels.read_bytes()


@requires_shared_data
@pytest.mark.parametrize("heads", [[], ["mgtr/ava_testScence.9Y_l9NsnYE0.json"]])
def test_ava_keyframe_matches_three_people_to_heads(tmp_path, heads):
    files = [
        SHARED_DATA_DIRECTORY / "formats" / name
        for name in ("ava_laeo/ava_laeo_val.9Y_l9NsnYE0.csv", *heads)
    ]
    boxes = [SHARED_DATA_DIRECTORY / "formats/ava/ava_val_v2.2.9Y_l9NsnYE0_1322-1324.csv"]
    import_ava(tmp_path / "p.eyeline", files, boxes, SHARED_DATA_DIRECTORY / "scenes")
    with Project.open(tmp_path / "p.eyeline", "write", lock=False) as project:
        analyze_project(project)
        keyframe_matches = load_keyframe_matches(project, 1323)
    assert len(keyframe_matches.scene.heads) == 3
    assert sorted(
        keyframe_matches.matches, key=lambda person_id: keyframe_matches.matches[person_id].head.box
    ) == [181, 179, 180]
    assert not any(match.is_ambiguous for match in keyframe_matches.matches.values())


def test_incremental_import_links_files_and_analyzes_only_keyframes(ava_directory):
    project = ava_directory / "p.eyeline"
    for arguments, expected in (
        ([ava_directory / "labels.csv"], "10 without video, 10 without boxes"),
        (["--videos", ava_directory / "videos"], "1 without video, 10 without boxes"),
    ):
        assert expected in run_cli("import", "ava-laeo", *arguments, "--project", project).stdout
    assert "Analysed 21 frame(s)" in run_cli("prepare", project).stdout
    result = run_cli(
        "import", "ava-laeo", "--boxes", ava_directory / "boxes.csv", "--project", project
    )
    assert "1 without video, 1 without boxes" in result.stdout
    assert "Analysed 0 frame(s)" in run_cli("prepare", project).stdout
    run_cli("export", "labels", ava_directory / "review.csv", "--project", project)
    review_rows = read_csv_rows(ava_directory / "review.csv")
    disagreeing = [
        (r["second"], r["person_a"], r["person_b"])
        for r in review_rows
        if "disagree" in r["reasons"]
    ]
    assert disagreeing == [("2", "7", "8"), ("6", "7", "8")]
    assert sum("two pairs" in row["reasons"] for row in review_rows) == 2


def test_ambiguous_match_is_untrainable_until_assigned(ava_directory):
    boxes = ava_directory / "boxes.csv"
    boxes.write_text(
        boxes.read_text()
        .replace("0.62,0.24,0.9,1", "0.38,0.24,0.86,1")
        .replace("0.38,0.28,0.6,1", "0.39,0.26,0.85,1")
    )
    import_ava(
        ava_directory / "p.eyeline",
        [ava_directory / "labels.csv"],
        [boxes],
        ava_directory / "videos",
    )
    with Project.open(ava_directory / "p.eyeline", "write", lock=False) as project:
        analyze_project(project)
        pair = load_keyframe_matches(project, 9).build_pairs()[9]
        assert (ReviewReason.AMBIGUOUS_HEAD in pair.reasons, pair.is_trainable) == (True, False)
        middle = sorted(load_keyframe_matches(project, 9).scene.heads, key=lambda head: head.box)[1]
        EditHistory(project).apply_edit(load_keyframe_matches(project, 9).assign_head(8, middle))
        pair = load_keyframe_matches(project, 9).build_pairs()[9]
        assert (pair.heads[0], pair.is_trainable) == (middle, True)


def test_imported_box_is_analyzed_without_detection(ava_directory):
    entry = {"file_name": "-talk_0001/0006.jpg", "width": 1280, "height": 720}
    entry["gt_bboxes"] = [{"tag": 1, "box": [690, 20, 110, 110]}]
    (ava_directory / "heads.json").write_text(json.dumps(entry))
    import_ava(
        ava_directory / "p.eyeline",
        [ava_directory / "labels.csv"],
        [ava_directory / "boxes.csv"],
        ava_directory / "videos",
    )
    with Project.open(ava_directory / "p.eyeline", "write", lock=False) as project:
        analyze_project(project)
        assert not load_keyframe_matches(project, 6).scene.find_head_by_box([345, 10, 400, 65])
        import_ava(project.path, [ava_directory / "heads.json"])
        assert sum(len(progress.scenes) for progress in analyze_project(project)) == 1
        assert load_keyframe_matches(project, 6).scene.find_head_by_box([345, 10, 400, 65])


def save_frames(directory, names):
    directory.mkdir(parents=True)
    for name, image in zip(names, generate_indexed_frames(len(names)), strict=True):
        Image.fromarray(image).save(directory / name, quality=95)


MEDIA_LAYOUTS = {
    "full video": (
        lambda f: write_video(
            f / "-v_1.MKV", generate_indexed_frames(200), times=np.arange(200) * 11
        ),
        82,
    ),
    "cut": (lambda f: write_video(f / "-v_1.mp4", generate_indexed_frames(200)), 50),
    "clip": (lambda f: write_video(f / "-v_1_00902.mp4", generate_indexed_frames(75)), 37),
    "SlowFast": (lambda f: save_frames(f / "-v_1", [f"-v_1_{n:06}.jpg" for n in range(1, 90)]), 60),
    "mmaction2": (
        lambda f: save_frames(f / "raw/-v_1", [f"img_{n:05}.jpg" for n in range(31, 90)]),
        30,
    ),
    "MGTR": (lambda f: save_frames(f / "-v_1", ["0901.jpg", "0902.jpg"]), 1),
}


def decode_keyframe_index(path):
    with Project.open(path, "write", lock=False) as project:
        (keyframe,) = [keyframe for keyframe in find_keyframes(project) if keyframe.source_id]
        source = project.sources.open_media(keyframe.source_id)
        return decode_frame_index(next(source.read_frames(keyframe.find_frame_index(source))).image)


@pytest.mark.parametrize("layout", MEDIA_LAYOUTS)
def test_keyframe_resolves_in_each_media_layout(tmp_path, layout):
    write_media, expected = MEDIA_LAYOUTS[layout]
    write_media(tmp_path)
    (tmp_path / "poster_1.jpg").touch()
    (tmp_path / "l.csv").write_text("0,-v_1,0902,0,1,1\n1,-v_1,9999,0,1,1")
    summary = import_ava(tmp_path / "p.eyeline", [tmp_path / "l.csv"], [], tmp_path)
    assert "1 without video" in summary
    assert decode_keyframe_index(tmp_path / "p.eyeline") == expected


def test_reimport_updates_video_time_offset(tmp_path):
    MEDIA_LAYOUTS["full video"][0](tmp_path)
    (tmp_path / "l.csv").write_text("0,-v_1,0922,0,1,1")
    for offset_mode, expected in (
        (AvaVideoType.AUTO, 84),
        (AvaVideoType.CUT, 2),
        (AvaVideoType.AUTO, 2),
    ):
        import_ava(tmp_path / "p.eyeline", [tmp_path / "l.csv"], [], tmp_path, offset_mode)
        assert decode_keyframe_index(tmp_path / "p.eyeline") == expected


INTEGERS = st.integers(0, 2000)
LABEL_ROWS = st.builds(
    LabelRow,
    INTEGERS,
    st.from_regex(r"[A-Za-z0-9_-]{11}", fullmatch=True),
    INTEGERS,
    st.integers(0, 9),
    st.integers(10, 999),
    st.sampled_from(Answer),
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    labels=st.lists(LABEL_ROWS, min_size=1, max_size=5),
    separator=st.sampled_from([",", ";", "\t", ", "]),
    above=st.sampled_from(["", "\ufeff", "AVA-LAEO 2021\n\n", "n,video,second,a,b,label\n"]),
    ending=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    quote=st.sampled_from(["", '"']),
)
def test_label_reader_accepts_csv_dialects(tmp_path, labels, separator, above, ending, quote):
    cells = ((*label[:5], ava_format.CODES_BY_ANSWER[label.answer]) for label in labels)
    lines = (separator.join(f"{quote}{cell}{quote}" for cell in row) for row in cells)
    (tmp_path / "l.csv").write_bytes((above + ending.join(lines)).encode())
    parsed = ava_format.read_labels(tmp_path / "l.csv")
    assert (parsed.rows, parsed.errors) == (labels, [])


def test_import_reports_invalid_rows_and_keeps_valid_rows(tmp_path):
    lines = [
        "0,#NAME?,902,1,2,1",
        "1,abc,902,1,2,1",
        "2,abc,902,3_,2,1",
        "3,abc,902,1,3,7",
        "4,abc,902,2,1,0",
    ]
    (tmp_path / "l.csv").write_text("\n".join(lines))
    result = run_cli("import", "ava-laeo", tmp_path / "l.csv", "--project", tmp_path / "p.eyeline")
    assert (result.returncode, "holds 1 pair" in result.stdout) == (1, True)
    causes = ("1: a spreadsheet", "3: the person id '3_'", "4: the label 7", "5: the pair keeps")
    assert all(
        f"l.csv: line {c}" in line
        for c, line in zip(causes, result.stderr.splitlines(), strict=True)
    )


def test_import_rejects_wrong_file_without_creating_project(ava_directory):
    with pytest.raises(EyelineError, match="as in AVA's boxes"):
        ava_format.read_labels(ava_directory / "boxes.csv")
    result = run_cli(
        "import",
        "ava-laeo",
        ava_directory / "videos/-talk_0001.mp4",
        "--project",
        ava_directory / "p.eyeline",
    )
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert not (ava_directory / "p.eyeline").exists()


@given(st.permutations(range(4)), st.integers(0, 4))
def test_head_assignment_is_order_independent(order, hidden):
    bodies = np.array([(70 * n, 10 + 15 * n, 70 * n + 120, 400) for n in range(4)], float)
    visible_indices = [n for n in order if n != hidden]
    heads = bodies[visible_indices][:, [0, 1, 0, 1]] + (35, 2, 85, 62)
    assigned_indices = [
        None if index is None else visible_indices[index]
        for index, _ in assign_heads(bodies, heads)
    ]
    assert assigned_indices == [n if n != hidden else None for n in range(4)]
