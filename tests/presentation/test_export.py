import io
import os
import re
import shutil
import subprocess
from functools import cache

import numpy as np
import pandas as pd
import pytest

import gda
from gda.core.decision import Rule
from gda.presentation import model_parameters
from gda.presentation.charts.decision_plot import DecisionPlot
from gda.presentation.codegen import scripts
from gda.presentation.report.html_report import render_report
from gda.presentation.report.print_layout import paginate_table
from gda.presentation.tables.result_table import Field, ResultTable, build_matrix_fields, format_text
from gda.study.source_files import SourceFile
from gda.study.study import Study, StudyInputs
from tests.support.models import make_mixed_table, make_wide_table

PENGUINS = SourceFile.from_example("penguins")
SPECIAL_CHARACTER_CSV = (
    PENGUINS.contents.replace(b"Adelie", "=\xe9'\\".encode("cp1252"))
    .replace(b",", b";")
    .replace(b"Gentoo", b"</script>")
)
COSTS = ((0, 1, 7), (1, 0.5, 1), (2, 4, 0))


def build_csv_file(X, y):
    return SourceFile("table.csv", X.assign(label=y).to_csv(index=False).encode())


def make_collinear_table():
    """Return classes that differ only along a low-variance direction, which MASS drops by default."""
    rng, class_indices = np.random.default_rng(0), np.arange(100) % 2
    x = rng.normal(size=100)
    return pd.DataFrame({"a": x, "b": x + 4e-5 * (rng.normal(size=100) + 2 * class_indices)}), np.array(["u", "v"])[
        class_indices
    ]


def make_non_ascii_table():
    X, y = make_mixed_table()
    X = X.rename(columns={"mass": "größe"}).replace({"north": "северный"})
    return X, pd.Series(y).replace({"ant": "猫", "bee": "é"})


MASS_STUDIES = {
    "plain": (PENGUINS, {"gaps": "drop"}),
    "qda": (PENGUINS, {"kind": "qda", "unbiased": True, "priors": "equal", "label": ["species", "sex"]}),
    "special_characters": (
        SourceFile("it's.csv", SPECIAL_CHARACTER_CSV),
        {"encoding": "cp1252", "gaps": "drop", "priors": [5, 1, 2]},
    ),
    "collinear": (build_csv_file(*make_collinear_table()), {}),
    "accented": (build_csv_file(*make_non_ascii_table()), {"transform": "power", "rule": Rule(COSTS, certainty=0.6)}),
    "selected": (
        build_csv_file(*make_mixed_table()),
        {"kind": "qda", "select": 2, "numbers_only": True, "transform": {"mass": "log"}},
    ),
}
NON_MASS_STUDIES = {
    "missing values": (build_csv_file(*make_mixed_table(missing_rate=0.1)), {"missing": {"depth": [2.5]}}),
    "categories": (build_csv_file(*make_mixed_table()), {"kind": "qda", "without_classes": ["bee"]}),
    "mixtures": (build_csv_file(*make_mixed_table()), {"components": 2, "rule": Rule(certainty=0.7)}),
    "robust": (build_csv_file(*make_mixed_table()), {"robust": True, "subject": "site"}),
    "shrinkage": (build_csv_file(*make_wide_table()), {}),
    "diagonal": (PENGUINS, {"kind": "naive_bayes"}),
}
STUDIES = MASS_STUDIES | NON_MASS_STUDIES | {"search": (build_csv_file(*make_mixed_table(90)), {"kind": "auto"})}


@cache
def load_study(name):
    file, options = STUDIES[name]
    return Study(StudyInputs.from_file(file)).apply_changes(**options)


def render_report_markup(study):
    data = study.data
    page = render_report(
        study, DecisionPlot.from_model(study.model, data.dataset.X, data.line_numbers, data.training_set.class_indices)
    ).decode()
    assert page.count("<script>") == page.count("</script>")
    return re.sub(r"<(script|style)>.*?</\1>", "", page, flags=re.DOTALL)


