"""New rows are parsed as the training rows were, however they arrive."""

import io
import pickle
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import gda
from gda.data.cases import match_model
from gda.data.model_file import deserialize_model, serialize_model
from gda.data.parse_options import ParseOptions
from gda.data.table import read_table
from tests.support.error_codes import assert_raises_code
from tests.support.paths import DATA_DIRECTORY

RNG = np.random.default_rng(0)
CLASS_INDICES = np.arange(120) % 2
LABELS = np.array(["a", "b"])[CLASS_INDICES]
INCOME = RNG.normal(22_000 + 6000 * CLASS_INDICES, 3000).round()
MASS = RNG.normal(60 + 10 * CLASS_INDICES, 8).round(1)
PERCENTAGES = RNG.normal(5.4 + CLASS_INDICES, 0.6).round(1)
SEX = np.where(RNG.random(120) < 0.3 + 0.4 * CLASS_INDICES, "male", "female")


def read_columns(options=None, separator=",", **columns):
    contents = pd.DataFrame(columns).assign(label=LABELS).to_csv(index=False, sep=separator).encode()
    return gda.read_dataset(contents, "label", **options or {})


def fit_columns(options=None, separator=",", **columns):
    """Return the model as it loads from its file."""
    data = read_columns(options, separator, **columns)
    return deserialize_model(serialize_model(gda.fit(data.X, data.y)))


def parse_cases(model, text, **options):
    return match_model(read_table(text.encode(), ParseOptions(**options), every_row=True), model)


def format_cells(template, values):
    return [template.format(value) for value in values]


def swap_marks(text):
    return text.translate(str.maketrans(",.", ".,"))


@cache
def fit_formatted_table():
    income, mass = format_cells("{:,.0f}", INCOME), format_cells("{} kg", MASS)
    return fit_columns(income=income, mass=mass, hb=format_cells("{}%", PERCENTAGES), sex=SEX)


def write_workbook(frame):
    file = io.BytesIO()
    frame.to_excel(file, index=False)
    return file.getvalue()


@given(
    income=st.integers(15_000, 35_000),
    mass=st.integers(40, 90),
    percentage=st.integers(30, 90).map(lambda tenths: tenths / 10),
    sex=st.sampled_from(["male", "female"]),
    order=st.permutations(["income", "mass", "hb", "sex"]),
)
def test_posterior_is_the_same_however_a_row_arrives(income, mass, percentage, sex, order):
    model = fit_formatted_table()
    reference = LinearDiscriminantAnalysis().fit(np.column_stack([INCOME, MASS, PERCENTAGES, SEX == "male"]), LABELS)
    expected = reference.predict_proba([[income, mass, percentage, sex == "male"]])
    numbers = pd.DataFrame({"income": [income], "mass": [mass], "hb": [percentage / 100], "sex": [sex]})[order]
    texts = numbers.assign(income=f"{income:,}", mass=f"{mass} kg", hb=f"{percentage}%")
    tables = [numbers, texts, pa.table(numbers), pa.record_batch(numbers), pl.from_pandas(numbers)]
    tables += [pl.from_pandas(texts).lazy(), numbers.to_records(index=False), numbers.iloc[0]]
    tables.append([[income, mass, percentage / 100, sex]])
    files = [frame.to_csv(index=False, sep=mark).encode() for frame in (numbers, texts) for mark in ",;\t|"]
    files += [swap_marks(texts.to_csv(index=False, sep=";")).encode(), write_workbook(numbers), numbers.to_parquet()]
    tables += [match_model(read_table(file, every_row=True), model).X for file in files]
    for table in tables:
        assert_allclose(model.posterior(table), expected, atol=1e-9)


@pytest.mark.parametrize("every_row", [False, True])
@pytest.mark.parametrize("convert", [str, swap_marks])
@pytest.mark.parametrize("separator", ["\t", ";"])
def test_ambiguous_mark_follows_the_training_file(separator, convert, every_row):
    model = fit_columns(None, ";", income=format_cells("{:,.0f}", INCOME), n=CLASS_INDICES + INCOME % 7)
    if convert is swap_marks:
        mass = list(map(swap_marks, map(str, MASS)))
        model = fit_columns(None, ";", income=list(map(swap_marks, format_cells("{:,.0f}", INCOME))), n=mass)
    table = read_table(convert(f"income{separator}n\n22,345{separator}3\n").encode(), every_row=every_row)
    assert match_model(table, model).X["income"].tolist() == [22345]


