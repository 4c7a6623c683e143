"""The bundled data sets. The first is the default."""

from dataclasses import dataclass, field
from importlib.resources import files

from gda.data.column_options import ColumnOptions


@dataclass(frozen=True)
class Example:
    title: str
    credit: str
    bytes: bytes = field(repr=False)  # a CSV file
    column_options: ColumnOptions = ColumnOptions(numbers_only=True)  # noqa: RUF009 (immutable)


def _load_example(name: str, title: str, credit: str) -> tuple[str, Example]:
    return name, Example(title, credit, (files("gda.data") / "example_files" / f"{name}.csv").read_bytes())


_UCI_CREDIT = "UCI Machine Learning Repository, CC BY 4.0; from scikit-learn's copy."

EXAMPLES = dict(
    [
        _load_example(
            "penguins",
            "Palmer penguins",
            "Kristen Gorman and Palmer Station LTER; published by Allison Horst, Alison Hill and Kristen Gorman. CC0.",
        ),
        _load_example(
            "iris", "Iris flowers", f"Measured by Edgar Anderson, published by R. A. Fisher (1936). {_UCI_CREDIT}"
        ),
        _load_example("wine", "Wine cultivars", f"M. Forina and others, donated by Stefan Aeberhard. {_UCI_CREDIT}"),
        _load_example(
            "breast_cancer",
            "Breast cancer (Wisconsin)",
            f"William Wolberg, Nick Street and Olvi Mangasarian (1995). {_UCI_CREDIT}",
        ),
    ]
)
DEFAULT_EXAMPLE = next(iter(EXAMPLES))
