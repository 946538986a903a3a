"""Imported labels reach the right video, time and person, and exports replace no other file."""

import csv
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eyeline.annotation.head_tracks import build_head_tracks
from eyeline.errors import EyelineError
from eyeline.formats.csv_reader import parse_int, read_named_rows
from eyeline.formats.elan import EafDocument
from eyeline.formats.mgtr import read_head_boxes
from eyeline.jobs.densepose_import import FrameLocator
from eyeline.jobs.exporting import ExportJob, summarize_sources
from eyeline.review.source_intervals import IntervalBasis, SourceIntervals, load_source_intervals
from eyeline.storage.annotations import load_annotations
from eyeline.structures.annotations import Person, Verdict
from eyeline.utils.progress import WarningCollector
from support.annotations import import_file
from support.cli import read_csv_rows
from support.exchange import import_ava, run_import
from support.synthetic_video import generate_indexed_frames, write_video

CSV_HEADER = "source,name_a,name_b,start_s,end_s,verdict\n"


@pytest.fixture(scope="module")
def templates(tmp_path_factory):
    """Two 128x64 videos at 25 frames/s with different content."""
    directory = tmp_path_factory.mktemp("templates")
    return [
        write_video(directory / f"{count}.mp4", generate_indexed_frames(count))
        for count in (50, 60)
    ]


@pytest.fixture
def create_video(templates, tmp_path):
    def copy_template(name, index=0):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        return Path(shutil.copy(templates[index], tmp_path / name))

    return copy_template


@pytest.fixture
def video(project, create_video):
    return project.sources.add_source(create_video("v.mp4")).path


def write_eaf(path, urls, tiers=None):
    """`urls` maps a URL to its TIME_ORIGIN; `tiers` maps a name to (start, end, value) rows."""
    slots, body = [], ""
    for name, annotations in (tiers or {"Ann &amp; Bo": [(0, 480, "yes")]}).items():
        body += f'<TIER TIER_ID="{name}">'
        for start_ms, end_ms, value in annotations:
            index = len(slots)
            slots += [start_ms, end_ms]
            body += (
                f'<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a{index}"'
                f' TIME_SLOT_REF1="t{index}" TIME_SLOT_REF2="t{index + 1}">'
                f"<ANNOTATION_VALUE>{value}</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION>"
            )
        body += "</TIER>"
    media = "".join(
        f'<MEDIA_DESCRIPTOR MEDIA_URL="{url}" MIME_TYPE="video/mp4" TIME_ORIGIN="{origin}"/>'
        for url, origin in urls.items()
    )
    order = "".join(
        f'<TIME_SLOT TIME_SLOT_ID="t{i}" TIME_VALUE="{t}"/>' for i, t in enumerate(slots)
    )
    content = f"<HEADER>{media}</HEADER><TIME_ORDER>{order}</TIME_ORDER>{body}"
    return write_text(path, f"<ANNOTATION_DOCUMENT>{content}</ANNOTATION_DOCUMENT>")


def write_text(path, text):
    path.write_text(text, "utf-8")
    return path


def list_verdicts(project):
    verdicts = load_annotations(project, Verdict)
    return sorted((project.sources[v.source_id].name, *v.span, v.answer) for v in verdicts)


def export_single_verdict(project, format, path):
    """Export one verdict on the project's only video, then delete it from the project."""
    table = write_text(project.directory / "seed.csv", f"{CSV_HEADER},Ann,Bo,0,0.48,yes")
    assert import_file(project, "csv", table) == []
    ExportJob(format, path).run(project)
    project.query("DELETE FROM verdicts")
    return path


@pytest.mark.parametrize("format", ["elan", "csv"])
@pytest.mark.parametrize("name", ["cam1.mp4", "./cam1.mp4", "C:/data/{}/cam1.mp4"])
def test_same_named_videos_are_distinguished_by_directory(format, name, project, create_video):
    for index, family in enumerate(["family01", "family02"]):
        path = create_video(f"{family}/cam1.mp4", index).with_name("coding")
        if format == "elan":
            write_eaf(path, {name.format(family): 0})
        else:
            write_text(path, f"{CSV_HEADER}{name.format(family)},Ann,Bo,0,0.48,yes")
        assert import_file(project, format, path) == []
    assert list_verdicts(project) == [(f"family0{n}/cam1.mp4", 0, 11, "yes") for n in (1, 2)]


