"""The reviewers' consensus on imported labels."""

from eyeline.storage.project import Project

# One row per imported label that has a verdict. `answer` is NULL for an unresolved disagreement.
LABEL_CONSENSUS_QUERY = """
    SELECT label, CASE count(DISTINCT answer) WHEN 1 THEN answer
        ELSE (SELECT answer FROM decisions WHERE decisions.label = given.label) END AS answer
    FROM (SELECT label, answer FROM verdicts UNION ALL SELECT label, answer FROM opinions) AS given
    WHERE label IS NOT NULL GROUP BY label
"""


def load_label_consensus(project: Project) -> dict[int | str, str | None]:
    """Map the id of each label with a verdict to its consensus answer, or None if there is none."""
    return dict(project.query(LABEL_CONSENSUS_QUERY))
