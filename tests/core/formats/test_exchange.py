import csv
import zipfile
from collections import Counter
from xml.etree import ElementTree

import av
import numpy as np
import pytest
import xmlschema
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

import eyeline
from eyeline.annotation.head_tracks import build_head_tracks
from eyeline.datasets.label_matching import match_labels
from eyeline.datasets.project_labels import load_training_labels
from eyeline.errors import EyelineError
from eyeline.formats import xml_io
from eyeline.formats.cvat import CvatDocument
from eyeline.formats.elan import EafDocument
from eyeline.formats.interval_table import BOX_COLUMNS
from eyeline.formats.mot import MotSequence
from eyeline.geometry.camera import Camera
from eyeline.jobs.analysis_driver import AnalysisDriver
from eyeline.jobs.exporting import ExportJob
from eyeline.jobs.pending_analysis import PendingAnalysis
from eyeline.media.discovery import open_source
from eyeline.media.video_writer import open_video_writer
from eyeline.review.source_intervals import IntervalBasis, SourceIntervals
from eyeline.storage.imported_labels import load_corrected_labels
from eyeline.storage.predictions import PredictionStore
from eyeline.storage.project import Project
from eyeline.utils.progress import WarningCollector
from eyeline_app.state.exchange_messages import format_export_result
from support.annotations import annotate_spans, import_file, list_annotated_spans, name_track
from support.cli import read_csv_rows, run_cli
from support.exchange import run_import
from support.synthetic_video import generate_indexed_frames, write_video

SPECIAL_CHARACTER_NAME = '=Zoë <"b"> & co'
EXPECTED_SPANS = {
    ("3", SPECIAL_CHARACTER_NAME): [(10, 39, "no"), (40, 89, "yes"), (90, 99, "unsure")],
    ("2", "3"): [(210, 239, "yes"), (299, 299, "no")],
}
SUFFIXES_BY_FORMAT = {"elan": "eaf", "csv": "csv", "frames": "csv", "cvat": "xml", "mot": "txt"}


@pytest.fixture
def study(predictions):
    project = predictions.project
    name_track(project, 1, SPECIAL_CHARACTER_NAME)
    annotate_spans(project, (-1, 3), *EXPECTED_SPANS["3", SPECIAL_CHARACTER_NAME])
    annotate_spans(project, (2, 3), *EXPECTED_SPANS["2", "3"])
    return project


@pytest.fixture
def other(tmp_path):
    with Project.open(tmp_path / "other.eyeline", "create", lock=False) as project:
        yield project


def export_project(project, format, **options):
    path = project.directory / f"out.{SUFFIXES_BY_FORMAT[format]}"
    ExportJob(format, path, **options).run(project)
    return path


def analyze_project(project, analyzer):
    list(
        PendingAnalysis(
            project, AnalysisDriver(analyzer), lambda _, error: pytest.fail(str(error))
        ).analyze_all()
    )


def count_journal_entries(project):
    return project.query_scalar("SELECT count(*) FROM journal")


@pytest.mark.parametrize("format", ["elan", "csv", "frames"])
def test_verdicts_round_trip_and_match_tracks(format, study, other, demo_scenes):
    path, import_format = export_project(study, format), format.replace("frames", "csv")
    assert import_file(other, import_format, path) == []
    assert list_annotated_spans(other) == EXPECTED_SPANS
    before = count_journal_entries(other)
    assert import_file(other, import_format, path) == import_file(study, import_format, path) == []
    assert (count_journal_entries(other), list_annotated_spans(study)) == (before, EXPECTED_SPANS)
    predictions = PredictionStore(other, 1)
    predictions.reset_analysis(PredictionStore(study, 1).get_method(), other.sources.open_media(1))
    predictions.add_scenes(demo_scenes)
    source_intervals = SourceIntervals(other, 1, IntervalBasis.REVIEWER)
    heads = sorted(
        source_intervals.corrections.correct_scene(predictions.load_scene(60)).heads,
        key=lambda h: h.box,
    )
    assert [source_intervals.identities.get_name(head.track) for head in heads] == [
        SPECIAL_CHARACTER_NAME,
        "P2",
        "P3",
    ]


