"""Input that exceeds a limit raises an error before memory is allocated for it."""

import gzip
import io
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

import gda
from gda.data.readers.dispatch import estimate_read_bytes
from tests.support.paths import DATA_DIRECTORY, ROOT

# Reads each file under a 300 MB memory cap, which is less than any of them would need.
CAPPED_READ_SCRIPT = """
import resource, sys
import psutil, gda
gda.read_dataset(b"x,group\\n1,a\\n2,a\\n4,b\\n7,b\\n")
cap = psutil.Process().memory_info().data + 300_000_000
resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
for path in sys.argv[1:]:
    try:
        print(gda.read_dataset(path))
    except gda.GDAError as error:
        print(error)
"""


def write_workbook(path, engine, part, old, new, **extra_parts):
    """Write a small workbook with `old` replaced by `new` in `part`, and with `extra_parts` added."""
    file = io.BytesIO()
    pd.DataFrame({"x": [1.5]}).to_excel(file, engine=engine, index=False)
    with zipfile.ZipFile(file) as source, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        parts = {name: source.read(name) for name in source.namelist()} | extra_parts
        assert old in parts[part]
        parts[part] = parts[part].replace(old, new)
        for name, content in parts.items():
            archive.writestr(name, content)


def write_xlsx(path, rows, **extra_parts):
    write_workbook(path, "openpyxl", "xl/worksheets/sheet1.xml", b"</sheetData>", rows + b"</sheetData>", **extra_parts)


def write_ods(path, rows, columns, text):
    row = (
        f'<table:table-row table:number-rows-repeated="{rows}"><table:table-cell office:value-type="string" '
        f'table:number-columns-repeated="{columns}"><text:p>{text}</text:p></table:table-cell></table:table-row>'
    )
    write_workbook(path, "odf", "content.xml", b"</table:table>", row.encode() + b"</table:table>")


def write_oversized_files(directory):
    """Write small files that expand beyond a limit. Returns the limit that each exceeds, by file name."""
    with open(directory / "large.csv", "wb") as file:
        file.truncate(100_000_001)
    (directory / "wide.csv").write_bytes(b"1.5," * 60_000 + b"a\n")
    (directory / "padded.csv").write_bytes((b"1," * 1999 + b"a\n") * 201 + b"1\n" * 1_000_000)
    write_xlsx(directory / "far.xlsx", b'<row r="1048576"><c r="XFD1048576"><v>1</v></c></row>')
    references = b"".join(b'<row><c r="A%d" t="s"><v>0</v></c></row>' % row for row in range(3, 30_000))
    strings = {"xl/sharedStrings.xml": b"<sst><si><t>" + b"x" * 30_000 + b"</t></si></sst>"}
    write_xlsx(directory / "text.xlsx", references, **strings)
    write_xlsx(directory / "packed.xlsx", b"")
    with zipfile.ZipFile(directory / "packed.xlsx", "a") as archive:
        archive.writestr("xl/worksheets/sheet2.xml", b"")
        archive.filelist[-1].file_size = 600_000_000
    write_ods(directory / "repeated.ods", 1_000_000, 1000, "x")
    write_ods(directory / "text.ods", 10_000, 10, "x" * 30_000)
    zeros = pa.table(dict.fromkeys("abcdefg", pa.nulls(1_000_000, pa.int8())))
    pq.write_table(pa.concat_tables([zeros] * 10), directory / "long.parquet")
    text = pa.DictionaryArray.from_arrays(np.zeros(30_000, np.int32), ["x" * 30_000])
    pq.write_table(pa.table({"text": text}), directory / "text.parquet", store_schema=False)
    delta = {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY", "store_schema": False}
    pq.write_table(
        pa.table({"text": pa.chunked_array([["x" * 30_000] * 100] * 200)}), directory / "delta.parquet", **delta
    )
    (directory / "large.gz").write_bytes(gzip.compress(b"1,a\n" * 1_000_000, 1) * 200)
    with zipfile.ZipFile(directory / "large.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("table.csv", b"1,a\n" * 25_000_001)
    pyreadstat.write_sav(pd.DataFrame({"x": [1.5]}), directory / "long.sav")
    with open(directory / "long.sav", "r+b") as file:
        file.seek(80)  # the number of rows
        file.write((100_000_000).to_bytes(4, "little"))
    shutil.copy(DATA_DIRECTORY / "formats" / "sequence.rds", directory)  # saveRDS(1:1e9)
    limits = {path.name: "100 MB" if path.stem == "large" else "500 MB" for path in directory.iterdir()}
    return limits | {"wide.csv": "50,000 features"}


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's cap on a process's data")
def test_oversized_files_raise_under_a_memory_cap(tmp_path):
    limits = write_oversized_files(tmp_path)
    command = [sys.executable, "-c", CAPPED_READ_SCRIPT, *(str(tmp_path / name) for name in limits)]
    process = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, check=True)
    for (name, limit), message in zip(limits.items(), process.stdout.splitlines(), strict=True):
        assert limit in message, name


def test_long_xml_tag_is_scanned_once(tmp_path):
    # Scanning again from each attribute would take minutes.
    write_xlsx(tmp_path / "tag.xlsx", b"<a " + b'r="A1" t="s" ' * 70_000 + b"/>")
    with pytest.raises(gda.GDAError, match="only one column"):
        gda.read_dataset(tmp_path / "tag.xlsx")


def test_feature_limit_raises_with_a_remedy():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(4, 50_001))).add_prefix("x").assign(group=list("aabb"))
    with pytest.raises(gda.GDAError, match=r"50,001.*50,000") as error:
        gda.read_dataset(frame)
    assert error.value.code == "limit_exceeded"
    assert gda.read_dataset(frame, **error.value.remedies[0].change).X.shape == (4, 50_000)


def test_class_limit_raises():
    frame = pd.DataFrame({"x": np.sqrt(np.arange(303)), "class": [f"c{n % 101}" for n in range(303)]})
    with pytest.raises(gda.GDAError, match=r"101 classes.*100") as error:
        gda.read_dataset(frame)
    assert error.value.code == "limit_exceeded"
    assert len(gda.read_dataset(frame, without_classes="c0").y.categories) == 100


def test_read_memory_estimate_is_within_five_times_the_array_size():
    frame = pd.DataFrame(np.random.default_rng(0).integers(3, size=(50_000, 10)), columns=list("abcdefghij"))
    text, array_bytes = frame.to_csv(index=False).encode(), frame.size * 8
    for contents in (text, gzip.compress(text, 1), frame.to_parquet()):
        assert array_bytes < estimate_read_bytes(contents) < 5 * array_bytes
