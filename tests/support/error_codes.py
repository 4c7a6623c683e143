"""An assertion on the code of a `GDAError`."""

import pytest

from gda.errors import GDAError


def assert_raises_code(code, match=None):
    """Return a context that expects a `GDAError` with `code`, whose message matches the pattern `match`."""
    return pytest.raises(GDAError, match=match, check=lambda error: error.code == code)