def test_ambiguous_mark_is_reported_with_the_reading_that_was_used():
    [note] = parse_cases(fit_formatted_table(), "income\tmass\thb\tsex\n22,345\t60 kg\t5%\tmale").notes
    assert "a thousands mark, as in training" in note.text


def test_explicit_decimal_mark_overrides_the_schema():
    cases = parse_cases(fit_formatted_table(), "income\tmass\thb\tsex\n22,345\t60 kg\t5%\tmale", decimal=",")
    assert cases.X["income"].tolist() == [22.345]


def test_workbook_with_fractions_leaves_the_decimal_mark_to_the_new_file():
    data = gda.read_dataset(write_workbook(pd.DataFrame({"x": MASS, "label": LABELS})))
    assert parse_cases(gda.fit(data.X, data.y), "x\tid\n61,125\tp").X["x"].tolist() == [61.125]


@pytest.mark.parametrize("cells", ["120 lb", "120 lb\n150 lb", "$120"])
def test_column_in_another_unit_is_rejected(cells):
    with assert_raises_code("unit_mismatch", r"“mass” is in .*“kg”"):
        parse_cases(fit_columns(mass=format_cells("{} kg", MASS)), f"mass\n{cells}")


def test_repeated_cell_in_another_unit_is_missing():
    cases = parse_cases(fit_columns(mass=format_cells("{} kg", MASS)), "mass\n" + "120 lb\n" * 30)
    assert set(cases.reasons) == {"“mass” is not a number in “kg” (“120 lb”)"}


@pytest.mark.parametrize("pound_count", [1, 5])
def test_only_cells_in_another_unit_are_missing(pound_count):
    lines = ["61.5 kg", "62 KG", *(f"{120 + index} lb" for index in range(pound_count))]
    cases = parse_cases(fit_columns(mass=format_cells("{} kg", MASS)), "\n".join(["mass", *lines]))
    assert_array_equal(cases.X["mass"], [61.5, 62, *[nan] * pound_count])
    assert cases.remarks[-1].startswith("“mass” is not a number in “kg”")


def test_number_without_its_unit_is_scored_with_a_note():
    cases = parse_cases(fit_columns(mass=format_cells("{} kg", MASS)), "mass\n61")
    assert cases.X["mass"].tolist() == [61]
    assert "values in “kg”" in cases.notes[0].text


def test_dataset_in_another_unit_is_rejected():
    pounds = read_columns(mass=format_cells("{} lb", MASS))
    with assert_raises_code("unit_mismatch", r"“lb”.*“kg”"):
        fit_columns(mass=format_cells("{} kg", MASS)).predict(pounds.X[:5])


@pytest.mark.parametrize(("template", "invalid_cell", "scale"), [("{}%", "7.2", 0.01), ("{}", "7.2%", 1)])
@pytest.mark.parametrize("row_count", [120, 3000])
def test_cell_on_the_other_percent_scale_is_missing_and_named(template, invalid_cell, scale, row_count):
    values = np.resize(PERCENTAGES, row_count)
    cells = format_cells(template, values)
    cells[7] = invalid_cell
    contents = pd.DataFrame({"hb": cells, "label": np.resize(LABELS, row_count)}).to_csv(index=False).encode()
    data = gda.read_dataset(contents)
    assert_allclose(data.X["hb"], np.where(np.arange(row_count) == 7, nan, scale * values))
    [note] = [note for note in data.notes if f"“{invalid_cell}” on line 9" in note.text]
    assert gda.read_dataset(contents, **note.remedy.change).X["hb"][7] == 7.2


@pytest.mark.parametrize(("percent_points", "expected"), [(False, 0.072), (True, 7.2)])
def test_percentage_follows_the_scale_of_training(percent_points, expected):
    model = fit_columns({"percent_points": percent_points}, hb=format_cells("{}%", PERCENTAGES))
    assert parse_cases(model, "hb\n7.2%").X["hb"].tolist() == [expected]


@pytest.mark.parametrize(("percent_points", "cell", "remedy"), [(False, "7.2", "Divide"), (True, "0.072", "Multiply")])
def test_unsigned_number_on_the_other_percent_scale_is_rejected(percent_points, cell, remedy):
    model = fit_columns({"percent_points": percent_points}, hb=format_cells("{}%", PERCENTAGES))
    with assert_raises_code("unit_mismatch", f"{remedy} it by 100"):
        parse_cases(model, f"hb\n{cell}")


