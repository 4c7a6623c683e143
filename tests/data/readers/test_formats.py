"""One small table in each format. formats/make.R wrote the R files."""

import bz2
import gzip
import io
import lzma
import pickle
import sqlite3
import tarfile
import zipfile
from contextlib import closing

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from numpy.testing import assert_allclose

import gda
from tests.support.paths import DATA_DIRECTORY

DIRECTORY = DATA_DIRECTORY / "formats"
TREES = pd.DataFrame(
    {
        "girth": [35.2, 40.1, 38.5, 50.5, np.nan, 48.7],
        "height": [20.5, 21.5, 16.2, 17.8, 22.1, 16.8],
        "tree": ["pine", "chêne"] * 3,
    }
)
CSV = TREES.to_csv(index=False).encode()
CODED, VALUE_LABELS = TREES.assign(tree=[1, 2] * 3), {"tree": {1: "pine", 2: "chêne"}}


def assert_reads_trees(source, **options):
    data = gda.read_dataset(source, **options)
    assert (data.features, list(data.y)) == (("girth", "height"), TREES.tree.tolist())
    assert_allclose(data.X, TREES.iloc[:, :2])
    return data


def build_zip(**members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, contents in members.items():
            archive.writestr(name, contents)
    return file.getvalue()


@pytest.mark.parametrize(
    "compress", [gzip.compress, bz2.compress, lzma.compress, lambda contents: build_zip(trees=contents)]
)
def test_compressed_file_is_read(compress):
    assert_reads_trees(compress(CSV))
    assert_reads_trees(compress(TREES.to_parquet()))


def test_archive_member_is_detected_or_selected():
    contents = build_zip(**{"trees.names": b"about" * 99, "trees.data": CSV, "few.csv": b"x,y\n1,a\n2,a\n3,b\n5,b"})
    assert assert_reads_trees(contents).table.sheets == ("trees.data", "few.csv")
    assert gda.read_dataset(contents, sheet="few.csv").features == ("x",)


@pytest.mark.parametrize("name", ["workspace.rda", "matrix.rds", "tibble.rds"])
@pytest.mark.filterwarnings("error")
def test_r_file_is_read(name):
    assert_reads_trees(DIRECTORY / name)
    assert_reads_trees(build_zip(inner=(DIRECTORY / name).read_bytes()))


@pytest.mark.parametrize("compress", [False, True])
def test_spss_with_labels_and_missing_values(compress, tmp_path):
    labels = {**VALUE_LABELS, "girth": {40: "lost"}, "height": {20.5: "as the tape is long"}}
    pyreadstat.write_sav(
        CODED.fillna(40),
        tmp_path / "t",
        compress=compress,
        variable_value_labels=labels,
        missing_ranges={"girth": [40]},
    )
    assert assert_reads_trees(tmp_path / "t").missing == {"girth": (40,)}


@pytest.mark.parametrize("version", [114, 117, 118])
def test_stata_file_is_read(version):
    file = io.BytesIO()
    TREES.astype({"tree": "category"}).to_stata(file, write_index=False, version=version)
    assert_reads_trees(file)


def test_stata_with_special_missing_values(tmp_path):
    frame = CODED.astype({"girth": object}).fillna("a")
    pyreadstat.write_dta(
        frame, tmp_path / "t", variable_value_labels=VALUE_LABELS, missing_user_values={"girth": ["a"]}
    )
    assert_reads_trees(tmp_path / "t")


@pytest.mark.parametrize("version", [5, 8])
def test_sas_transport_file_is_read(version, tmp_path):
    pyreadstat.write_xport(TREES, tmp_path / "t", file_format_version=version)
    assert_reads_trees(tmp_path / "t")


def test_spss_portable_file_is_read(tmp_path):
    pyreadstat.write_por(CODED, tmp_path / "t")
    assert_allclose(gda.read_dataset(tmp_path / "t").X, TREES.iloc[:, :2])


@pytest.mark.parametrize("quote", "'\"")
def test_arff_file_is_read_with_line_numbers(quote):
    rows = "".join(
        f"'no. {n}, north', {g}, {h}, '{t}'\n% a remark\n"
        for n, g, h, t in TREES.astype(object).fillna("?").itertuples()
    )
    head = (
        "% 1. Title: trees\n% 2, 3, 4\n\n@RELATION 'some trees'\n@ATTRIBUTE 'the place' string\n@attribute girth REAL\n"
        "@attribute\theight\tnumeric\n@attribute 'tree' {pine, 'chêne'}\n@DATA\n"
    )
    data = assert_reads_trees((head + rows).replace("'", quote).encode())
    assert data.table.line_numbers.tolist() == [10, 12, 14, 16, 18, 20]


def test_arff_declares_categories_and_keel_the_label():
    head = "@relation t\n@attribute a {1,2}\n@attribute b {1,2}\n@attribute c real [0, 9]\n@outputs b\n@data\n"
    data = gda.read_dataset((head + "1,1,5\n2,1,3\n1,2,5\n2,2,3\n").encode())
    assert (data.label, data.codings) == (("b",), {"a": ("1", "2")})


def test_orange_header_declares_label_and_categories():
    frame = TREES.assign(plot=[1, 1, 2, 2, 1, 2], weight=[3, 1, 4, 1, 5, 9])[
        ["girth", "tree", "height", "plot", "weight"]
    ]
    text = frame.to_csv(sep="\t", index=False).replace(
        "\n", "\nc\tpine chêne\tcontinuous\td\tc\n\tclass\t\t\tmeta\n", 1
    )
    data = gda.read_dataset(text.encode())
    assert (data.label, data.features, len(data.y)) == (("tree",), ("girth", "height", "plot"), 6)
    assert data.codings == {"plot": ("1", "2")}


def write_to_bytes(write):
    write(file := io.BytesIO())
    return file.getvalue()


def write_tar(file):
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("trees.csv"))