@pytest.mark.parametrize("basis", [IntervalBasis.MODEL, IntervalBasis.REVIEWER])
def test_eaf_validates_and_model_basis_import_is_rejected(basis, study, other, sample_directory):
    path = export_project(study, "elan", basis=basis)
    xmlschema.XMLSchema(sample_directory / "elan/EAFv3.0.xsd").validate(path)
    assert f"basis: {basis}" in ElementTree.parse(path).findtext("HEADER/PROPERTY")
    if basis == IntervalBasis.MODEL:
        with pytest.raises(EyelineError, match="only the model's answers"):
            import_file(other, "elan", path)


def test_import_overwrites_verdicts_only_with_option(study):
    path = export_project(study, "elan")
    annotate_spans(study, (-1, 3), (50, 59, "no"))
    (error,) = import_file(study, "elan", path)
    assert "at 1.6 s: a verdict there says no, and is kept" in error
    assert (50, 59, "no") in list_annotated_spans(study)["3", SPECIAL_CHARACTER_NAME]
    assert import_file(study, "elan", path, overwrite=True) == []
    assert (50, 59, "yes") in list_annotated_spans(study)["3", SPECIAL_CHARACTER_NAME]


def test_edited_csv_verdict_imports_after_person_rename(study):
    path = export_project(study, "csv")
    name_track(study, -1, "Ann")
    path.write_text(path.read_text("utf-8").replace(",,,,", ",unsure,,,"), "utf-8")
    assert import_file(study, "csv", path) == []
    actual = list_annotated_spans(study)
    assert actual.keys() == {("3", "Ann"), ("2", "Ann"), ("2", "3")}
    assert [answer for *_, answer in actual["2", "Ann"]] == ["unsure"]


def edit_exported_row(path, first_frame, **cells):
    """Change `cells` in the row that starts at `first_frame`, and return its line number."""
    rows = read_csv_rows(path)
    index = next(i for i, row in enumerate(rows) if row["first_frame"] == str(first_frame))
    rows[index] |= cells
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    return index + 2


@pytest.mark.parametrize(
    ("first_frame", "column", "name", "owner"),
    [
        (40, "name_a", "Bo", "Ann"),  # another person
        (40, "name_a", "Al", "Ann"),  # a new name that sorts first
        (40, "name_a", "Cy", "Ann"),
        (210, "name_a", "Ann", "Bo"),
        (210, "track_b", "7", "3"),
    ],
)
def test_edited_name_with_unchanged_boxes_is_rejected(first_frame, column, name, owner, study):
    name_track(study, -1, "Ann")
    name_track(study, 2, "Bo")
    path = export_project(study, "csv", basis=IntervalBasis.REVIEWER)
    expected = {
        names: [span for span in spans if span[0] != first_frame]
        for names, spans in list_annotated_spans(study).items()
    }
    line_number = edit_exported_row(path, first_frame, **{column: name})
    study.query("DELETE FROM verdicts")
    (error,) = import_file(study, "csv", path)
    assert f"line {line_number}: {column} is {name!r}" in error and f"head of {owner!r}" in error
    assert list_annotated_spans(study) == expected


def test_edited_name_with_cleared_boxes_is_used(study):
    name_track(study, 2, "Bo")
    path = export_project(study, "csv", basis=IntervalBasis.REVIEWER)
    edit_exported_row(path, 40, name_a="Bo", **dict.fromkeys(BOX_COLUMNS, ""))
    assert import_file(study, "csv", path) == []
    assert (40, 89, "yes") in list_annotated_spans(study)["3", "Bo"]


def test_import_summary_names_people_matched_by_boxes(study):
    path = export_project(study, "csv")
    name_track(study, -1, "Ann")
    summary = run_import("csv", study.path, [path])
    assert f"{SPECIAL_CHARACTER_NAME!r} is imported as 'Ann'" in summary


