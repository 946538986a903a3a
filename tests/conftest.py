import shutil

import pytest
from hypothesis import settings

import eyeline_resources
from eyeline.analysis.analyzer import Analyzer
from eyeline.media.discovery import open_source
from eyeline.models.model_bundle import ModelBundle
from eyeline.storage.predictions import PredictionStore
from eyeline.storage.project import Project
from support.paths import SHARED_DIRECTORY
from support.synthetic_video import write_video

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _isolate_models_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("EYELINE_MODELS", str(tmp_path / ".models"))


@pytest.fixture
def sample_directory():
    directory = SHARED_DIRECTORY / "data/formats"
    if not directory.is_dir():
        pytest.skip("the third-party sample files are not in the repository")
    return directory


@pytest.fixture(scope="session")
def analyzer():
    return Analyzer(ModelBundle())


@pytest.fixture(scope="session")
def demo_source():
    return open_source(eyeline_resources.DEMO)


@pytest.fixture(scope="session")
def demo_scenes(analyzer, demo_source):
    return [scene for _, scene in analyzer.analyze(demo_source, "demo")]


@pytest.fixture(scope="session")
def demo_images(demo_source):
    """The demo video's frames at half resolution."""
    return [frame.image[::2, ::2].copy() for frame in demo_source.read_frames()]


@pytest.fixture(scope="session")
def shared_conversation_video(tmp_path_factory, demo_images):
    path = tmp_path_factory.mktemp("conversation") / "talk.mp4"
    return write_video(path, demo_images[50:170], options={"crf": "14", "g": "25"})


@pytest.fixture
def conversation_video(shared_conversation_video, tmp_path):
    """A 120-frame video with LAEO for the left-right pair at frame 10, left-middle at 100."""
    return shared_conversation_video.copy_into(tmp_path)


@pytest.fixture
def project(tmp_path):
    with Project.open(tmp_path / "study.eyeline", "create", lock=False) as project:
        yield project


@pytest.fixture
def predictions(project, analyzer, demo_source, demo_scenes):
    predictions = PredictionStore(project, project.sources.add_source(demo_source.path).id)
    predictions.reset_analysis(analyzer.method, demo_source)
    predictions.add_scenes(demo_scenes)
    return predictions


@pytest.fixture(scope="session")
def ava_video(tmp_path_factory, demo_images):
    path = tmp_path_factory.mktemp("ava") / "-talk_0001.mp4"
    return write_video(path, demo_images, options={"crf": "14", "g": "25"})


@pytest.fixture
def ava_directory(ava_video, tmp_path):
    """The demo video as an AVA dataset. Persons 7, 8 and 9 are left, middle and right.

    The label of pair (7, 8) is a false positive at second 2 and a false negative at second 6.
    """
    directory = tmp_path / "ava"
    shutil.copytree(ava_video.parent, directory / "videos")
    body_boxes = {7: "0.07,0.17,0.34,1", 8: "0.38,0.28,0.6,1", 9: "0.62,0.24,0.9,1"}
    labels = {2: (1, 1, 0), 6: (0, 0, 0), 9: (0, 9, 1)}
    rows = [
        f"{ava_video.stem},{second:04},{pair},{label}"
        for second, pair_labels in labels.items()
        for pair, label in zip(("7,8", "7,9", "8,9"), pair_labels, strict=True)
    ] + ["elsewhere,0902,0,1,1"]
    (directory / "labels.csv").write_bytes(
        "".join(f"{n},{r}\r\n" for n, r in enumerate(rows)).encode()
    )
    (directory / "boxes.csv").write_text(
        "".join(
            f"{ava_video.stem},{s},{box},12,{person_id}\n"
            for s in labels
            for person_id, box in body_boxes.items()
        )
    )
    return directory
