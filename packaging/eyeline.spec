# A folder that runs without Python: pyinstaller packaging/eyeline.spec

from PyInstaller.utils.hooks import (
    collect_data_files,
    collect_dynamic_libs,
    collect_submodules,
    copy_metadata,
)

found = Analysis(
    ["launch.py"],
    datas=[
        *collect_data_files("eyeline_resources"),
        *collect_data_files("vispy"),
        *copy_metadata("eyeline"),
        *copy_metadata("torch"),
    ],
    # OpenVINO, vispy and the model registry load these by name.
    binaries=collect_dynamic_libs("openvino", search_patterns=["*.dll", "*.dylib", "*.so*"]),
    hiddenimports=["vispy.app.backends._pyside6", *collect_submodules("eyeline.models")],
    excludes=["openvino.tools", "openvino_telemetry", "tkinter"],
)
program = EXE(
    PYZ(found.pure), found.scripts, exclude_binaries=True, name="eyeline", icon="eyeline.png"
)
COLLECT(program, found.binaries, found.datas, name="eyeline")
