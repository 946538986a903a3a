import numpy as np
import pytest

from eyeline.datasets.gaze_target import (
    read_gaze_target_track,
    read_gazefollow,
)
from eyeline.errors import EyelineError


def test_track_reader_smooths_boxes_and_marks_out_of_frame_targets(tmp_path):
    lines = ["a.jpg,0,0,20,20,-1,-1", "b.jpg,11,0,20,20,-1,7", "c.jpg,0,0,20,20,5,6"]
    (tmp_path / "s00.txt").write_text("\n".join(lines))
    track = read_gaze_target_track(tmp_path / "s00.txt", tmp_path)
    assert track.boxes[:, 0] == pytest.approx([1, 1, 1]) and np.isnan(track.targets[0]).all()
    assert track.targets[1:, 0].tolist() == [[0, 7], [5, 6]]


def test_gazefollow_reader_groups_rows_by_person(tmp_path):
    row = "test2/1.jpg,1,0,0,1,1,{},0.2,{},0.5,30,40,10,20,coco,x.jpg\n"
    (tmp_path / "t.txt").write_text(
        row.format(0.1, 0.3) + row.format(0.7, 0.9) + row.format(0.1, 0.4)
    )
    first, second = read_gazefollow(tmp_path / "t.txt")
    assert first.targets[0, :, 0].tolist() == [0.3, 0.4] and second.targets.shape == (1, 1, 2)
    assert first.boxes.tolist() == [[10, 20, 30, 40]]


def test_gaze_target_readers_handle_sample_files(sample_directory):
    tracks = read_gazefollow(sample_directory / "gazefollow/val_annotations_new.head300.txt")
    targets = np.vstack([track.targets[0] for track in tracks])
    assert 250 < len(tracks) <= 300 and 0 <= np.nanmin(targets) < np.nanmax(targets) <= 1
    with pytest.raises(EyelineError, match=r"expected 7 fields .*, got 5"):
        read_gaze_target_track(
            sample_directory / "videoattentiontarget/demo_person1.txt", sample_directory
        )