def test_csv_export_summary_counts_unreviewed_proposals(study, tmp_path):
    result = ExportJob("csv", tmp_path / "a.csv").run(study)
    counts = Counter(row["basis"] for row in read_csv_rows(tmp_path / "a.csv"))
    assert counts["reviewer"] == 5 and counts["model"] > 0
    expected = f"(basis: reviewer for 5, model for {counts['model']} unreviewed proposal(s); "
    assert expected in format_export_result(result)
    result = ExportJob("csv", tmp_path / "a.csv", IntervalBasis.REVIEWER).run(study)
    assert result.count == 5 and "(basis: reviewer; " in format_export_result(result)


@pytest.mark.parametrize(
    ("size_lines", "expected"),
    [("imWidth=320\nimHeight=90", [20, 80, 80, 240]), ("imWidth=0", [10, 20, 40, 60])],
)
def test_mot_boxes_are_scaled_from_sequence_size(size_lines, expected, tmp_path):
    (tmp_path / "gt").mkdir()
    (tmp_path / "gt/gt.txt").write_text("1,1,11,21,30,40,1,1,1\n")
    (tmp_path / "seqinfo.ini").write_text(f"[Sequence]\nname=v\n{size_lines}\n")
    (track,), errors = MotSequence(tmp_path).read_tracks(Camera.from_image_size(640, 360), 1)
    assert (track.rows.tolist(), errors) == ([[0, *expected]], [])


def test_uco_import_rejects_other_shot_with_same_name(tmp_path):
    for name, color, pair in (("first", "red", "1 2"), ("second", "blue", "-1 -1")):
        (tmp_path / name / "frames/got01").mkdir(parents=True)
        Image.new("RGB", (64, 48), color).save(tmp_path / name / "frames/got01/000000.jpg")
        files = {"head/got01_heads": "1 1 20 20\n30 1 50 20", "pair/pair_got01": pair}
        for file, text in files.items():
            path = tmp_path / name / f"annotations/annotations_{file}.txt"
            path.parent.mkdir(parents=True)
            path.write_text(f"1\n{text}\n")
    project_path, reporter = tmp_path / "u.eyeline", WarningCollector()
    run_import("uco-laeo", project_path, [tmp_path / "first", tmp_path / "second"], reporter)
    (warning,) = reporter.warnings
    assert warning.cause == "the project has another shot 'got01', in first/frames/got01"
    with Project.open(project_path, "read") as project:
        assert [record.name for record in project.sources.list_records()] == ["first/frames/got01"]
        assert [row.answer for row in load_corrected_labels(project)] == ["yes"]


def test_elan_cvat_and_mot_readers_parse_sample_files(
    sample_directory, tmp_path, project, demo_source
):
    tiers = {
        tier.name: tier.annotations
        for tier in EafDocument(sample_directory / "elan/test.eaf").tiers
    }
    assert sum(map(len, tiers.values())) == 43
    assert all(
        annotation.start_s < annotation.end_s for tier in tiers.values() for annotation in tier
    )
    options = {
        "source": str(demo_source.path),
        "tier_names": ["marker"],
        "yes_values": [tiers["marker"][0].value],
    }
    import_file(project, "elan", sample_directory / "elan/test.eaf", **options)
    assert list_annotated_spans(project) == {("A", "B"): [(21, 129, "yes")]}
    (track,), errors = (
        CvatDocument(sample_directory / "cvat/annotations.xml")
        .tasks[0]
        .read_tracks(Camera.from_image_size(50, 40), 20)
    )
    assert (track.rows[:, 0].tolist(), errors) == ([10, 11, 12], [])
    assert track.rows[0, 1:].tolist() == [6, 8, 20, 10]
    tracks, _ = MotSequence(sample_directory / "mot/TUD-Campus").read_tracks(
        Camera.from_image_size(640, 480), 71
    )
    assert tracks[0].rows[0].tolist() == [0, 398, 181, 519, 410] and len(tracks) == 8


