"""String decoding in R files, and its effect on the warnings of the process."""

import struct
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pandas as pd
import pytest
import rdata

from gda.data.table import read_table
from gda.errors import GDAError

NATIVE, LATIN_1, UTF_8, ASCII = 0, 1 << 2, 1 << 3, 1 << 6  # R's encoding flags


@pytest.fixture
def build_rds(tmp_path):
    path = tmp_path / "table.rds"
    frame = pd.DataFrame({"x": [1.5, 2.5], "name": pd.Categorical(["other", "placeholder"])})
    rdata.write_rds(path, frame, compression=None)

    def serialize_string(value, flags):
        return struct.pack(">ii", flags << 12 | 9, len(value)) + value

    def replace_placeholder(value, flags):
        contents = path.read_bytes()
        start = contents.index(b"placeholder") - 8
        return contents[:start] + serialize_string(value, flags) + contents[start + 8 + len(b"placeholder") :]

    return replace_placeholder


def try_read(contents):
    with suppress(GDAError):
        read_table(contents)


@pytest.mark.parametrize(("flags", "encoding"), [(NATIVE, "utf-8"), (UTF_8, "utf-8"), (LATIN_1, "latin-1")])
def test_string_is_decoded_by_its_encoding_flag(build_rds, flags, encoding):
    table = read_table(build_rds("chêne".encode(encoding), flags))
    assert table["name"].to_text().to_pylist() == ["other", "chêne"]


def test_reading_leaves_warning_filters_unchanged(build_rds):
    contents = build_rds(b"pine", ASCII)
    read_table(contents)  # The first read imports libraries, which may add their own filters.
    with warnings.catch_warnings():
        warnings.resetwarnings()
        read_table(contents)
        assert not warnings.filters


@pytest.mark.parametrize("flags", [NATIVE, UTF_8, ASCII])
def test_invalid_text_emits_no_warning_in_concurrent_reads(build_rds, flags):
    contents = build_rds(b"priv\xe9", flags)
    with warnings.catch_warnings(record=True, action="always") as emitted, ThreadPoolExecutor(2) as pool:
        list(pool.map(try_read, [contents] * 10))
    assert not emitted