def test_import_rejects_ambiguous_name_or_sibling_directory(project, create_video, tmp_path):
    project.sources.add_source(create_video("family01/cam1.mp4"))
    eaf = write_eaf(tmp_path / "a.eaf", {"file:///C:/data/family02/cam1.mp4": 0})
    with pytest.raises(EyelineError, match="is not found"):
        import_file(project, "elan", eaf)
    (tmp_path / "family02").mkdir()
    with pytest.raises(EyelineError, match="is not found"):
        import_file(project, "elan", write_eaf(tmp_path / "family02/a.eaf", {"./cam1.mp4": 0}))
    with pytest.raises(EyelineError, match="not in the project"):
        project.sources.get_by_name("family02/cam1.mp4")
    project.sources.add_source(create_video("family02/cam1.mp4", 1))
    with pytest.raises(EyelineError, match=r"ambiguous.*family01.*family02"):
        import_file(
            project, "elan", write_eaf(tmp_path / "b.eaf", {"file:///C:/Desktop/cam1.mp4": 0})
        )
    assert import_file(project, "elan", eaf) == []
    assert list_verdicts(project) == [("family02/cam1.mp4", 0, 11, "yes")]


@pytest.mark.parametrize("format", ["elan", "csv", "frames"])
def test_replaced_video_is_identified_by_fingerprint(format, project, video, create_video):
    exported = export_single_verdict(project, format, video.with_name("old.out"))
    import_file(project, "csv", write_text(video.with_name("a.csv"), f"{CSV_HEADER},Ann,Bo,1,2,no"))
    project.sources.add_source(create_video("v.mp4", 1))
    assert import_file(project, format.replace("frames", "csv"), exported) == []
    assert [verdict.source_id for verdict in load_annotations(project, Verdict)] == [1, 1]
    eaf = write_eaf(video.with_name("new.eaf"), {"./v.mp4": 0})
    with pytest.raises(EyelineError, match="was replaced"):
        import_file(project, "elan", eaf)
    assert import_file(project, "elan", eaf, source="v.mp4") == []
    assert [verdict.source_id for verdict in load_annotations(project, Verdict)] == [1, 1, 2]


def test_import_rejects_fingerprint_mismatch(project, video, create_video):
    exported = export_single_verdict(project, "csv", video.with_name("out.csv"))
    project.query("UPDATE sources SET fingerprint = 'other'")
    create_video("v.mp4", 1)
    with pytest.raises(EyelineError, match="different fingerprint"):
        import_file(project, "csv", exported)


def test_import_rejects_missing_video(project, video):
    video.unlink()
    with pytest.raises(EyelineError, match="is missing"):
        import_file(project, "elan", write_eaf(video.with_name("a.eaf"), {"./v.mp4": 0}))


def test_adjacent_video_copy_resolves_to_project_source(project, video, create_video):
    eaf = write_eaf(create_video("reviewer/v.mp4").with_name("a.eaf"), {"./v.mp4": 0})
    assert import_file(project, "elan", eaf) == []
    assert list_verdicts(project) == [("v.mp4", 0, 11, "yes")]


def test_elan_import_applies_time_origin_per_video(project, create_video, tmp_path):
    _, side, other = (
        create_video(n, i % 2) for i, n in enumerate(["front.mp4", "side.mp4", "x.mp4"])
    )
    eaf = write_eaf(tmp_path / "a.eaf", {"./front.mp4": 0, "file:///C:/side.mp4": 1000})
    assert (
        import_file(project, "elan", eaf, source=str(side))
        == import_file(project, "elan", eaf)
        == []
    )
    assert list_verdicts(project) == [("front.mp4", 0, 11, "yes"), ("side.mp4", 25, 36, "yes")]
    with pytest.raises(EyelineError, match="different TIME_ORIGIN"):
        import_file(project, "elan", eaf, source=str(other))


