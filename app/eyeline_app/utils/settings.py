"""The QSettings keys. Users' settings files contain them, so the values must not change."""

from enum import StrEnum


class SettingKey(StrEnum):
    WINDOW_GEOMETRY = "geometry"
    RECENT_PROJECTS = "recent"
    MEDIA_PROJECT_GROUP = "projects"  # a project path for each hash of a media path
    SIDE_SPLITTER = "layout/0"
    VIEWER_SPLITTER = "layout/1"
    TIMELINE_SPLITTER = "layout/2"
    MAIN_SPLITTER = "layout/3"
    MUTED = "switches/mute"
    MIRRORED = "switches/mirror"
    LIGHT_THEME = "switches/light"
    HEADS_LAYER = "switches/HEADS"
    RAYS_LAYER = "switches/RAYS"
    CONES_LAYER = "switches/CONES"
    TARGETS_LAYER = "switches/TARGETS"
    LINKS_LAYER = "switches/LINKS"
