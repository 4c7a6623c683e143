"""The files in files/, checked against files/expected.json, and the bundled examples."""

import json

import pytest
from numpy.testing import assert_allclose

import gda
from gda.data.examples import EXAMPLES
from tests.support.paths import DATA_DIRECTORY, ROOT

DIRECTORY = DATA_DIRECTORY / "files"
EXPECTED = json.loads((DIRECTORY / "expected.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", [name for name, expected in EXPECTED.items() if "X" in expected])
def test_file_matches_expected_dataset(name):
    expected = EXPECTED[name]
    data = gda.read_dataset(DIRECTORY / name, **expected.get("options", {}))
    is_complete = data.X.notna().all(axis=1).to_numpy()
    assert_allclose(data.X[is_complete], expected["X"])
    assert list(data.y[is_complete]) == expected["y"]
    assert list(data.features) == expected.get("features", ["Column 1", "Column 2"])
    for word in expected.get("notes", []):
        assert word in " ".join(map(str, data.notes))


@pytest.mark.parametrize("name", [name for name, expected in EXPECTED.items() if "refusal" in expected])
def test_invalid_file_raises_an_error(name):
    with pytest.raises(gda.GDAError, match=EXPECTED[name]["refusal"]):
        gda.read_dataset(DIRECTORY / name)


@pytest.mark.parametrize(
    ("name", "label", "feature_count", "class_counts"),
    [
        ("penguins", "species", 4, [152, 68, 124]),
        ("iris", "species", 4, [50, 50, 50]),
        ("wine", "cultivar", 13, [59, 71, 48]),
        ("breast_cancer", "diagnosis", 30, [357, 212]),
    ],
)
def test_example_defaults_to_numeric_features(name, label, feature_count, class_counts):
    data = gda.read_dataset(EXAMPLES[name].bytes, **vars(EXAMPLES[name].column_options))
    assert (data.label, len(data.features), data.y.value_counts().tolist()) == ((label,), feature_count, class_counts)


def test_file_object_stays_open():
    with open(DIRECTORY / "decimal_comma.csv", "rb") as file:
        assert gda.read_dataset(file).X.shape == (12, 2)
        assert not file.closed


def test_nonexistent_file_raises_an_error(tmp_path):
    with pytest.raises(gda.GDAError, match=r"absent\.csv” cannot be opened"):
        gda.read_dataset(tmp_path / "absent.csv")


def test_manual_examples_run(tmp_path, monkeypatch, capsys):
    manual = (ROOT / "docs" / "data.md").read_text(encoding="utf-8")
    (tmp_path / "penguins.csv").write_bytes(EXAMPLES["penguins"].bytes)
    monkeypatch.chdir(tmp_path)
    exec("\n".join(block.split("```")[0] for block in manual.split("```python")[1:]), {})
    assert "11 rows have missing values" in capsys.readouterr().out