def test_elan_reader_interpolates_subdivision_times(tmp_path):
    def format_tier(name, parent, kind, *attribute_texts):
        annotations = (f"<ANNOTATION><{kind} {text}/></ANNOTATION>" for text in attribute_texts)
        return f'<TIER TIER_ID="{name}" PARENT_REF="{parent}">{"".join(annotations)}</TIER>'

    def format_aligned(name, parent, *slot_pairs):
        template = 'ANNOTATION_ID="{0}{1}" TIME_SLOT_REF1="{0}" TIME_SLOT_REF2="{1}"'
        texts = (template.format(*pair) for pair in slot_pairs)
        return format_tier(name, parent, "ALIGNABLE_ANNOTATION", *texts)

    symbolic = (
        'ANNOTATION_ID="second" ANNOTATION_REF="bc" PREVIOUS_ANNOTATION="first"',
        'ANNOTATION_ID="first" ANNOTATION_REF="bc"',
    )
    content = (
        '<TIME_ORDER><TIME_SLOT TIME_SLOT_ID="a" TIME_VALUE="1000"/><TIME_SLOT TIME_SLOT_ID="b"/>'
        '<TIME_SLOT TIME_SLOT_ID="d" TIME_VALUE="4000"/></TIME_ORDER>'
        + format_tier("symbolic", "words", "REF_ANNOTATION", *symbolic)
        + format_aligned("syllables", "words", "ax", "xb")
        + format_aligned("words", "text", "ab", "bc", "cd")
        + format_aligned("text", "", "ad")
    )
    path = write_text(tmp_path / "a.eaf", f"<ANNOTATION_DOCUMENT>{content}</ANNOTATION_DOCUMENT>")
    assert {
        t.name: [(a.start_s, a.end_s) for a in t.annotations] for t in EafDocument(path).tiers
    } == {
        "symbolic": [(2.5, 3), (2, 2.5)],
        "syllables": [(1, 1.5), (1.5, 2)],
        "words": [(1, 2), (2, 3), (3, 4)],
        "text": [(1, 4)],
    }


@pytest.mark.parametrize("name", ["Mutter Müller.mp4", "50%20 #1 & 2;x.mp4"])
def test_elan_media_url_round_trips_special_characters(name, project, create_video, tmp_path):
    path = project.sources.add_source(create_video(name)).path
    exported = export_single_verdict(project, "elan", tmp_path / "out.eaf")
    descriptor = ElementTree.parse(exported).find("HEADER/MEDIA_DESCRIPTOR")
    assert descriptor.get("MEDIA_URL") == f"file:///{path.as_posix().lstrip('/')}"
    assert descriptor.get("RELATIVE_MEDIA_URL") == f"./{name}"
    for url in (descriptor.get("MEDIA_URL").replace("&", "&amp;"), path.as_uri()):
        assert import_file(project, "elan", write_eaf(tmp_path / "in.eaf", {url: 0})) == []
        assert list_verdicts(project) == [(name, 0, 11, "yes")]


def test_elan_import_skips_non_pair_tiers_and_lists_created_people(project, video):
    tiers = {
        "Notes &amp; Comments": [(0, 480, ""), (480, 960, "door opens")],
        "Ann &amp; Bo": [(0, 480, "no"), (480, 960, "")],
    }
    eaf = write_eaf(video.with_name("a.eaf"), {"./v.mp4": 0}, tiers)
    summary = run_import("elan", project.path, [eaf])
    assert [person.name for person in load_annotations(project, Person)] == ["Ann", "Bo"]
    assert "Created people: 'Ann', 'Bo'" in summary and "'Notes & Comments'" in summary
    assert list_verdicts(project) == [("v.mp4", 0, 11, "no"), ("v.mp4", 12, 23, "yes")]
    write_eaf(eaf, {"./v.mp4": 0}, {"Mother &amp; Child": [(0, 480, "")]})
    with pytest.raises(EyelineError, match="--tier"):
        import_file(project, "elan", eaf)
    assert "'Mother'" in run_import("elan", project.path, [eaf], tier_names=["Mother & Child"])


def format_track(track_id, frame, name="", task_id=""):
    return (
        f'<track id="{track_id}" label="head" task_id="{task_id}"><box frame="{frame}" xtl="8"'
        f' ytl="8" xbr="32" ybr="32"><attribute name="name">{name}</attribute></box></track>'
    )


def list_tracks(project, source_id):
    tracks = build_head_tracks(SourceIntervals(project, source_id, IntervalBasis.MODEL).identities)
    return [(track.name, track.rows.tolist()) for track in tracks]


@pytest.mark.parametrize("annotated_tasks", [(7, 8), (8,)])
def test_cvat_project_import_uses_size_and_frames_per_task(annotated_tasks, project, create_video):
    create_video("a.mp4")
    path = create_video("b.mp4", 1).with_name("project.xml")
    tasks = "".join(
        f"<task><id>{task_id}</id><size>{size}</size><frame_filter>step={step}</frame_filter>"
        f"<source>{name}</source><original_size><width>{width}</width>"
        f"<height>{width // 2}</height></original_size></task>"
        for task_id, name, size, step, width in [(7, "a.mp4", 25, 2, 128), (8, "b.mp4", 60, 1, 256)]
    )
    tracks = "".join(format_track(0, {7: 4, 8: 53}[n], task_id=n) for n in annotated_tasks)
    metadata = f"<meta><project><name>study</name><tasks>{tasks}</tasks></project></meta>"
    write_text(path, f"<annotations>{metadata}{tracks}</annotations>")
    assert import_file(project, "cvat", path) == []
    expected = {"a.mp4": [("", [[4, 8, 8, 32, 32]])], "b.mp4": [("", [[3, 4, 4, 16, 16]])]}
    actual = {
        record.name: list_tracks(project, record.id) for record in project.sources.list_records()
    }
    assert actual == dict(list(expected.items())[-len(annotated_tasks) :])


