"""Inference of the label and of missing codes, on synthetic tables modeled on well-known datasets."""

import numpy as np
import pandas as pd
import pytest

import gda

ROW_COUNT = 120
RNG = np.random.default_rng(0)
X1, X2 = RNG.normal(50, 5, (2, ROW_COUNT)).round(1)


def sample_values(*values):
    return RNG.choice(np.array(values, dtype=object), ROW_COUNT)


def read_columns(columns, header=True, **options):
    return gda.read_dataset(pd.DataFrame(columns).to_csv(index=False, header=header).encode(), **options)


PASSENGERS = {
    "PassengerId": range(1, ROW_COUNT + 1),
    "Survived": sample_values(0, 1),
    "Pclass": sample_values(1, 2, 3),
    "Name": [f'Smith, Mr. "{n}"' for n in range(ROW_COUNT)],
    "Sex": sample_values("male", "female"),
    "Age": np.where(RNG.random(ROW_COUNT) < 0.2, np.nan, X1),
    "Ticket": [f"A/5 {n}" if n % 4 == 0 else n for n in RNG.integers(1000, 400_000, ROW_COUNT)],
    "Cabin": [f"C{n}" if n % 4 == 0 else "" for n in range(ROW_COUNT)],
    "Embarked": sample_values("S", "S", "C", "Q"),
}


@pytest.mark.parametrize(
    ("label", "columns"),
    [
        ("Survived", PASSENGERS),
        ("y", {"y": np.arange(ROW_COUNT) % 10 + 1, "x1": X1, "x2": X2}),
        (
            "y",
            {
                "row.names": range(1, ROW_COUNT + 1),
                "y": np.arange(ROW_COUNT) % 11 + 1,
                "x.1": X1,
                "is_train": sample_values(0, 1),
            },
        ),
        ("chd", {"sbp": X1, "famhist": sample_values("Present", "Absent"), "age": X2, "chd": sample_values(0, 1)}),
        ("lived", {"lived": sample_values(0, 1), "fare": X1, "port": sample_values("S", "C", "Q")}),
        ("digit", {"x1": X1, "x2": X2, "digit": np.arange(ROW_COUNT) * 7 % 26}),
        ("Loan_Status", {"Gender": sample_values("M", "F"), "Income": X1, "Loan_Status": sample_values("Y", "N")}),
        (
            "HeartDisease",
            {"Age": X1, "ChestPainType": sample_values("ATA", "NAP", "ASY"), "HeartDisease": sample_values(0, 1)},
        ),
        ("Attrition", {"Age": X1, "Attrition": sample_values("Yes", "No"), "Shift": sample_values("early", "late")}),
        ("spam", {"make": X1, "spam": sample_values(0, 1), "set": sample_values("train", "test")}),
        (
            "Befund",
            {
                "x": X1,
                "Arm": sample_values("l", "r"),
                "Befund": sample_values(*"abc"),
                "Notiz": ["p", "q", *[""] * (ROW_COUNT - 2)],
            },
        ),
        ("Diagnose", {"Diagnose": sample_values(*"abc"), "x": X1, "Geschlecht": sample_values("m", "w")}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_label_is_guessed(label, columns):
    data = read_columns(columns)
    assert (data.label, len(data.y)) == ((label,), ROW_COUNT)


def test_passenger_table_keeps_its_usable_features():
    data = read_columns(PASSENGERS)
    assert (data.features, data.runners_up) == (("Pclass", "Sex", "Age", "Embarked"), ())


def test_uncertain_label_guess_offers_the_runner_up():
    columns = {"a": sample_values(1, 2), "x": X1, "b": sample_values(1, 2)}
    data = read_columns(columns, header=False)
    assert (data.label, data.runners_up) == (("Column 3",), ("Column 1",))
    [note] = [note for note in data.notes if "guess" in note.text]
    assert read_columns(columns, header=False, **note.remedy.change).label == ("Column 1",)


def read_with_codes(values, *codes, **options):
    return read_columns({"x": X1, "v": [*codes, *values[len(codes) :]], "class": np.arange(ROW_COUNT) % 2}, **options)


AGES, SCALE, AROUND_ZERO = (
    RNG.integers(18, 86, ROW_COUNT),
    np.arange(ROW_COUNT) % 5 + 1,
    RNG.normal(0, 8, ROW_COUNT).round(),
)
COUNTS = [*RNG.integers(0, 8, ROW_COUNT - 3), 21, 38, 55]


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (AGES, [999]),
        (AGES, [-9]),
        (AGES, [-1, -1]),
        (AGES, [-99, 9999]),
        (SCALE, [9, 9]),
        (SCALE, [-9, -8, 98, 99, 99]),
        (X1, [99.9, 99.9]),
        (AROUND_ZERO, [-999]),
        (np.arange(ROW_COUNT) % 3 // 2, [-9] * 100),
    ],
    ids=range(9),
)
def test_outlying_code_is_missing(values, codes):
    data = read_with_codes(values, *codes)
    assert data.X["v"].isna().tolist() == [True] * len(codes) + [False] * (ROW_COUNT - len(codes))
    assert data.missing == {"v": tuple(sorted(set(codes)))}
    assert data.columns[1].gaps == len(codes)
    [undo] = [note.remedy for note in data.notes if "stands apart" in note.text]
    assert read_with_codes(values, *codes, **undo.change).X["v"].tolist()[: len(codes)] == codes


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (AGES, [99, 99]),
        (AROUND_ZERO, [-9, -99 / 3]),
        (SCALE, [9]),
        (SCALE, [-1, -1]),
        (COUNTS, [99]),
        ([0] * (ROW_COUNT - 4) + [2174, 3100, 5013, 41310], [99_999, 99_999]),
        (RNG.uniform(2, 20, ROW_COUNT), [-1]),
        (RNG.integers(0, 950, ROW_COUNT), [999]),
        (RNG.uniform(95, 99.8, ROW_COUNT).round(1), [99.9, 99.9]),
        ([0, 1] * 60, [-1, -1]),
        ([0] * ROW_COUNT, [99, 99]),
    ],
    ids=range(11),
)
def test_plausible_value_is_not_missing(values, codes):
    assert read_with_codes(values, *codes).X["v"].notna().all()


