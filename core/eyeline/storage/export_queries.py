"""Queries that only the export jobs need."""

from eyeline.storage.project import Project


def count_reviewed_labels(project: Project, include_merged: bool) -> int:
    """Return the number of imported labels with a verdict, optionally of merged reviewers too."""
    merged = " UNION SELECT label FROM opinions" if include_merged else ""
    return int(
        project.query_scalar(f"SELECT count(label) FROM (SELECT label FROM verdicts{merged})")
    )


def load_pose_edit_frames(project: Project, source_id: int) -> set[int]:
    """Return the indices of the frames that have an imported or corrected head pose."""
    statement = (
        "SELECT frame FROM given_fits WHERE source = ?1"
        " UNION SELECT frame FROM fixes WHERE source = ?1"
    )
    return {frame_index for (frame_index,) in project.query(statement, source_id)}