@pytest.mark.parametrize("name", STUDIES)
def test_python_script_reproduces_the_model(name, tmp_path, monkeypatch):
    study = load_study(name)
    monkeypatch.chdir(tmp_path)
    (tmp_path / study.table_source.file.name).write_bytes(study.table_source.file.contents)
    exec(scripts.generate_python_script(study), names := {})
    np.testing.assert_allclose(names["posterior"], study.model.posterior(study.data.dataset.X), rtol=1e-12)
    assert names["decision"].tolist() == study.model.decide(study.data.dataset.X).tolist()


@pytest.mark.parametrize("name", STUDIES)
def test_python_script_imports_only_the_public_package(name):
    lines = scripts.generate_python_script(load_study(name)).splitlines()
    assert [line for line in lines if line.startswith(("import ", "from "))] == ["import gda"]


@pytest.mark.skipif(not shutil.which("Rscript") and not os.environ.get("CI"), reason="R with MASS is not installed")
@pytest.mark.parametrize("name", MASS_STUDIES)
def test_r_script_reproduces_the_model_in_the_c_locale(name, tmp_path):
    study = load_study(name)
    (tmp_path / scripts.FITTED_ROWS_FILE).write_bytes(scripts.build_training_csv(study))
    print_statement = "write.table(cbind(match(decision, levels(y)), posterior), col.names = FALSE, row.names = FALSE)"
    (tmp_path / "fit.R").write_text(scripts.generate_r_script(study) + print_statement)
    output = subprocess.check_output(["Rscript", "fit.R"], cwd=tmp_path, env=os.environ | {"LC_ALL": "C"})
    actual = pd.read_csv(io.BytesIO(output), sep=" ", header=None)

    model, X, levels = study.model, study.data.dataset.X, list(dict.fromkeys(study.data.dataset.y))
    expected = pd.DataFrame(model.posterior(X), columns=model.classes)[levels]
    np.testing.assert_allclose(actual.iloc[:, 1:], expected, atol=1e-5 if name == "collinear" else 1e-9)
    assert [None if np.isnan(k) else levels[int(k) - 1] for k in actual[0]] == model.decide(X).tolist()


@pytest.mark.parametrize("reason", NON_MASS_STUDIES)
def test_r_script_error_names_the_unsupported_option(reason):
    with pytest.raises(gda.GDAError, match=reason) as error:
        scripts.generate_r_script(load_study(reason))
    assert error.value.code == "unsupported_operation"


@pytest.mark.parametrize("name", STUDIES)
def test_report_starts_with_the_result_and_is_self_contained(name):
    markup = render_report_markup(load_study(name))
    headings = re.findall("<h2.*?>(.*?)</h2>", markup)
    assert [*headings[:3], headings[-1]] == ["Result", "Methods", "Performance", "Appendix"]
    assert re.search(r"Result</h2>\s*<p>Held-out error", markup)
    assert not re.search("Shared covariance|Covariance of|Excluded rows", markup.partition("Appendix")[0])
    assert not re.search(r"src=|href=|url\(", markup)


@pytest.mark.parametrize(
    ("name", "phrases"),
    [
        ("plain", ["342 of the 344 rows", "missing value in any feature were excluded", "leave-one-out"]),
        ("missing values", ["missing at random", "Missing-value codes in “depth”", "Categories (“site”)"]),
        ("accented", ["Box-Cox", "least expected cost", "below 60.0%"]),
        ("selected", ["2 of 3 features", "Wilks", "Every step was repeated"]),
        ("mixtures", ["(6 in all)", "-fold"]),
        ("robust", ["t distribution", "“site” as the subject"]),
        ("shrinkage", ["Ledoit-Wolf", "listed in the appendix"]),
        ("special_characters", ["set by the analyst", "0.25 for “Chinstrap”"]),
    ],
)
def test_methods_section_names_every_choice_and_the_version(name, phrases):
    methods = re.search("Methods</h2>(.*?)<h2", render_report_markup(load_study(name)), re.DOTALL)[1]
    assert [phrase for phrase in [*phrases, f"GDA Dashboard {gda.__version__}"] if phrase not in methods] == []