def test_percentage_for_a_model_of_unsigned_points_has_a_remedy():
    model = fit_columns(hb=PERCENTAGES)
    with assert_raises_code("unit_mismatch", "scale of “hb”") as caught:
        parse_cases(model, "hb\n7.2%")
    assert parse_cases(model, "hb\n7.2%", **caught.value.remedies[0].change).X["hb"].tolist() == [7.2]


def test_small_values_are_not_taken_for_another_percent_scale():
    assert parse_cases(fit_columns(x=MASS), "x\n0.6\n0.7\n0.65").X["x"].tolist() == [0.6, 0.7, 0.65]


def test_declared_missing_range_applies_to_new_rows():
    data = gda.read_dataset(DATA_DIRECTORY / "formats" / "missing_range.sav")
    [(name, [(lower, upper)])] = data.table.declarations.missing_ranges.items()
    model, row = deserialize_model(serialize_model(gda.fit(data.X, data.y))), data.X.dropna()[:1]
    coded_row, expected = row.assign(**{name: (lower + upper) / 2}), model.posterior(row.assign(**{name: nan}))
    assert_allclose(model.posterior(coded_row), expected)
    assert "a missing code" in parse_cases(model, coded_row.to_csv(index=False)).remarks[0]


def read_table_with_zero_as_missing():
    widths = RNG.normal(8 + 2 * CLASS_INDICES).round()
    widths[3] = 0
    return read_columns({"missing": {"width": [0]}}, width=widths, mass=MASS)


@pytest.mark.parametrize(
    "derive", [lambda X: X - X.median(), lambda X: X / 2, np.log, lambda X: X.fillna(0), lambda X: X[:50] - 8]
)
def test_missing_code_does_not_apply_to_derived_values(derive):
    data = read_table_with_zero_as_missing()
    X = derive(data.X)
    assert gda.fit(X, data.y[: len(X)]).missing_codes == {}


@pytest.mark.parametrize(
    "derive", [lambda X: X[:50], lambda X: X[["mass", "width"]].copy(), lambda X: pickle.loads(pickle.dumps(X))]
)
def test_missing_code_applies_to_a_subset_of_the_dataset(derive):
    data = read_table_with_zero_as_missing()
    X = derive(data.X)
    assert gda.fit(X, data.y[: len(X)]).missing_codes == {"width": (0,)}


def test_dataset_can_be_written_as_parquet():
    X = read_table_with_zero_as_missing().X
    assert_array_equal(pd.read_parquet(io.BytesIO(X.to_parquet())), X)


def test_text_missing_code_in_a_numeric_column():
    model = fit_columns({"missing": {"mass": [-99, "NA", "lost"]}}, mass=["lost", *MASS[1:]])
    assert_allclose(model.posterior(pd.DataFrame({"mass": ["lost", -99]})), [[0.5, 0.5]] * 2)


def test_numbers_for_a_text_category_are_rejected_by_name():
    with assert_raises_code("invalid_value", "“sex” holds numbers"):
        gda.fit(pd.DataFrame({"sex": SEX, "mass": MASS}), LABELS).posterior(pd.DataFrame({"sex": [1], "mass": [60]}))


def test_boolean_category_takes_zero_and_one():
    X = pd.DataFrame({"male": SEX == "male", "mass": MASS})
    expected = LinearDiscriminantAnalysis().fit(X, LABELS).predict_proba(X)
    assert_allclose(gda.fit(X, LABELS).posterior(X.astype(float)), expected)


def test_numeric_level_matches_with_either_decimal_mark():
    model = fit_columns({"categories": ["dose"]}, dose=np.where(SEX == "male", 1.5, 2.5), mass=MASS)
    assert parse_cases(model, "dose;mass\n1,5;60,5").X["dose"].tolist() == ["1.5"]


@pytest.mark.parametrize("convert", [pa.table, pl.from_pandas])
def test_any_data_frame_is_fitted_by_name(convert):
    X = pd.DataFrame({"sex": SEX, "mass": MASS})
    assert gda.fit(convert(X), LABELS).terms == ("sex: male", "mass")
    assert gda.read_dataset(convert(X.assign(label=LABELS))).features == ("sex", "mass")


def test_zero_under_a_log_transform_gets_a_remark():
    data = read_columns(mass=MASS, income=INCOME)
    cases = parse_cases(gda.fit(data.X, data.y, transform="log"), "mass,income\n0,22000")
    assert cases.remarks.tolist() == ["“mass” is not a number with a logarithm (“0”)"]


def test_model_file_names_no_value_of_an_unused_column():
    X = pd.DataFrame({"name": [f"person {index}" for index in range(120)], "mass": MASS})
    assert b"person" not in serialize_model(gda.fit(X, LABELS))