def build_database():
    with closing(sqlite3.connect(":memory:")) as connection:
        TREES.to_sql("trees", connection)
        return connection.serialize()


@pytest.mark.parametrize(
    ("cause", "contents"),
    {
        "PDF": b"%PDF-1.7\n1 0 obj",
        "image": b"\x89PNG\r\n\x1a\n",
        "JSON": TREES.to_json(orient="records").encode(),
        "web page": TREES.to_html().encode(),
        "Feather": write_to_bytes(TREES.to_feather),
        "NumPy": write_to_bytes(lambda file: np.save(file, np.eye(2))),
        "pickle": pickle.dumps(TREES),
        "tar archive": write_to_bytes(write_tar),
        "database": build_database(),
        "Word": build_zip(**{"[Content_Types].xml": b"", "word/document.xml": b""}),
        "no table": build_zip(**{"README.md": b"text"}),
        "archive of archives": gzip.compress(gzip.compress(gzip.compress(CSV))),
        "archive cannot be unpacked": gzip.compress(CSV)[:-20],
        "binary format": b"\x03\x67\x06\x11" + bytes(40),
        "sparse": b"@relation t\n@attribute x real\n@attribute y {a,b}\n@data\n{0 1.5, 1 b}",
        "SPSS file is damaged": b"$FL2" + bytes(300),
    }.items(),
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable_file_raises_with_its_format(cause, contents):
    with pytest.raises(gda.GDAError, match=cause) as error:
        gda.read_dataset(contents)
    is_damaged = cause in ("Word", "archive cannot be unpacked", "SPSS file is damaged")
    assert error.value.code == ("damaged_file" if is_damaged else "unsupported_format")


def test_pyreadstat_crash_raises_damaged_file():
    contents = bytearray((DIRECTORY.parent / "described" / "trees.sav").read_bytes())
    contents[253] = 127  # the type of a variable
    with pytest.raises(gda.GDAError, match="SPSS") as error:
        gda.read_dataset(contents)
    assert error.value.code == "damaged_file"


@pytest.mark.parametrize("encoding", ["DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_delta_encoded_parquet(encoding):
    assert_reads_trees(TREES.to_parquet(use_dictionary=False, column_encoding={"tree": encoding}))


@pytest.mark.parametrize("kind", ["date32", "timestamp[ms]", "time32[s]"])
def test_parquet_date_is_not_a_feature(kind):
    visits = pa.array([18_400, 18_320, 18_377, None, 18_301, 18_355], pa.int64() if "stamp" in kind else pa.int32())
    table = pa.table(TREES).add_column(0, "visit", visits.cast(kind))
    assert_reads_trees(write_to_bytes(lambda file: pq.write_table(table, file)))
