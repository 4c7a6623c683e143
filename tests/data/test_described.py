"""Files with known parsing pitfalls, checked against described/expected.json."""

import json

import pytest

import gda
from tests.support.paths import DATA_DIRECTORY

DIRECTORY = DATA_DIRECTORY / "described"
EXPECTED = json.loads((DIRECTORY / "expected.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", [name for name, expected in EXPECTED.items() if not expected.get("may_refuse")])
def test_file_matches_expected_dataset(name):
    expected = EXPECTED[name]
    data = gda.read_dataset(DIRECTORY / name, **expected.get("options", {}))
    assert data.label == (expected["label"] or "Column 1",)
    assert (len(data.y), len(data.y.categories)) == (expected["rows"], expected["classes"])
    assert (list(data.features), data.X.isna().sum().sum()) == (expected["features"], expected["gaps"])
    assert set(expected.get("names", [])) <= set(data.y)
    assert all(word in " ".join(map(str, data.notes)) for word in expected.get("notes", []))


def test_age_is_not_guessed_as_the_label():
    with pytest.raises(gda.GDAError, match="No column looks like a label") as error:
        gda.read_dataset(DIRECTORY / "no_label.csv")
    assert error.value.code == "invalid_label"
