import re
import shutil
from pathlib import Path
from typing import get_args

import pytest

from gda.errors import ErrorCode

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text(encoding="utf-8") for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]}
EXAMPLES = {
    path.name: blocks for path, text in PAGES.items() if (blocks := re.findall(r"```python\n(.*?)```", text, re.DOTALL))
}


@pytest.mark.parametrize("page", EXAMPLES)
def test_examples_run_in_order(page, tmp_path, monkeypatch):
    shutil.copy(ROOT / "gda/data/example_files/penguins.csv", tmp_path)
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for block in EXAMPLES[page]:
        exec(block, namespace)
    assert "gda" in "".join(EXAMPLES[page])


def test_relative_links_point_to_existing_files():
    links = [path.parent / target for path, text in PAGES.items() for target in re.findall(r"\]\(([\w./-]+)[)#]", text)]
    assert links
    assert [link for link in links if not link.exists()] == []


def test_error_code_table_matches_error_code_type():
    table = PAGES[ROOT / "docs/api.md"].partition("| `code` |")[2].partition("\n\n")[0]
    assert sorted(re.findall(r"^\| `(\w+)` \|", table, re.MULTILINE)) == sorted(get_args(ErrorCode.__value__))
