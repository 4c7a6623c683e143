import pytest

from gda.errors import GDAError
from gda.study.cached_result import cached_step


def test_cached_error_keeps_its_code():
    class Failing:
        @cached_step
        def value(self):
            raise GDAError("No such column.", code="unknown_column")

    result = Failing()
    for _ in range(2):
        with pytest.raises(GDAError) as error:
            _ = result.value
        assert error.value.code == "unknown_column"
