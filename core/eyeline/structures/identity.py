"""Identity ids: the integers that identify heads once identity assignments are applied.

Tracks and people share one integer space, so that ids can be stored in one column and resolved
as NumPy arrays. This module alone defines the encoding, which is part of the project format:

- positive: a track of the analysis that is assigned to no person;
- negative: a person (`Person.person_id`);
- `FALSE_DETECTION_ID`: a head that a reviewer deleted.

The predicates accept an int or an integer array.
"""

from typing import Any
from unicodedata import normalize

import numpy as np

FALSE_DETECTION_ID = 0


def is_track_id(identity_id: int | np.ndarray) -> Any:
    return identity_id > FALSE_DETECTION_ID


def is_person_id(identity_id: int | np.ndarray) -> Any:
    return identity_id < FALSE_DETECTION_ID


def get_display_number(identity_id: int) -> int:
    """Return the positive number that selects an identity's label and color."""
    return abs(identity_id)


def make_person_id(display_number: int) -> int:
    return -display_number


def normalize_name(name: str) -> str:
    """Return a comparison key that ignores case, Unicode form, spacing and a trailing period."""
    return " ".join(normalize("NFKC", name).casefold().split()).removesuffix(".")
