"""Tables with a column for each sample and a row for each gene."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import gda

VALUES = np.random.default_rng(0).normal(8, size=(60, 8)).round(2)
CLASSES = ["normal"] * 4 + ["tumor"] * 4
REPLICATES = [f"{name}_rep{index % 4 + 1}" for index, name in enumerate(CLASSES)]
SYMBOLS = [f"G{index}" for index in range(60)]
NUMERIC_IDS = [str(1000 + 7 * index) for index in range(60)]
BIOTYPES = ["coding", "lncRNA", "miRNA"] * 20
LENGTHS = [500 + index**2 for index in range(60)]


def build_csv(identifiers, names, annotations=None, has_class_row=False):
    annotations = pd.DataFrame({"gene": identifiers, **(annotations or {})})
    header, body = annotations.join(pd.DataFrame(VALUES, columns=names)).to_csv(index=False).split("\n", 1)
    class_row = ",".join(["class", *[""] * (annotations.shape[1] - 1), *CLASSES])
    return "\n".join([header, *[class_row] * has_class_row, body]).encode()


def assert_is_transposed(data, identifiers):
    assert (list(data.features), list(data.y)) == (identifiers, CLASSES)
    assert_array_equal(data.X, VALUES.T)


@pytest.mark.parametrize("identifiers", [SYMBOLS, NUMERIC_IDS], ids=["symbols", "numeric"])
@pytest.mark.parametrize("annotations", [{}, {"biotype": BIOTYPES}, {"start": LENGTHS, "biotype": BIOTYPES}], ids=len)
def test_table_with_a_class_row_is_transposed(identifiers, annotations):
    contents = build_csv(identifiers, [f"S{index}" for index in range(8)], annotations, has_class_row=True)
    assert_is_transposed(gda.read_dataset(contents), identifiers)


@pytest.mark.parametrize(
    "pattern", ["{name}_rep{n}", "P0{n}_{name}", "{name}.P{n}", "{n}{name}", "{letter}-{name}", "S{n}_{name}_L001.bam"]
)
def test_classes_are_read_from_sample_names(pattern):
    names = [pattern.format(name=name, n=index % 4, letter="ABCD"[index % 4]) for index, name in enumerate(CLASSES)]
    assert_is_transposed(gda.read_dataset(build_csv(SYMBOLS, names), turned=True), SYMBOLS)


def test_numeric_annotations_are_not_samples():
    annotations = {"start": LENGTHS, "strand": ["+", "-"] * 30, "length": LENGTHS}
    data = gda.read_dataset(build_csv(NUMERIC_IDS, REPLICATES, annotations), turned=True)
    assert_is_transposed(data, NUMERIC_IDS)
    assert "“start”, “strand” and “length”" in data.notes[0].text


def test_annotation_after_the_samples_is_not_a_sample():
    header, class_row, *rows = build_csv(SYMBOLS, REPLICATES, has_class_row=True).decode().splitlines()
    rows = [f"{row},{biotype}" for row, biotype in zip(rows, BIOTYPES, strict=True)]
    assert_is_transposed(gda.read_dataset("\n".join([f"{header},biotype", f"{class_row},", *rows]).encode()), SYMBOLS)


def get_changes(data):
    return [note.remedy.change for note in data.notes if note.remedy]


def test_transposing_is_offered_when_an_annotation_is_the_label():
    data = gda.read_dataset(build_csv(SYMBOLS, REPLICATES, {"biotype": BIOTYPES}), "biotype")
    assert {"turned": True} in get_changes(data)


def test_transposing_is_not_offered_for_measurements_on_different_scales():
    names = [f"{name}_{index}" for name in ("length", "mass") for index in range(4)]
    frame = pd.DataFrame(VALUES * np.repeat([1, 50], 4), pd.Index(SYMBOLS, name="bird"), names).assign(diet=BIOTYPES)
    assert {"turned": True} not in get_changes(gda.read_dataset(frame))


@pytest.mark.parametrize("identifiers", [SYMBOLS, NUMERIC_IDS], ids=["symbols", "numeric"])
def test_annotation_is_not_guessed_to_be_the_label(identifiers):
    contents = build_csv(identifiers, REPLICATES, {"strand": ["+", "-"] * 30, "biotype": BIOTYPES})
    with pytest.raises(gda.GDAError, match="transpose the table") as error:
        gda.read_dataset(contents)
    assert_is_transposed(gda.read_dataset(contents, **error.value.remedies[0].change), identifiers)
