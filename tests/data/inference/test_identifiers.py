"""Subjects, serial numbers and label leakage, on tables whose structure is known by construction."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gda
from gda.data.column_options import ColumnOptions
from gda.presentation.codegen import scripts
from gda.study import study_file
from gda.study.source_files import SourceFile
from gda.study.study import Study, StudyInputs
from tests.support.paths import DATA_DIRECTORY

CLINIC = DATA_DIRECTORY / "clinic.csv"
SUBJECT_COUNT = 40
IDENTIFIERS = {
    "consecutive": np.arange(1, SUBJECT_COUNT + 1),
    "skipping": 300 + np.cumsum(np.resize([1, 3, 2, 1], SUBJECT_COUNT)),
    "record numbers": np.random.default_rng(0).choice(9_000_000, SUBJECT_COUNT, replace=False) + 1_000_000,
    "sparse integers": np.random.default_rng(0).choice(9000, SUBJECT_COUNT, replace=False) + 1,
    "small integers": np.random.default_rng(0).choice(200, SUBJECT_COUNT, replace=False) + 1,
    "plot codes": np.array([float(f"{number // 5 + 1}.{number % 5 + 1}") for number in range(SUBJECT_COUNT)]),
    "codes": np.array([f"患者{number}" for number in range(SUBJECT_COUNT)]),
    "names": np.array([first + second for first in "BDKLM" for second in "aeiouyåø"]),
}
MEASUREMENTS = {
    "age": lambda rng, count: rng.normal(50, 12, count).round(),
    "count": lambda rng, count: rng.poisson(6, count),
    "score": lambda rng, count: rng.integers(0, 21, count),
    "mass": lambda rng, count: rng.normal(3300, 500, count).round(),
    "income": lambda rng, count: rng.lognormal(10.6, 0.5, count).round(),
}


def build_repeated_table(values, seed=0, is_label_constant=True):
    """Return a table with 2 to 8 similar rows for each of `values`, and each row's index into `values`."""
    rng = np.random.default_rng(seed)
    subjects = np.repeat(np.arange(len(values)), rng.integers(2, 9, len(values)))
    X = rng.normal(size=(len(values), 6))[subjects] + 0.2 * rng.normal(size=(len(subjects), 6))
    classes = subjects >= len(values) // 2 if is_label_constant else rng.random(len(subjects)) < 0.5
    table = pd.DataFrame(X.round(3)).add_prefix("x")
    return table.assign(v=values[subjects], label=np.where(classes, "a", "b")), subjects


