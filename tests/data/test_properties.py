"""Property tests: any bytes give a dataset or a `GDAError`, and any format gives the same values.

GDA_EXAMPLES sets the number of examples.
"""

import gzip
import io
import os
import zipfile

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy import isinf
from numpy.testing import assert_array_equal

import gda
from tests.support.paths import DATA_DIRECTORY

FRAME = pd.DataFrame({"x": [0.4, 2.8, 1.2, 0.9, 3.1, 4.5], "n": [7, 31, 12, 5, 44, 19], "group": list("aaabbb")})
TOKENS = [*',;\t |"\n\n\n\r#.-%()é', "1", "0", "2.5", "1,234", "NA", "a", "b", "sep=", "inf", "e9", "cm", "1.5,a\n"]

EXAMPLE_COUNT = int(os.environ.get("GDA_EXAMPLES", 120))
example_settings = settings(max_examples=EXAMPLE_COUNT)
token_strategy = st.sampled_from([token.encode() for token in TOKENS])
edit_strategy = st.lists(
    st.tuples(st.integers(0, 9999), st.integers(0, 3), token_strategy | st.binary(max_size=3)), max_size=5
)
option_strategy = st.fixed_dictionaries(
    {},
    optional={
        "separator": st.sampled_from(",;\t \\"),
        "decimal": st.sampled_from(".,"),
        "header": st.booleans(),
        "skip": st.integers(0, 3),
        "units_row": st.booleans(),
        "turned": st.booleans(),
        "numbers_only": st.booleans(),
        "gaps": st.sampled_from(["keep", "drop"]),
        "missing": st.lists(st.sampled_from([0, 1, "a"]), max_size=2),
    },
)


def build_workbook(frame, **options):
    file = io.BytesIO()
    frame.to_excel(file, **options)
    return file.getvalue()


CSV, XLSX, PARQUET = FRAME.to_csv(index=False).encode(), build_workbook(FRAME), FRAME.to_parquet()
FORMATS = [path.read_bytes() for path in sorted((DATA_DIRECTORY / "described").glob("trees.*"))]
FORMATS = [content for content in FORMATS if not content.startswith((b"$FL", b"<stata"))]  # each starts a process
FORMATS += [gzip.decompress(content) for content in FORMATS if content.startswith(b"\x1f\x8b")]


def apply_edits(content, changes):
    for offset, length, replacement in changes:
        offset %= len(content) + 1
        content = content[:offset] + replacement + content[offset + length :]
    return content


def assert_dataset_or_error(content, **options):
    try:
        data = gda.read_dataset(content, **options)
    except gda.GDAError as error:
        outcome = str(error)
    else:
        outcome = data.features
        assert not isinf(data.X.select_dtypes("number").to_numpy(float)).any()
        assert [column.name for column in data.columns if column.role == "feature"] == list(data.features)
        assert len(data.X) == len(data.y) == len(data.table) - len(data.left_out())
        assert len(set(data.y)) > 1
        assert not data.y.isna().any()
        assert len(data.table.to_frame()) == len(data.table)
    assert outcome


@example_settings
@given(st.binary(max_size=200) | st.lists(token_strategy, max_size=60).map(b"".join), option_strategy)
def test_arbitrary_bytes_give_a_dataset_or_an_error(content, options):
    assert_dataset_or_error(content, **options)


@example_settings
@given(edit_strategy, option_strategy)
def test_corrupted_csv_gives_a_dataset_or_an_error(changes, options):
    assert_dataset_or_error(apply_edits(CSV, changes), **options)


@example_settings
@given(
    st.sampled_from([XLSX, PARQUET, *FORMATS]),
    st.lists(st.tuples(st.integers(0, 9999), st.binary(min_size=1, max_size=2))),
)
def test_corrupted_binary_file_gives_a_dataset_or_an_error(content, changes):
    assert_dataset_or_error(
        apply_edits(content, [(offset, len(replacement), replacement) for offset, replacement in changes[:3]])
    )


