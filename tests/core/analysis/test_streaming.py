from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from eyeline.analysis import streaming
from eyeline.errors import EyelineError
from eyeline.media import camera_capture
from eyeline.media.source import Frame
from eyeline.structures.scene import Pair


def test_missing_camera_raises_descriptive_error():
    with pytest.raises(EyelineError, match=r"Camera 97: .*(not found|absent)"):
        next(camera_capture.open_frame_stream("97"))


def test_streaming_analyzer_keeps_largest_heads_when_over_budget(
    analyzer, demo_images, monkeypatch
):
    monkeypatch.setattr(streaming, "FRAME_BUDGET_S", 1e-6)
    thumbnail = np.asarray(Image.fromarray(demo_images[60]).resize((320, 180)))
    crowd_image = np.vstack([demo_images[60], np.hstack([thumbnail, thumbnail])])
    streaming_analyzer = streaming.StreamingAnalyzer(analyzer.models)
    counts = []
    for index in range(30):
        scene = streaming_analyzer(Frame(index, index / 30, crowd_image))
        counts.append(len(scene.heads))
    assert (counts[0], counts[-1]) == (6, streaming.MIN_HEAD_COUNT)
    assert all(head.box[3] < 360 for head in scene.heads)


def test_gaze_signal_filter_applies_hysteresis(demo_scenes):
    signal_filter, active_states = streaming.GazeSignalFilter(), []
    for index, laeo in enumerate([0, 0.9, 0] * 5 + [0.9, 0.9, 0.9, 0.9, 0.3] * 8 + [0] * 15):
        signal_filter.update(
            replace(demo_scenes[0], time_s=index / 30, heads=(), pairs=(Pair(1, 2, laeo),))
        )
        active_states.append(bool(signal_filter.active_signals))
    changes = np.flatnonzero(np.diff(active_states))
    assert len(changes) == 2
    assert 15 <= changes[0] < 30 and 55 <= changes[1] < 67
