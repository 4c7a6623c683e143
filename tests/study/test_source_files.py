from compression import zstd

import pytest

from gda.study import memory_budget
from gda.study.source_files import SourceFile

TABLE = b"x,class\n" + b"1.5,a\n2.5,b\n" * 10_000  # 0.12 MB


def test_large_upload_is_named_as_the_compressed_file_that_it_becomes(monkeypatch):
    monkeypatch.setattr(memory_budget, "get_memory_limit", lambda: 1_000_000)
    file = SourceFile.from_upload("large.csv", TABLE)
    assert (file.name, zstd.decompress(file.contents)) == ("large.csv.zst", TABLE)


@pytest.mark.parametrize(
    ("megabytes", "contents"), [(2, TABLE), (1, b'{"format":"gda-model"' + TABLE)], ids=["table", "model"]
)
def test_small_table_or_model_is_unchanged(monkeypatch, megabytes, contents):
    monkeypatch.setattr(memory_budget, "get_memory_limit", lambda: megabytes * 1_000_000)
    file = SourceFile.from_upload("upload", contents)
    assert (file.name, file.contents) == ("upload", contents)
