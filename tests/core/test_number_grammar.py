import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gda
from gda.core.number_grammar import SIGN_PATTERN, UNSIGNED_PATTERNS, parse_signed_number
from gda.core.number_parsing import NumberFormat, parse_numbers


@pytest.mark.parametrize("decimal_mark", [".", ","])
@given(data=st.data())
def test_typed_number_and_cell_have_the_same_value(decimal_mark, data):
    text = data.draw(st.from_regex(f"{SIGN_PATTERN}?{UNSIGNED_PATTERNS[decimal_mark]}", fullmatch=True))
    value = parse_signed_number(text, decimal_mark)
    cell_values = parse_numbers(pa.chunked_array([[text]]), NumberFormat(decimal_mark))
    np.testing.assert_array_equal(cell_values, [value if np.isfinite(value) else np.nan])


def test_number_input_imports_neither_pyarrow_nor_pandas():
    script = "import sys, gda.presentation.number_input; print(*sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", script], cwd=Path(gda.__file__).parents[1], text=True)
    assert not {"pyarrow", "pandas"} & set(output.split())