@pytest.mark.parametrize("format", ["cvat", "mot"])
def test_tracks_round_trip(format, study, other, demo_source):
    path = export_project(study, format)
    before = build_head_tracks(SourceIntervals(study, 1, IntervalBasis.MODEL).identities)
    for _ in range(2):
        assert import_file(other, format, path, source=str(demo_source.path)) == []
    after = build_head_tracks(SourceIntervals(other, 1, IntervalBasis.MODEL).identities)
    assert [(t.id, t.name) for t in after] == [
        (1, SPECIAL_CHARACTER_NAME * (format == "cvat")),
        (2, ""),
        (3, ""),
    ]
    for expected, actual in zip(before, after, strict=True):
        assert actual.rows == pytest.approx(expected.rows, abs=0.011)


def test_imported_track_is_analyzed_and_preserves_gaps(
    project, conversation_video, analyzer, tmp_path
):
    rows = (f"{frame},7,{104},{60},{84},{100},1,-1,-1,-1" for frame in [*range(1, 9), 20])
    (tmp_path / "talk.txt").write_text("\n".join([*rows, "121,7,1,1,9,9", "3,8,5,5,0,9"]))
    errors = import_file(project, "mot", tmp_path / "talk.txt")
    assert [text.partition("talk.txt: ")[2] for text in errors] == [
        "line 10: the video has frames 1 to 120, not 121",
        "line 11: the box is empty",
    ]
    with zipfile.ZipFile(tmp_path / "task.zip", "w") as archive:
        archive.write(export_project(project, "cvat"), "annotations.xml")
    (track,), _ = (
        CvatDocument(tmp_path / "task.zip")
        .tasks[0]
        .read_tracks(Camera.from_image_size(640, 360), 120)
    )
    assert track.rows[:, 0].tolist() == [*range(8), 19]
    analyze_project(project, analyzer)
    source_intervals = SourceIntervals(project, 1, IntervalBasis.MODEL)
    heads = source_intervals.corrections.correct_scene(
        source_intervals.predictions.load_scene(100)
    ).heads
    assert min(heads, key=lambda head: head.box).track == -7


@pytest.mark.parametrize("separator", [";", "\t"])
def test_csv_import_accepts_spreadsheet_dialects(separator, study, other, tmp_path):
    with export_project(study, "csv").open(encoding="utf-8", newline="") as file:
        header, *table = csv.reader(file)
    table = [[c.replace(".", ",") if c[:1].isdigit() else c for c in row] for row in table]
    corrupted_row = [
        "#NAME?" if c == "name_a" else cell for c, cell in zip(header, table[-1], strict=True)
    ]
    with (tmp_path / "saved.csv").open("w", encoding="utf-8-sig", newline="") as file:
        saved_rows = [["Session 4"], [], map(str.title, header), [""] * 9, *table, corrupted_row]
        csv.writer(file, delimiter=separator).writerows(saved_rows)
    (error,) = import_file(other, "csv", tmp_path / "saved.csv")
    assert f"line {len(saved_rows)}: a spreadsheet turned the name into '#NAME?'" in error
    assert list_annotated_spans(other) == EXPECTED_SPANS


def test_summary_counts_annotated_time_and_reports_coverage(study, tmp_path):
    annotate_spans(study, (-1, 3), (100, 109, "yes"), (110, 124, "yes"))
    result = run_cli("export", "summary", tmp_path / "s.csv", "--project", study.path)
    assert "(basis: reviewer; 5.8 of 12.0 s; incomplete: 48% coded)" in result.stdout
    (row,) = (
        row
        for row in read_csv_rows(tmp_path / "s.csv")
        if row["name_a"] == f"'{SPECIAL_CHARACTER_NAME}"
    )
    columns = ["covered_s", "unsure_s", "laeo_s", "laeo_share", "episodes", "mean_s", "longest_s"]
    assert [float(row[name]) for name in columns] == [4.2, 0.4, 3, 0.7143, 2, 1.5, 2]
    model_summary = eyeline.summary(study.path, basis="model")
    assert [(pair.episodes, pair.covered_s, pair.flags) for pair in model_summary] == [
        (1, 12, "")
    ] * 3
    study.query("UPDATE analyses SET model = 'old+old'")
    assert eyeline.summary(study.path, basis="model")[0].flags == "analysed by an older model"


