"""The window reads and writes the QSettings keys of the released version."""

import hashlib
import os

from PySide6.QtCore import QSettings
from PySide6.QtGui import QCloseEvent

from eyeline_app.rendering.overlay import ALL_LAYERS
from eyeline_app.state.project_locations import get_project_path, get_recent_projects

# The menu text and default state of the action that each key persists.
RELEASED_SWITCHES = {
    "switches/mute": ("Mute", False),
    "switches/mirror": ("Mirror", True),
    "switches/light": ("Light theme", False),
    "switches/HEADS": ("Heads", True),
    "switches/RAYS": ("Rays", True),
    "switches/CONES": ("Cones", True),
    "switches/TARGETS": ("Targets", True),
    "switches/LINKS": ("Links", True),
}
RELEASED_LAYOUT_KEYS = ["layout/0", "layout/1", "layout/2", "layout/3"]


def get_released_project_key(media_path):
    return f"projects/{hashlib.sha256(os.fsencode(media_path.resolve())).hexdigest()[:16]}"


def find_action(driver, text):
    (action,) = (action for action in driver.window.actions() if action.text() == text)
    return action


def test_window_writes_released_keys(open_window, conversation_video):
    driver = open_window(conversation_video)
    driver.wait_until(lambda: driver.video)
    driver.window.close()
    settings, page = QSettings(), driver.editor_page
    assert set(settings.allKeys()) == {
        "geometry",
        "recent",
        get_released_project_key(conversation_video),
        *RELEASED_LAYOUT_KEYS,
        *RELEASED_SWITCHES,
    }
    panes = page.scene_pane, page.frame_view, page.timeline_view, page.source_list
    innermost_keys = [
        next(key for key, splitter in page.splitters.items() if splitter.isAncestorOf(pane))
        for pane in panes
    ]
    assert innermost_keys == RELEASED_LAYOUT_KEYS


def test_each_released_switch_key_belongs_to_its_action(open_window):
    driver = open_window()
    for key, (text, default) in RELEASED_SWITCHES.items():
        assert QSettings().value(key, default, bool) == default
        find_action(driver, text).setChecked(not default)
        driver.window.closeEvent(QCloseEvent())  # saves the settings; close() does so only once
        assert QSettings().value(key, default, bool) != default


def test_window_reads_released_keys(open_window, conversation_video, tmp_path):
    (project_path := tmp_path / "other.eyeline").touch()
    settings = QSettings()
    settings.setValue("recent", [str(project_path)])
    settings.setValue(get_released_project_key(conversation_video), str(project_path))
    for key, (_, default) in RELEASED_SWITCHES.items():
        settings.setValue(key, not default)
    driver = open_window()
    assert get_recent_projects() == [project_path] == [get_project_path(conversation_video)]
    assert not driver.viewer.layers & ALL_LAYERS
    for text, default in RELEASED_SWITCHES.values():
        assert find_action(driver, text).isChecked() != default, text