@pytest.mark.parametrize("name", ["P017", "P17", "17", "P"])
def test_cvat_import_preserves_name_and_merges_tracks(name, project, video):
    tracks = format_track(0, 1, name) + format_track(1, 9, name)
    path = write_text(video.with_name("a.xml"), f"<annotations>{tracks}</annotations>")
    for _ in range(2):
        assert import_file(project, "cvat", path) == []
    assert list_tracks(project, 1) == [(name, [[1, 8, 8, 32, 32], [9, 8, 8, 32, 32]])]


def test_a_renumbered_track_creates_no_second_person(project, video):
    for track_id in (1, 5):
        import_file(
            project, "mot", write_text(video.with_suffix(".txt"), f"1,{track_id},5,5,30,30")
        )
    assert len(load_annotations(project, Person)) == 1


def test_name_variants_resolve_to_one_person(project, video):
    names = ["Zoë B", "Zoe\u0308 B", "ZOË  B."]
    body = "".join(f",{name},Bo,0.{n},0.{n + 1},yes\n" for n, name in enumerate(names))
    assert (
        import_file(project, "csv", write_text(video.with_name("a.csv"), CSV_HEADER + body)) == []
    )
    assert [person.name for person in load_annotations(project, Person)] == ["Bo", "Zoë B"]


def test_mgtr_reader_rejects_non_finite_box(tmp_path):
    line = '{"file_name": "v/1.jpg", "width": NaN, "height": 9, "gt_bboxes": [{"box": [1,1,4,4]}]}'
    with pytest.raises(EyelineError, match="finite"):
        read_head_boxes(write_text(tmp_path / "heads.json", line))


def test_rows_with_shared_endpoint_import_as_adjacent_intervals(project, video):
    body = ",A,B,0,0.5,yes\n,A,B,0.5,1,no\n,A,B,1,1.5,yes\n"
    assert (
        import_file(project, "csv", write_text(video.with_name("a.csv"), CSV_HEADER + body)) == []
    )
    expected = [(0, 11, "yes"), (12, 24, "no"), (25, 36, "yes")]
    assert [verdict[1:] for verdict in list_verdicts(project)] == expected


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"end_s": "0.48"}, "end_s is 0.48, but the frame columns"),
        ({"start_s": "0.2"}, "start_s is 0.2, but the frame columns"),
        ({"last_frame": "20"}, "but the frame columns"),
        ({"duration_s": "1"}, "duration_s is 1, but the frame columns"),
        ({"first_frame": "", "last_frame": ""}, (0, 11)),
        ({"first_frame": "", "last_frame": "", "duration_s": "", "end_s": "1"}, (0, 25)),
        ({"duration_s": None, "fingerprint": None}, (0, 11)),  # the columns of earlier releases
    ],
)
def test_edited_export_imports_or_reports_column_conflict(changes, expected, project, video):
    path = export_single_verdict(project, "csv", video.with_name("out.csv"))
    row = {
        key: cell for key, cell in (read_csv_rows(path)[0] | changes).items() if cell is not None
    }
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([row, row.values()])
    errors = import_file(project, "csv", path)
    if isinstance(expected, str):
        assert expected in errors[0] and list_verdicts(project) == []
    else:
        assert (errors, list_verdicts(project)) == ([], [("v.mp4", *expected, "yes")])


def test_csv_duration_matches_summary_and_elan(project, video):
    import_file(
        project, "csv", write_text(video.with_name("a.csv"), f"{CSV_HEADER},A,B,0.2,1.12,yes")
    )
    for format in ("csv", "elan"):
        ExportJob(format, video.with_name(format)).run(project)
    (row,) = read_csv_rows(video.with_name("csv"))
    (tier,) = EafDocument(video.with_name("elan")).tiers
    assert (row["start_s"], row["end_s"], row["duration_s"]) == ("0.2", "1.08", "0.92")
    assert [(annotation.start_s, annotation.end_s) for annotation in tier.annotations] == [
        (0.2, 1.12)
    ]
    assert summarize_sources(load_source_intervals(project, None))[0].laeo_s == 0.92