def test_codes_declared_for_a_column_replace_detection():
    data = read_with_codes(AGES, 0, 999, missing={"V": [0]})
    assert data.X["v"].isna().tolist()[:2] == [True, False]


def test_codes_declared_for_all_columns_apply_to_features_only():
    data = read_with_codes(AGES, 0, 999, missing=[0, "999"])
    assert (data.X["v"].isna().sum(), len(data.y)) == (2, ROW_COUNT)  # the code 0 does not apply to the label


def test_empty_code_list_disables_detection():
    assert read_with_codes(AGES, 999, missing=[]).X["v"].notna().all()


def test_declared_text_code_is_not_a_level():
    assert read_with_codes(sample_values("a", "b"), "unknown", missing={"v": "unknown"}).codings == {"v": ("a", "b")}


@pytest.mark.parametrize("cell", [".", ".a", ".Z", "#NULL!", "-99"])
def test_missing_label_is_not_a_class(cell):
    data = read_columns({"x": X1, "class": [cell, cell, *sample_values(1, 2)[2:]]})
    assert (data.class_choices, data.unlabelled.tolist()) == (("1", "2"), [0, 1])


@pytest.mark.parametrize("code", [-99, -9, 99, 999])
def test_code_in_a_text_column_is_neither_a_class_nor_a_level(code):
    columns = {
        "x": X1,
        "smoker": [*sample_values("no", "yes")[3:], *[code] * 3],
        "class": [code, *sample_values("ill", "well")[1:]],
    }
    data = read_columns(columns)
    assert (data.class_choices, data.unlabelled.tolist()) == (("ill", "well"), [0])
    assert (data.codings, data.X["smoker"].isna().sum()) == ({"smoker": ("no", "yes")}, 3)

    model = gda.fit(data.X, data.y)
    coded_row, empty_row = (pd.DataFrame({"x": [50], "smoker": [cell]}) for cell in (str(code), None))
    assert model.posterior(coded_row).tolist() == model.posterior(empty_row).tolist()

    [undo] = [note.remedy for note in data.notes if "Read as missing" in note.text]
    assert str(code) in read_columns(columns, **undo.change).codings["smoker"]


@pytest.mark.parametrize("levels", [("A", "B", "9"), ("A", "B", "12", "99"), ("wild", "99")])
def test_number_that_may_be_a_name_stays_a_level(levels):
    data = read_columns(
        {"x": X1, "kind": np.resize([levels[0]] * 20 + list(levels), ROW_COUNT), "class": sample_values("a", "b")}
    )
    assert set(data.codings["kind"]) == set(levels)
