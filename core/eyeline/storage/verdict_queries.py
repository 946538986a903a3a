"""Aggregate queries on the project's own verdicts and on merged ones."""

from eyeline.storage.annotations import TABLE_NAMES
from eyeline.storage.project import Project
from eyeline.structures.annotations import Verdict


def has_verdicts(project: Project, verdict_type: type[Verdict] = Verdict) -> bool:
    return bool(project.query_scalar(f"SELECT 1 FROM {TABLE_NAMES[verdict_type]}"))


def has_interval_verdicts(project: Project, source_id: int, verdict_type: type[Verdict]) -> bool:
    """Whether the source has a verdict of `verdict_type` that is not on an imported label."""
    statement = f"SELECT 1 FROM {TABLE_NAMES[verdict_type]} WHERE source = ? AND label IS NULL"
    return bool(project.query_scalar(statement, source_id))


def list_sources_with_merged_intervals(project: Project) -> list[int]:
    rows = project.query("SELECT DISTINCT source FROM opinions WHERE label IS NULL")
    return [source_id for (source_id,) in rows]


def list_verdict_ranges(project: Project) -> list[tuple[int, int, int]]:
    """Return the sorted source id, first frame and last frame of each interval verdict."""
    return project.query(
        "SELECT source, first_frame, last_frame FROM verdicts WHERE label IS NULL ORDER BY 1, 2"
    )


def count_label_answer_pairs(project: Project) -> list[tuple[int, str, str, str, str, int]]:
    """Return rows of source id, two reviewers, their two answers, and the count of labels."""
    statement = """
        SELECT one.source, one.reviewer, other.reviewer, one.answer, other.answer, count(*)
        FROM (
            SELECT source, label, ?1 AS reviewer, answer FROM verdicts
            UNION ALL SELECT source, label, reviewer, answer FROM opinions
        ) AS one JOIN opinions AS other USING (label)
        WHERE one.reviewer = ?1 OR one.reviewer < other.reviewer GROUP BY 1, 2, 3, 4, 5
    """
    return project.query(statement, project.reviewer)