def read_column(values, **options):
    """Read a table of column "v", a noise feature, and two classes in blocks."""
    count = len(values)
    noise = np.random.default_rng(1).normal(size=count).round(3)
    table = pd.DataFrame({"v": values, "x": noise, "label": np.where(np.arange(count) < count // 2, "a", "b")})
    return gda.read_dataset(table.to_csv(index=False).encode(), **options)


def find_notes(data, text):
    return [note for note in data.notes if text in note.text]


@pytest.mark.parametrize("is_label_constant", [True, False])
@pytest.mark.parametrize("is_shuffled", [True, False])
@pytest.mark.parametrize("kind", IDENTIFIERS)
def test_repeated_identifier_gives_the_true_partition(kind, is_shuffled, is_label_constant):
    table, subjects = build_repeated_table(IDENTIFIERS[kind], is_label_constant=is_label_constant)
    order = np.random.default_rng(0).permutation(len(table)) if is_shuffled else np.arange(len(table))
    data = gda.read_dataset(table.iloc[order].reset_index(drop=True))
    assert "v" not in data.features
    assert pd.factorize(data.subjects)[0].tolist() == pd.factorize(subjects[order])[0].tolist()


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.text(st.characters(categories=["L"]), min_size=8, max_size=12))
def test_detection_is_independent_of_the_column_name(name):
    table, _ = build_repeated_table(IDENTIFIERS["consecutive"])
    assert len(gda.read_dataset(table.rename(columns={"v": name})).subjects.categories) == SUBJECT_COUNT


def test_each_blank_identifier_is_its_own_subject():
    table, _ = build_repeated_table(IDENTIFIERS["codes"])
    table.loc[[0, 50], "v"] = None
    counts = gda.read_dataset(table).subjects.value_counts()
    assert (len(counts), counts["(line 1)"], counts["(line 51)"]) == (SUBJECT_COUNT + 2, 1, 1)


def test_identifier_is_not_guessed_as_the_label():
    table, subjects = build_repeated_table(IDENTIFIERS["names"])
    table = table.drop(columns="label")
    table.insert(0, "krank", subjects % 2)
    data = gda.read_dataset(table)
    assert (data.label, data.subject) == (("krank",), "v")


def test_subject_level_measurement_beside_the_identifier_stays_a_feature():
    table, subjects = build_repeated_table(IDENTIFIERS["consecutive"])
    table.insert(0, "mass", MEASUREMENTS["mass"](np.random.default_rng(0), SUBJECT_COUNT)[subjects])
    data = gda.read_dataset(table)
    assert (data.subject, data.features[0]) == ("v", "mass")


@pytest.mark.parametrize("is_sorted", [True, False])
@pytest.mark.parametrize("kind", ["age", "count", "score"])
def test_measurement_shared_by_several_subjects_is_not_the_subject(kind, is_sorted):
    table, _ = build_repeated_table(MEASUREMENTS[kind](np.random.default_rng(0), SUBJECT_COUNT))
    data = gda.read_dataset(table.sort_values("v", ignore_index=True) if is_sorted else table)
    assert data.subjects is None
    assert "v" in data.features


@pytest.mark.parametrize("code", [-99, -1])
@pytest.mark.parametrize("kind", ["consecutive", "record numbers", "sparse integers"])
def test_missing_code_in_an_identifier_does_not_disable_detection(kind, code):
    table, _ = build_repeated_table(IDENTIFIERS[kind])
    table.loc[5, "v"] = code
    data = gda.read_dataset(table)
    assert (data.subject, "v" in data.features) == ("v", False)


def test_feature_of_duplicated_rows_is_not_the_subject():
    table, _ = build_repeated_table(IDENTIFIERS["sparse integers"])
    table = table.drop_duplicates("v").loc[lambda rows: rows.index.repeat(4)].reset_index(drop=True)
    data = gda.read_dataset(table.drop(columns="v").assign(visit=np.tile([1, 2, 3, 4], SUBJECT_COUNT)))
    assert (data.subject, len(data.features)) == (None, 7)


@pytest.mark.parametrize("levels", [range(5, 105, 5), range(0, 150, 10), range(24), range(20, 80)], ids=str)
def test_design_variable_crossed_with_the_classes_stays_a_feature(levels):
    data = read_column(np.resize(levels, 120))
    assert (data.features, data.subjects) == (("v", "x"), None)


def test_sorted_uniform_integers_with_an_offset_stay_a_feature():
    samples = np.sort(np.random.default_rng(0).integers(5000, 5900, (20, 40)))
    assert [read_column(values).features for values in samples] == [("v", "x")] * 20


@pytest.mark.parametrize(
    "values",
    [
        np.random.default_rng(0).integers(44_000, 45_500, 120),
        np.random.default_rng(0).normal(40_000, 200, 120).round(1),
        np.random.default_rng(0).normal(np.repeat([41_000, 41_800], 60), 150).round(),
    ],
)
def test_unordered_values_in_a_date_range_stay_a_feature_with_a_note(values):
    data = read_column(values)
    [note] = find_notes(data, "could be dates")
    assert (data.features, read_column(values, **note.remedy.change).features) == (("v", "x"), ("x",))


def test_extreme_values_raise_no_overflow_warning():
    assert read_column(np.resize([999, 0, 1, 1e308, -1e308], 20)).subjects is None


def test_restarting_row_counter_is_not_the_subject():
    assert read_column(np.tile(np.arange(1, 51), 2)).subjects is None


def test_column_that_may_be_a_category_is_offered():
    table, _ = build_repeated_table(np.array(list("ABCDEFGHIJ")), is_label_constant=False)
    data = gda.read_dataset(table)
    assert (data.subjects, "v" in data.features) == (None, True)
    [offer] = find_notes(data, "repeats")
    assert gda.read_dataset(table, **offer.remedy.change).subjects.tolist() == table["v"].tolist()


def test_subject_note_has_an_undo():
    [note] = find_notes(gda.read_dataset(CLINIC), "“patient” identifies 80 subjects")
    assert gda.read_dataset(CLINIC, **note.remedy.change).subjects is None


def test_identifier_requested_as_a_feature_is_only_offered():
    data = gda.read_dataset(build_repeated_table(IDENTIFIERS["consecutive"])[0], with_features="v")
    assert (data.subject, data.offered_subject, "v" in data.features) == (None, "v", True)


@pytest.mark.parametrize(
    ("subject", "code", "message"),
    [
        ("ward", "unknown_column", "no column “ward”"),
        ("diagnosis", "invalid_parameter", "“diagnosis” cannot be both the label"),
        (True, "invalid_parameter", "got “True”"),
    ],
)
def test_invalid_subject_raises_an_error(subject, code, message):
    with pytest.raises(gda.GDAError, match=message) as error:
        gda.read_dataset(CLINIC, label="diagnosis", subject=subject)
    assert error.value.code == code


@pytest.mark.parametrize("subject", [None, False, "patient"])
def test_study_file_keeps_the_subject_option(subject):
    study = Study(StudyInputs.from_file(SourceFile("clinic.csv", CLINIC.read_bytes()))).apply_changes(subject=subject)
    assert study_file.deserialize_study(
        study_file.serialize_study(study.inputs)
    ).config.column_options == ColumnOptions(subject=subject)


@pytest.mark.parametrize(("subject", "expected"), [(None, "patient"), (False, None), ("bp", "bp")])
def test_exported_python_has_the_same_subject(subject, expected, monkeypatch):
    monkeypatch.chdir(CLINIC.parent)
    namespace = {}
    exec(
        scripts.generate_python_script(
            Study(StudyInputs.from_file(SourceFile("clinic.csv", CLINIC.read_bytes()))).apply_changes(subject=subject)
        ),
        namespace,
    )
    assert namespace["data"].subject == expected


RNG = np.random.default_rng(0)
DATES = pd.Timestamp("2023-01-01") + pd.to_timedelta(RNG.integers(0, 700, 60), "D")
NOT_MEASUREMENTS = {
    "small skips": np.cumsum(RNG.integers(1, 4, 60)),
    "large skips": np.cumsum(RNG.integers(1, 40, 60)),
    "descending": 900 - np.cumsum(RNG.integers(1, 4, 60)),
    "restart in each class": np.tile(np.cumsum(RNG.integers(1, 3, 30)), 2) + np.repeat([0, 7], 30) + 10,
    "block for each class": np.cumsum(RNG.integers(1, 4, 60)) + np.repeat([1000, 2000], 30),
    "missing code": np.where(np.arange(60) == 5, -99, np.arange(60) + 101),
    "spreadsheet days": np.sort((DATES - pd.Timestamp("1899-12-30")).days),
    "YYYYMMDD": DATES.strftime("%Y%m%d").astype(int),
    "Unix seconds": np.sort((DATES - pd.Timestamp("1970-01-01")).total_seconds() + RNG.integers(0, 86_400, 60)),
}


@pytest.mark.parametrize("kind", NOT_MEASUREMENTS)
def test_serial_number_or_date_is_excluded_with_a_remedy(kind):
    data = read_column(NOT_MEASUREMENTS[kind])
    assert data.features == ("x",)
    [note] = find_notes(data, "“v”")
    assert read_column(NOT_MEASUREMENTS[kind], **note.remedy.change).features == ("v", "x")


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.sampled_from(list(MEASUREMENTS)), st.integers(12, 400), st.integers(0, 1000))
def test_measurement_that_the_file_is_sorted_by_stays_a_feature(kind, count, seed):
    data = read_column(np.sort(MEASUREMENTS[kind](np.random.default_rng(seed), count)))
    assert (data.features, data.subjects) == (("v", "x"), None)


@pytest.mark.parametrize("thresholds", [[2500], [2500, 3500]])
def test_feature_from_which_the_label_was_derived_is_named(thresholds):
    rng = np.random.default_rng(0)
    mass = rng.normal(3000, 600, 200)
    table = pd.DataFrame({"mass": mass.round(-1), "x": rng.normal(size=200), "label": np.digitize(mass, thresholds)})
    [note] = find_notes(gda.read_dataset(table), "“mass” alone separates")
    assert gda.read_dataset(table, **note.remedy.change).features == ("x",)


def test_chance_separation_in_a_wide_table_is_not_reported():
    X = np.random.default_rng(0).normal(size=(10, 3000))
    assert (X[:5].max(axis=0) < X[5:].min(axis=0)).any()
    data = gda.read_dataset(pd.DataFrame(X).add_prefix("g").assign(label=list("aaaaabbbbb")))
    assert not find_notes(data, "separates")


def test_chance_separation_of_a_few_subjects_is_not_reported():
    subjects = np.repeat(np.arange(4), 20)
    x = subjects + np.random.default_rng(0).uniform(0, 0.5, 80)
    table = pd.DataFrame({"animal": subjects, "x": x, "label": np.where(subjects < 2, "a", "b")})
    assert not find_notes(gda.read_dataset(table, subject="animal"), "separates")


def build_table_with_unclassified_rows(count):
    species = ["oak", "pine"] * 20 + [f"find {number}" for number in range(count)]
    x = np.random.default_rng(0).normal(size=len(species))
    return pd.DataFrame({"x": x, "ruler": np.resize(["yes", "yes", "no"], len(species)), "species": species})


def test_too_many_singleton_labels_raise_an_error_with_a_remedy():
    table = build_table_with_unclassified_rows(120)
    with pytest.raises(gda.GDAError, match="species") as error:
        gda.read_dataset(table)
    assert error.value.code == "limit_exceeded"
    data = gda.read_dataset(table, **error.value.remedies[0].change)
    assert (data.class_choices, len(data.unlabelled)) == (("oak", "pine"), 120)


def test_few_singleton_labels_get_a_note_with_a_remedy():
    table = build_table_with_unclassified_rows(10)
    [note] = find_notes(gda.read_dataset(table), "occur once")
    assert gda.read_dataset(table, **note.remedy.change).class_choices == ("oak", "pine")


def test_label_with_a_final_full_stop_can_be_merged():
    table = pd.DataFrame({"x": np.linspace(0, 1, 9), "label": ["oak.", *["oak", "pine"] * 4]})
    [note] = find_notes(gda.read_dataset(table), "“oak.”")
    assert gda.read_dataset(table, **note.remedy.change).class_choices == ("oak", "pine")