def test_csv_duration_and_elan_exclude_timestamp_gaps(project, tmp_path):
    times = [index / 25 + 60 * (index >= 20) for index in range(40)]
    project.sources.add_source(
        write_video(tmp_path / "gap.mp4", generate_indexed_frames(40), times=times)
    )
    import_file(project, "csv", write_text(tmp_path / "a.csv", f"{CSV_HEADER},A,B,0,70,yes"))
    for format in ("csv", "elan"):
        ExportJob(format, tmp_path / format).run(project)
        assert import_file(project, format, tmp_path / format) == []
    assert read_csv_rows(tmp_path / "csv")[0]["duration_s"] == "1.6"
    (tier,) = EafDocument(tmp_path / "elan").tiers
    assert [(annotation.start_s, annotation.end_s) for annotation in tier.annotations] == [
        (0, 0.8),
        (60.8, 61.6),
    ]


@given(
    notes=st.lists(st.text('ab,;"\n', max_size=8), min_size=1), separator=st.sampled_from(",;\t")
)
def test_row_reader_parses_csv_module_quoting(notes, separator, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / "notes.csv"
    with path.open("w", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([("id", "note"), *enumerate(notes)])
    assert [row["note"] for _, row in read_named_rows(path, {"id"}, {"note"})] == [
        n.strip() for n in notes
    ]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (',A,B,0,1,"yes\n,A,B,1,2,no', "line 2: a quotation mark is not closed"),
        (",A,B,0,5,1,5,yes", "more fields than the header"),
        (',A,B,0.5,"1,200",yes', "'1,200' is ambiguous"),
    ],
)
def test_csv_import_rejects_malformed_row(body, cause, project, video):
    with pytest.raises(EyelineError, match=cause):
        import_file(project, "csv", write_text(video.with_name("a.csv"), CSV_HEADER + body))


def test_integer_parser_rejects_ambiguous_separators():
    for text in ("1323", "1323.0", "1323,000", "1 323", "1,323.00", "1.323,00", "01323"):
        assert parse_int(text, "frame") == 1323
    for text in ("902.500", "902,500", "1.000"):
        with pytest.raises(ValueError, match="ambiguous"):
            parse_int(text, "frame")


@pytest.mark.parametrize(
    ("format", "name"), [("elan", "w.eaf"), ("cvat", "w.xml"), ("mot", "w/gt/gt.txt")]
)
def test_directory_export_overwrites_only_unmodified_exports(
    format, name, project, video, create_video
):
    project.sources.add_source(create_video("w.mp4", 1))
    for record in project.sources.list_records():
        track = write_text(video.with_name("track.txt"), "1,1,5,5,30,30")
        import_file(project, "mot", track, source=record.name)
    export = ExportJob(format, video.parent / "out")
    for _ in range(2):
        export.run(project)
    edited = export.output_path / name
    content = edited.read_text("utf-8") + "<!-- Transcript -->"
    write_text(edited, content)
    with pytest.raises(EyelineError, match="not an unmodified export"):
        export.run(project)
    assert edited.read_text("utf-8") == content


def test_directory_export_preserves_imported_files(project, video):
    eaf = write_eaf(video.with_suffix(".eaf"), {"./v.mp4": 0})
    content = eaf.read_bytes()
    import_file(project, "elan", eaf)
    with pytest.raises(EyelineError, match="not an unmodified export"):
        ExportJob("elan", video.parent).run(project)
    assert eaf.read_bytes() == content


def test_densepose_and_ava_imports_reject_ambiguous_videos(project, create_video, tmp_path):
    for index, family in enumerate(["family01", "family02"]):
        project.sources.add_source(create_video(f"{family}/cam1.mp4", index))
    locations = FrameLocator(project, None)
    assert locations.find_frame("cam1_000007.png", tmp_path / "family01") == (1, 7)
    assert locations.find_frame("family02/cam1_000007.png", tmp_path) == (2, 7)
    with pytest.raises(EyelineError, match="ambiguous"):
        locations.find_frame("cam1_000007.png", tmp_path)
    labels, _errors = write_text(tmp_path / "l.csv", "0,cam1,1,0,1,1"), []
    reporter = WarningCollector()
    summary = import_ava(tmp_path / "ava.eyeline", [labels], [], tmp_path, reporter=reporter)
    assert "1 without video" in summary and "ambiguous" in reporter.warnings[0].cause