def test_summary_identifies_gaze_initiator(study):
    for initiator_id, responder_id in ((1, 3), (3, 1)):
        study.query("UPDATE heads SET looks_at = NULL")
        study.query(
            "UPDATE heads SET looks_at = ? WHERE track = ? AND frame > 20",
            responder_id,
            initiator_id,
        )
        study.query(
            "UPDATE heads SET looks_at = ? WHERE track = ? AND frame > 35",
            initiator_id,
            responder_id,
        )
        (pair,) = (
            pair for pair in eyeline.summary(study.path) if pair.name_a == SPECIAL_CHARACTER_NAME
        )
        assert (pair.a_first, pair.b_first) == (initiator_id == 1, initiator_id == 3)


def test_plot_and_snapshot_record_basis(study, tmp_path, demo_source):
    for format, options in (("plot", ()), ("snapshot", ("--time", 2.5))):
        path = tmp_path / f"{format}.png"
        assert run_cli("export", format, path, "--project", study.path, *options).stderr == ""
        assert "basis: reviewer" in Image.open(path).text["Description"]
    plot = np.array(Image.open(tmp_path / "plot.png").convert("RGB"))
    assert (plot == (0, 158, 115)).all(axis=2).sum() > 9000
    source_image = next(demo_source.read_frames(62)).image
    assert 0.01 < (np.array(Image.open(path)) != source_image).any(axis=2).mean() < 0.5


@pytest.mark.parametrize("lead", [-0.4, 0.4])
def test_overlay_video_preserves_audio_sync(lead, tmp_path):
    """The sound starts before or after the picture, and clicks one second into that."""
    with av.open(str(tmp_path / "in.mkv"), "w") as container:
        video = container.add_stream("ffv1", 25)
        audio = container.add_stream("pcm_s16le", 8000, layout="mono")
        video.cctx.width, video.cctx.height = 128, 64
        for index, image in enumerate(generate_indexed_frames(50)):
            frame = av.VideoFrame.from_ndarray(image, "rgb24")
            frame.pts = index + 25
            container.mux(video.encode(frame))
        samples = np.zeros((1, 24000), np.int16)
        samples[0, round((1 + lead) * 8000) :][:40] = 30000
        for start in range(0, 24000, 400):
            audio_frame = av.AudioFrame.from_ndarray(
                samples[:, start : start + 400].copy(), "s16", "mono"
            )
            audio_frame.rate, audio_frame.pts = 8000, start + round((1 - lead) * 8000)
            container.mux(audio.encode(audio_frame))
    source = open_source(tmp_path / "in.mkv")
    with open_video_writer(tmp_path / "out.mp4", 128, 64, 25, audio_source=source) as write_frame:
        for frame in source.read_frames():
            write_frame(frame.image, frame.time)
    with av.open(str(tmp_path / "out.mp4")) as container:
        decoded_audio = np.hstack([frame.to_ndarray() for frame in container.decode(audio=0)])[0]
    assert np.argmax(decoded_audio > 0.2) / 48000 == pytest.approx(1, abs=0.025)
    assert len(decoded_audio) / 48000 == pytest.approx(2, abs=0.15)


