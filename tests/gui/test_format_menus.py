from PySide6.QtWidgets import QFileDialog

from support.exchange import register_json_format, run_import
from support.synthetic_video import generate_indexed_frames, write_video


def test_registered_format_is_in_export_menu(open_window, tmp_path, monkeypatch):
    write_video(tmp_path / "v.mp4", generate_indexed_frames(10))
    table_path, project_path = tmp_path / "v.csv", tmp_path / "p.eyeline"
    table_path.write_text("source,name_a,name_b,first_frame,last_frame,verdict\nv.mp4,A,B,4,8,yes")
    run_import("csv", project_path, [table_path])
    path, dialog_arguments = tmp_path / "out.jsonl", []

    def select_path(_parent, _title, default_path, filters):
        dialog_arguments.extend([default_path, filters.split(";;")[0]])
        return str(path), dialog_arguments[1]

    monkeypatch.setattr(QFileDialog, "getSaveFileName", select_path)
    with register_json_format(tmp_path, monkeypatch):
        driver = open_window(project_path)
        action = driver.window.actions_by_name["export jsonl"]
        driver.wait_until(action.isEnabled)
        assert action.text() == "JSON Lines…"
        with driver.qtbot.waitSignal(
            driver.session.notifier.status_changed,
            check_params_cb=lambda text: text.startswith("Wrote"),
        ):
            action.trigger()
    assert dialog_arguments[0].endswith("-jsonl.jsonl")
    assert dialog_arguments[1] == "Basis: reviewer (*.jsonl)"
    assert path.read_text() == "[4, 8]\n"
