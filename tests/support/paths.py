"""Locations of the checkout, the released fixtures and the external test data."""

from pathlib import Path

CHECKOUT_DIRECTORY = Path(__file__).parents[2]
RELEASED_DIRECTORY = CHECKOUT_DIRECTORY / "tests/released"
SHARED_DIRECTORY = CHECKOUT_DIRECTORY.parent / "shared"