def test_uco_laeo_import_creates_labels_and_head_boxes(tmp_path, demo_images, analyzer):
    for index in range(4):
        (tmp_path / "frames/got01").mkdir(parents=True, exist_ok=True)
        Image.fromarray(demo_images[60 + index]).save(tmp_path / f"frames/got01/{index:06}.jpg")
    box_lines = "458 87 540 172\n114 61 202 157\n293 101 354 178\n"
    files = {
        "head/got01_heads": f"1\n{box_lines}2\n3\n{box_lines}4\n{box_lines}",
        "pair/pair_got01": "1\n2 1\n2\n-1 -1\n3\n-1 -1\n4\n1 2\n",
        "frame/got01": "1 1\n2 0\n3 0\n4 9\n",
    }
    for file, text in files.items():
        (path := tmp_path / f"annotations/annotations_{file}.txt").parent.mkdir(parents=True)
        path.write_text(text)
    for _ in range(2):
        summary = run_import("uco-laeo", tmp_path / "u.eyeline", [tmp_path])
    assert summary == "u.eyeline holds 9 pair label(s)"
    with Project.open(tmp_path / "u.eyeline", "write", lock=False) as project:
        answers = [(row.second, row.answer) for row in load_corrected_labels(project)]
        assert answers == [(0, "yes"), *[(0, "no")] * 2, *[(2, "no")] * 3, *[(3, "unsure")] * 3]
        analyze_project(project, analyzer)
        (pair,) = match_labels(project, load_training_labels(project)[:1])
    assert sorted(round(head.box[0], -2) for head in pair.heads) == [100, 500]


def test_xml_reader_rejects_entities_and_oversized_input(tmp_path, monkeypatch):
    path = tmp_path / "a.xml"
    path.write_text('<!DOCTYPE a [<!ENTITY b SYSTEM "a.xml">]><annotations>&b;</annotations>')
    with pytest.raises(EyelineError, match="DOCTYPE"):
        CvatDocument(path)
    monkeypatch.setattr(xml_io, "MAX_FILE_BYTES", 2**20)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("annotations.xml", b" " * 2**21)
    with pytest.raises(EyelineError, match="over the limit"):
        CvatDocument(path)


@pytest.fixture(scope="module")
def small_files(tmp_path_factory):
    directory = tmp_path_factory.mktemp("small")
    write_video(directory / "v.mp4", generate_indexed_frames(20))
    (directory / "v.txt").write_text("1,1,5,5,30,30\n2,1,6,5,30,30\n2,2,70,5,30,30\n")
    (directory / "v.csv").write_text("name_a,name_b,start_s,end_s,verdict\nP1,P2,0.04,0.32,yes\n")
    with Project.open(directory / "p.eyeline", "create", lock=False) as project:
        assert (
            import_file(project, "mot", directory / "v.txt")
            == import_file(project, "csv", directory / "v.csv")
            == []
        )
        assert list_annotated_spans(project) == {("1", "2"): [(1, 7, "yes")]}
        yield (
            project,
            {format: export_project(project, format).read_bytes() for format in SUFFIXES_BY_FORMAT},
        )


CORRUPTION_BYTES = [
    b"",
    b"-1",
    b"9" * 30,
    b"nan",
    b"1e999",
    b'"',
    b"\n",
    b"\r",
    b"\x00",
    b"\xff",
    b"<",
    b",",
    b"0",
]


@pytest.mark.parametrize("format", SUFFIXES_BY_FORMAT)
@settings(max_examples=120, suppress_health_check=list(HealthCheck))
@given(
    st.lists(
        st.tuples(st.integers(0, 9999), st.integers(0, 6), st.sampled_from(CORRUPTION_BYTES)),
        max_size=3,
    )
)
def test_corrupted_file_imports_or_raises_one_line_error(format, small_files, changes):
    project, files = small_files
    data = bytearray(files[format])
    for offset, length, text in changes:
        data[offset % len(data) : offset % len(data) + length] = text
    (path := project.directory / "damaged").write_bytes(data)
    with pytest.raises(EyelineError) as error_info, project.transaction():
        import_file(project, format.replace("frames", "csv"), path, source="v.mp4")
        export_project(project, format)
        raise EyelineError(path, "it was read, and this takes it out again")
    assert "\n" not in str(error_info.value) and "constraint" not in str(error_info.value)