CELLS = st.sampled_from(["", "NA", "?", "-9", "999", "0", "1", "2.5", "1e308", "-1e308", "5%", "<1", "a", "b", "train"])
COLUMNS = st.one_of(
    st.lists(CELLS, min_size=1, max_size=12),
    st.builds(lambda start, count: list(range(start, start + count)), st.integers(0, 2), st.integers(1, 30)),
    st.lists(st.floats() | st.integers() | st.text(max_size=3) | st.none() | st.booleans(), min_size=1, max_size=12),
)
NAMES = st.sampled_from(["y", "x", "x1", "class", "group", "id", "fold", "date", "year", "sex", ""])


@settings(max_examples=EXAMPLE_COUNT // 2)
@given(
    st.lists(st.tuples(NAMES, COLUMNS), min_size=1, max_size=5), st.integers(1, 40), option_strategy, st.none() | NAMES
)
def test_arbitrary_table_gives_a_dataset_or_an_error(columns, rows, options, label):
    frame = pd.DataFrame({j: (cells * rows)[:rows] for j, (_, cells) in enumerate(columns)}, dtype=object)
    frame.columns = [name for name, _ in columns]
    for source in (frame, frame.to_csv(index=False).encode()):
        assert_dataset_or_error(source, label=label, **options)


def test_corrupted_parquet_footer_does_not_crash_the_process():
    start = len(PARQUET) - 8 - int.from_bytes(PARQUET[-8:-4], "little")
    for offset in range(start, start + 250):
        assert_dataset_or_error(apply_edits(PARQUET, [(offset, 1, b"\0")]))


def test_invalid_utf8_in_parquet_raises_an_error():
    content = FRAME.replace("b", "beta").to_parquet(compression=None).replace(b"beta", b"\xffeta")
    with pytest.raises(gda.GDAError, match="damaged"):
        gda.read_dataset(content)


@example_settings
@given(edit_strategy)
def test_corrupted_sheet_in_a_valid_archive_gives_a_dataset_or_an_error(changes):
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(XLSX)) as source, zipfile.ZipFile(file, "w") as archive:
        for name in source.namelist():
            archive.writestr(name, apply_edits(source.read(name), changes if "sheet1" in name else []))
    assert_dataset_or_error(file.getvalue())


@st.composite
def generate_table(draw):
    rows, width = draw(st.integers(2, 8)), draw(st.integers(1, 4))
    numbers = st.lists(st.integers(-(10**7), 10**7), min_size=2 * rows * width, max_size=2 * rows * width)
    values = [(2 * number + 1) / 16 for number in draw(numbers)]  # four decimals, so never ambiguous
    frame = pd.DataFrame({f"x{j}": values[j::width] for j in range(width)})
    frame.insert(draw(st.integers(0, width)), "kind", ["Adélie", "None"] * rows)
    return frame


@example_settings
@given(
    generate_table(),
    st.sampled_from(",;\t| "),
    st.sampled_from(".,"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["", "\ufeff", "Survey\n\n", "# one, two\n"]),
    st.sampled_from([0, 1, 2]),
    st.booleans(),
)
def test_any_text_layout_gives_the_same_numbers(frame, separator, decimal, ending, title, quoting, index):
    text = frame.to_csv(sep=separator, decimal=decimal, lineterminator=ending, quoting=quoting, index=index)
    data = gda.read_dataset((title + text).encode())
    assert_array_equal(data.X, frame.drop(columns="kind"))
    assert list(data.y) == list(frame.kind)


@settings(max_examples=20)
@given(generate_table(), st.integers(0, 3), st.integers(0, 3), st.booleans())
def test_workbooks_and_parquet_give_the_same_numbers(frame, row, column, index):
    for content in (build_workbook(frame, startrow=row, startcol=column, index=index), frame.to_parquet(index=index)):
        data = gda.read_dataset(content)
        assert_array_equal(data.X, frame.drop(columns="kind"))
        assert list(data.y) == list(frame.kind)
