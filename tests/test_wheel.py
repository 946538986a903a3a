import zipfile

from hatchling.builders.wheel import WheelBuilder

from support.paths import CHECKOUT_DIRECTORY


def test_wheel_includes_resources_and_excludes_recipes(tmp_path):
    builder = WheelBuilder(str(CHECKOUT_DIRECTORY))
    (wheel,) = builder.build(directory=str(tmp_path), versions=["standard"])
    sizes = {item.filename: item.file_size for item in zipfile.ZipFile(wheel).infolist()}
    resource_names = (
        "detector.safetensors",
        "head_network.safetensors",
        "template.json",
        "demo.mp4",
    )
    resource_names += ("replay.npz", "general.npz")
    assert 10e6 < sum(sizes[f"eyeline_resources/{name}"] for name in resource_names) < 40e6
    assert not any(name.startswith(("recipes", "tests")) for name in sizes)
