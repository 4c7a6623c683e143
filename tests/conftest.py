import re
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

BROWSER_TEST_DIRECTORY = Path(__file__).parent / "browser"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@cache
def get_run_order(path):
    """Return 2 for a file of browser tests, 1 for another that imports the server harness, and otherwise 0."""
    if path.is_relative_to(BROWSER_TEST_DIRECTORY):
        return 2
    return int(bool(re.search(r"^from tests\.support\b.*\bharness\b", path.read_text(encoding="utf-8"), re.MULTILINE)))


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Run the fast tests first, so that a fault shows early. The sort is stable, so each file keeps its order."""
    items.sort(key=lambda item: get_run_order(item.path))