@pytest.mark.parametrize(
    ("values", "code"),
    [
        ([1.99, 2.99, 3.99, 9.99], 9.99),
        ([0.49, 0.79, 0.99, 9.99], 9.99),
        ([10, 20, 30, 99], 99),
        ([19, 29, 39, 999], 999),
    ],
)
def test_plausible_missing_code_is_offered_and_not_applied(values, code):
    prices = np.resize(values, 120)
    data = read_columns(price=RNG.permutation(prices), mass=MASS)
    assert data.X["price"].notna().all()
    [note] = [note for note in data.notes if "may be a missing code" in note.text]
    assert read_columns(dict(note.remedy.change), price=prices, mass=MASS).missing == {"price": (code,)}


def test_recoded_category_loses_its_missing_codes():
    data = read_columns(sex=["-1", "-1", *SEX[2:]], mass=MASS)
    X = data.X.assign(sex=data.X["sex"].map({"female": -1.0, "male": 1.0}).astype(float))
    assert data.missing == {"sex": (-1,)}
    assert gda.fit(X, data.y).missing_codes == {}


@pytest.mark.parametrize("derive", [lambda X: X.round(), lambda X: X.clip(55, 75)])
def test_rounded_or_clipped_column_keeps_its_unit(derive):
    data = read_columns(mass=format_cells("{} kg", MASS))
    assert gda.fit(derive(data.X), data.y).schema["mass"].unit == "kg"


def test_ambiguous_mark_follows_training_where_few_cells_have_the_unit():
    model = fit_columns(mass=format_cells("{:,.0f} kg", INCOME))
    table = read_table(b"mass\tid\n27,345\ta\n26,345\tb\n25,345\tc\n27,000 kg\td\n")
    assert match_model(table, model).X["mass"].tolist() == [27345, 26345, 25345, 27000]


def test_either_mark_is_decimal_for_a_feature_of_small_fractions():
    model = fit_columns(None, ";", x=[swap_marks(f"{value:.2f}") for value in PERCENTAGES])
    assert parse_cases(model, "x\tid\n5.125\tp").X["x"].tolist() == [5.125]
    assert model.encode(pd.DataFrame({"x": ["5.125", "5,125"]})).tolist() == [[5.125], [5.125]]


@pytest.mark.parametrize("values", [[5.4], [0.05, 0.06, 7.2]])
def test_percentage_points_are_rejected_however_they_arrive(values):
    model, frame = fit_columns(hb=format_cells("{}%", PERCENTAGES)), pd.DataFrame({"hb": values})
    for score in (lambda: model.posterior(frame), lambda: parse_cases(model, frame.to_csv(index=False))):
        with assert_raises_code("unit_mismatch", f"value of {values[-1]}"):
            score()


def test_large_percentage_with_its_sign_is_scored():
    model = fit_columns(hb=format_cells("{}%", PERCENTAGES))
    assert model.predict(parse_cases(model, "hb\n150%").X).tolist() == ["b"]


def test_milli_and_mega_are_different_units():
    with assert_raises_code("unit_mismatch", r"“MW”.*“mW”"):
        parse_cases(fit_columns(power=format_cells("{} mW", MASS)), "power\n61 MW")


@pytest.mark.parametrize("text", ["mass,n\nlb,\n120,1\n130,2\n125,2", "mass,n\n120 lb,1"])
def test_row_of_units_is_part_of_the_schema(text):
    lines = [f"{mass},{income % 7},{label}" for mass, income, label in zip(MASS, INCOME, LABELS, strict=True)]
    data = gda.read_dataset("\n".join(["mass,n,label", "kg,,", *lines]).encode())
    with assert_raises_code("unit_mismatch", r"“lb”.*“kg”"):
        parse_cases(gda.fit(data.X, data.y), text)


@pytest.mark.parametrize(("values", "code"), [(np.arange(120) % 30, -7), (np.arange(120) % 5, -1)])
def test_small_negative_code_near_the_values_is_offered(values, code):
    data = read_columns({"with_features": ["x"]}, x=[code, code, *RNG.permutation(values)[2:]], mass=MASS)
    assert data.X["x"].notna().all()
    assert any(f"may be a missing code: {code}" in note.text for note in data.notes)


def test_text_cell_in_another_unit_names_the_training_unit():
    with pytest.raises(gda.GDAError, match=r"“154 lb”.*“kg”"):
        fit_columns(mass=format_cells("{} kg", MASS)).posterior(pd.DataFrame({"mass": ["154 lb"]}))
