"""Reading in blocks, with numbers converted early, gives the table that one block of text gives."""

import csv
import io
import random
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gda.data.export import iter_export_blocks
from gda.data.parse_options import ParseOptions
from gda.data.readers import line_splitting, number_conversion
from gda.data.readers.dispatch import compress_text, estimate_read_bytes
from gda.data.readers.row_blocks import merge_quoted_lines
from gda.data.table import read_table
from gda.errors import GDAError

STRAY_CELLS = ["", "NA", "inf", "0x1F", "007", "1e400", "9007199254740993", "1,234", "(5)", "5%", "1-2", "0", "a\nb"]
CELL_GENERATORS = [
    lambda rng, row: f"{rng.gauss(0, 3):.4f}",
    lambda rng, row: str(rng.randrange(500)),
    lambda rng, row: rng.choice(["1.0", "1", "1.10"]),
    lambda rng, row: rng.choice(["oak", "Adélie", 'say "x"']),
    # These change after the rows from which the plain columns are selected.
    lambda rng, row: str(row).zfill(5 * (row > 60)),
    lambda rng, row: f"{rng.uniform(0, 90):.1f}" + " mm" * (row > 60),
    lambda rng, row: f"{rng.uniform(0, 90):.1f}" + "%" * (row > 60),
    lambda rng, row: str(row % 7) if row < 60 else rng.choice("xyz"),
]


def generate_messy_file(seed):
    rng, file = random.Random(seed), io.StringIO()
    separator, decimal = rng.choice([",.", ";,", "\t."])
    columns = [CELL_GENERATORS[0], *rng.choices(CELL_GENERATORS, k=4)]
    header, stray_rate = list("abcde"), rng.choice([0, 0.002, 0.05])
    rows = [
        [
            rng.choice(STRAY_CELLS) if rng.random() < stray_rate else generate(rng, row).replace(".", decimal)
            for generate in columns
        ]
        for row in range(400)
    ]
    for row in rng.sample([[], ["# note"], header, [*rows[0], "9"], rows[0][:2]], rng.randrange(3)):
        rows.insert(rng.randrange(len(rows)), row)
    rows += rng.choice([[], [["Total", *rows[1][1:]]], [["-"]]])
    csv.writer(file, delimiter=separator, lineterminator=rng.choice(["\n", "\r\n"])).writerows([header, *rows])
    return file.getvalue().encode(rng.choice(["utf-8", "utf-8-sig"]))


def describe_table(contents):
    table = read_table(contents)
    return {
        "values": np.nan_to_num(table.values, nan=1e99).tolist(),
        "text": {index: table.get_original_text(index).to_pylist() for index in table.original_text},
        "lines": table.line_numbers.tolist(),
        "notes": list(map(str, table.notes)),
        "other": (table.extra_cells, table.number_formats, table.columns_with_invalid_cells, table.layout),
        "export": b"".join(iter_export_blocks(contents, table, lambda rows: {"n": np.arange(len(table))[rows]})),
    }


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 10**6))
def test_table_does_not_depend_on_blocks_or_early_conversion(seed):
    contents = generate_messy_file(seed)
    expected = describe_table(contents)
    with (
        patch.object(line_splitting, "_compute_block_bytes", return_value=3000),
        patch.object(number_conversion, "_MIN_CONVERTED_CELLS", 0),
    ):
        assert describe_table(contents) == expected


@settings(derandomize=True)
@given(st.text('a,"\n', max_size=30))
def test_blocks_end_where_the_csv_module_ends_a_row(text):
    lines = f"{text}\n".splitlines(keepends=True)
    reader = csv.reader(lines)
    blocks = merge_quoted_lines(map(str.encode, lines), ",")
    assert np.cumsum([block.count(b"\n") for block in blocks]).tolist() == [reader.line_num for _ in reader]


@pytest.fixture(scope="module")
def large_lines():
    return [b"a,b,c,d,e,f,g,h,i,j,label", *[b"1.5,2,3,4,5,6,7,8,9,10,oak", b"2.5,3,4,5,6,7,8,9,1,20,elm"] * 50_000]


def test_stray_cell_in_a_late_block_keeps_its_text(large_lines):
    table = read_table(b"\n".join([*large_lines, b"0x1F,2,3,4,5,6,7,8,9,10,oak"]))
    assert table["a"].to_text(np.array([0, 100_000])).to_pylist() == ["1.5", "0x1F"]


def test_unclosed_quote_in_a_late_block_names_its_line(large_lines):
    with pytest.raises(GDAError, match="line 100,002 is not closed"):
        read_table(b"\n".join([*large_lines, b'"' + large_lines[1], *large_lines[1:9]]))


def test_export_yields_blocks_much_smaller_than_the_file(large_lines):
    contents = b"\n".join(large_lines)
    blocks = iter_export_blocks(contents, read_table(contents), lambda rows: {"n": np.zeros(rows.stop - rows.start)})
    assert max(map(len, blocks)) < len(contents) / 4


def test_memory_estimate_counts_the_text_of_columns_that_are_not_plain_numbers(large_lines):
    contents = b"\n".join(large_lines)
    assert estimate_read_bytes(contents.replace(b",", b"%,")) > estimate_read_bytes(contents) + 4 * 1_000_000


def test_compressed_text_gives_the_same_table():
    contents = generate_messy_file(0)
    assert len(compress_text(contents)) < len(contents)
    assert describe_table(compress_text(contents)) == describe_table(contents)


def test_zero_among_percentages_does_not_depend_on_an_invalid_cell():
    table = read_table(b"x,y\n5%,a\n0,a\n1-2,b\n6%,b\n7%,a\n", ParseOptions())
    assert table["x"].numbers[1] == 0
