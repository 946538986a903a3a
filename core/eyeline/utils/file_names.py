"""File name conventions that are needed before any media library is imported."""

OVERLAY_SUFFIX = ".overlay"  # stem suffix of rendered overlays
