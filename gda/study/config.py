"""The settings of a study, as immutable and hashable values."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Annotated, Any, Literal

from msgspec import Meta

from gda.core.decision import Rule
from gda.core.fit_options import FitOptions
from gda.data.column_options import ColumnOptions
from gda.data.parse_options import ParseOptions
from gda.errors import GDAError

type Names = tuple[str, ...]

_NESTED_OPTIONS = {"parse_options": ParseOptions, "column_options": ColumnOptions, "fit_options": FitOptions}


@dataclass(frozen=True)
class DecisionConfig:
    """Priors and a decision rule. Class-specific values apply only while the data has this `label` and `classes`."""

    priors: tuple[float, ...] | Literal["equal"] | None = None  # In class order; None for the class proportions.
    rule: Rule = field(default_factory=Rule)
    label: Names = ()
    classes: Names = ()

    def __post_init__(self) -> None:
        rule, class_count = self.rule, len(self.classes)
        lengths = [len(self.priors)] if isinstance(self.priors, tuple) else []
        lengths += map(len, (rule.costs, *rule.costs) if rule.costs else ())
        lengths += [] if rule.sensitivity is None else [2]
        if set(lengths) - {class_count} or rule.positive not in (None, *range(class_count)):
            raise GDAError(
                f"The priors and the rule must fit the classes, of which there are {class_count}; "
                f"got priors or costs of length {sorted(set(lengths))} and positive={rule.positive}.",
                code="invalid_parameter",
            )


@dataclass(frozen=True)
class StudyConfig:
    """All of a user's settings for one table."""

    parse_options: ParseOptions = field(default_factory=ParseOptions)
    column_options: ColumnOptions = field(default_factory=ColumnOptions)
    fit_options: FitOptions = field(default_factory=FitOptions)
    decision_config: DecisionConfig = field(default_factory=DecisionConfig)
    # The `decision_config` when the search was requested. Later changes do not repeat the search.
    search_decision_config: DecisionConfig | None = None
    search_max_features: int | None = None
    # The `decision_config` when `select` was set to "auto", or was taken from the curve of errors by feature count.
    count_decision_config: DecisionConfig | None = None

    # The file on whose held-out rows a fixed cut-off was tuned. Only a study file of version 1 or 2 sets it.
    threshold_source: str | None = None

    folds: int | None = None  # None for leave-one-out where it has a closed form
    test_parse_options: ParseOptions = field(default_factory=ParseOptions)

    view: Names = ()  # The plotted features; empty for the canonical axes.
    axes: tuple[Annotated[int, Meta(ge=0)], Annotated[int, Meta(ge=0)]] = (0, 1)  # The plotted canonical axes.
    highlight: Names = ()  # The highlighted classes; empty for all.

    saved_decision_config: DecisionConfig | None = None  # Overrides the priors and rule of a loaded model.
    saved_test_parse_options: ParseOptions = field(default_factory=ParseOptions)
    case_source: Literal["typed", "file", "unlabelled", "fitted"] = "typed"
    case_parse_options: ParseOptions = field(default_factory=ParseOptions)
    manual_values: tuple[tuple[str, float | str | None], ...] = ()  # (feature, value) pairs; None for a missing value.
    aliases: tuple[tuple[str, str], ...] = ()  # (feature, column of the cases file) pairs.
    equation_classes: Names = ()  # The two classes of the displayed equation.
    min_typicality: float | None = None  # Overrides that of the fitted or loaded model.
    title: str = ""  # Saved with the model, and shown when it is published.

    def apply_changes(self, **changes: Any) -> StudyConfig:
        """Return a copy with `changes` to its fields, or to those of its parse, column and fit options.

        Raises `TypeError` for an unknown field name.
        """
        nested_changes = {
            part: {option.name: changes.pop(option.name) for option in fields(options_class) if option.name in changes}
            for part, options_class in _NESTED_OPTIONS.items()
        }
        config = replace(self, **{name: _make_hashable(value) for name, value in changes.items()})
        return replace(
            config,
            **{part: replace(getattr(config, part), **values) for part, values in nested_changes.items() if values},
        )


def _make_hashable(value: Any) -> Any:
    if isinstance(value, Mapping):
        return tuple(value.items())
    return tuple(value) if isinstance(value, list) else value