def test_pagination_preserves_every_cell():
    cells = np.arange(1000, 1120).reshape(2, 60)
    markup = paginate_table(
        ResultTable("T", [Field("Name", ["x", "y"], format_text), *build_matrix_fields(range(60), cells, format_text)])
    )
    assert sorted(map(int, re.findall(r"<td>(\d+)", markup))) == cells.ravel().tolist()
    assert markup.count("<th>y</th>") == markup.count("<table>") > 3


@pytest.mark.parametrize(("row_count", "is_unbroken"), [(30, True), (31, False)])
def test_only_short_tables_avoid_page_breaks(row_count, is_unbroken):
    assert ("unbroken" in paginate_table(ResultTable("T", [Field("x", range(row_count))]))) == is_unbroken


@pytest.mark.parametrize("name", ["plain", "qda"])
def test_downloaded_coefficients_reproduce_the_posterior(name):
    model, X = load_study(name).model, load_study(name).data.dataset.X.to_numpy()

    def read_values(result_table):
        return pd.read_csv(io.BytesIO(result_table.to_csv()), index_col=0).to_numpy()

    terms = read_values(model_parameters.build_coefficients_table(model))
    quadratic_terms = [
        np.einsum("ni,ij,nj->n", X, read_values(model_parameters.build_quadratic_table(model, k)), X)
        for k in range(len(model.classes))
    ]
    scores = terms[0] + X @ terms[1:] + np.transpose(quadratic_terms)
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    np.testing.assert_allclose(weights / weights.sum(axis=1, keepdims=True), model.posterior(X), atol=1e-8)


@pytest.mark.skipif(not shutil.which("Rscript") and not os.environ.get("CI"), reason="R with MASS is not installed")
@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
@pytest.mark.parametrize("names", [("+ve", "-ve", "=é"), ("+ve", "'+ve", "''+ve"), ("'s", "NA", "-1")], ids=str)
def test_r_script_restores_escaped_class_names(names, locale, tmp_path):
    X, y = make_mixed_table()
    labels = pd.Series(y).replace(dict(zip(("ant", "bee", "cat"), names, strict=True)))
    X = X.replace({"north": "@n", "south": "'@n"})
    study = Study(StudyInputs.from_file(build_csv_file(X, labels))).apply_changes(label="label", na_is_class=True)
    (tmp_path / scripts.FITTED_ROWS_FILE).write_bytes(scripts.build_training_csv(study))
    (tmp_path / "fit.R").write_text(scripts.generate_r_script(study) + "writeLines(decision, useBytes = TRUE)")
    output = subprocess.check_output(["Rscript", "fit.R"], cwd=tmp_path, env=os.environ | {"LC_ALL": locale})
    assert set(output.decode().splitlines()) == set(names)
    assert output.decode().splitlines() == study.model.decide(study.data.dataset.X).tolist()


def test_result_table_names_a_cell_that_its_csv_escapes():
    assert "“'+ve”" in ResultTable("T", [Field("Class", ["-1", "+ve"], format_text)]).escape_note
    assert not ResultTable(
        "T", [Field("Class", ["-1", "a+"], format_text), Field("Mean", np.array([-1.5, 2]))]
    ).escape_note


@pytest.mark.parametrize(
    ("options", "present", "absent"),
    [
        ({"components": 2, "robust": True, "refine": False}, "refined by expectation-max", "found by k-means"),
        ({"components": 2, "refine": False}, "of 2 such Gaussians (6 in all), found by k-means", "refined"),
        ({"components": 64}, "such Gaussians", "64 such Gaussians"),
        ({"select": 9}, "<title>LDA on", "selected forwards"),
    ],
    ids=str,
)
def test_report_describes_the_fit_that_ran(options, present, absent):
    markup = render_report_markup(
        Study(StudyInputs.from_file(build_csv_file(*make_mixed_table()))).apply_changes(**options)
    )
    assert present in markup
    assert absent not in markup


def test_report_describes_single_imputation_when_refine_is_false():
    assert "imputed once" in render_report_markup(load_study("missing values").apply_changes(refine=False))
