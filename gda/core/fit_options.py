"""The validated, immutable options of a fit, and their description."""

from collections.abc import Collection
from dataclasses import dataclass, fields, replace
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple, SupportsInt

import numpy as np

from gda.errors import GDAError
from gda.utils.formatting import format_count, format_names, join_phrases, quote_name

type Shrinkage = float | Literal["auto"]
type SelectOption = int | Literal["auto", "stepwise", "pair", "triple"] | None

AUTO_KIND = "auto"  # The kind that requests a model search.
TRANSFORMS = ("log", "power")
SELECTION_METHODS = {
    "auto": "a cross-validated number of features",
    "stepwise": "stepwise selection",
    "pair": "the best pair",
    "triple": "the best triple",
}
SUBSET_SIZES = {"pair": 2, "triple": 3}
MAX_COMPONENTS = 64


class ModelKind(NamedTuple):
    title: str
    has_shared_covariance: bool
    shape: Literal["full", "diagonal", "spherical"]


KINDS = {
    "lda": ModelKind("LDA", True, "full"),
    "qda": ModelKind("QDA", False, "full"),
    "naive_bayes": ModelKind("Naive Bayes", False, "diagonal"),
    "diagonal_lda": ModelKind("Diagonal LDA", True, "diagonal"),
    "spherical_lda": ModelKind("Spherical LDA", True, "spherical"),
}
_AUTO_MODEL_KIND = ModelKind("Best model found", False, "full")

# Options are converted to built-in types, because they are printed as code and serialized.
_OPTION_TYPES = {
    "unbiased": bool,
    "pooling": float,
    "shrinkage": float,
    "select": int,
    "components": int,
    "robust": bool,
    "refine": bool,
    "calibrate": bool,
    "max_features": int,
}


@dataclass(frozen=True)
class FitOptions:
    """The options of a fit, other than its priors. `gda.fit` documents each. Raises `GDAError` if one is invalid."""

    kind: str = "lda"
    unbiased: bool = False
    pooling: float = 0.0
    shrinkage: Shrinkage = 0.0
    transform: str | tuple[tuple[str, str], ...] | None = None  # a mapping by column is held as pairs
    select: SelectOption = None
    components: int = 1
    robust: bool = False
    refine: bool = True
    calibrate: bool = False
    max_features: int | None = None  # Bounds the search of kind="auto", or the count of select="auto".

    def __post_init__(self) -> None:
        if not isinstance(self.kind, str) or self.kind not in (*KINDS, AUTO_KIND):
            raise GDAError(
                f"There is no kind {quote_name(self.kind)}. The kinds are {format_names([*KINDS, AUTO_KIND])}.",
                code="invalid_parameter",
            )
        if not _is_proportion(self.pooling):
            raise _build_option_error("pooling", "a number in [0, 1]", self.pooling)
        if not (self.shrinkage == "auto" if isinstance(self.shrinkage, str) else _is_proportion(self.shrinkage)):
            raise _build_option_error("shrinkage", "a number in [0, 1] or “auto”", self.shrinkage)
        is_method = isinstance(self.select, str) and self.select in SELECTION_METHODS
        if not (is_method or self.select is None or _is_positive_integer(self.select)):
            requirement = f"a positive integer or one of {format_names(SELECTION_METHODS)}"
            raise _build_option_error("select", requirement, self.select)
        if not (_is_positive_integer(self.components) and self.components <= MAX_COMPONENTS):
            raise _build_option_error("components", f"an integer in [1, {MAX_COMPONENTS}]", self.components)
        if not (self.max_features is None or _is_positive_integer(self.max_features)):
            raise _build_option_error("max_features", "a positive integer", self.max_features)
        for name in ("unbiased", "robust", "refine", "calibrate"):
            if not (np.isscalar(value := getattr(self, name)) and value in (False, True)):
                raise _build_option_error(name, "True or False", value)
        for name, option_type in _OPTION_TYPES.items():
            if not isinstance(value := getattr(self, name), str | None):
                object.__setattr__(self, name, option_type(value))
        if self.transform is not None:
            object.__setattr__(self, "transform", _normalize_transform(self.transform))

    @property
    def title(self) -> str:
        return KINDS.get(self.kind, _AUTO_MODEL_KIND).title

    @property
    def shape(self) -> str:
        """The covariance structure: "full", "diagonal" or "spherical". A shrinkage of 1 makes it diagonal."""
        shape = KINDS.get(self.kind, _AUTO_MODEL_KIND).shape
        return "diagonal" if shape == "full" and self.shrinkage == 1 else shape

    @property
    def pooling_weight(self) -> float:
        """λ in [0, 1]: the weight of the pooled scatter in each class's covariance."""
        return 1.0 if KINDS.get(self.kind, _AUTO_MODEL_KIND).has_shared_covariance else self.pooling

    @property
    def needs_full_rank(self) -> bool:
        """Whether the scatter must be invertible without regularization."""
        return self.shape == "full" and not self.shrinkage

    @property
    def allows_em(self) -> bool:
        """Whether EM runs under these options, given missing values, a mixture or robust weights to estimate."""
        return self.refine or self.robust

    @property
    def is_tuned(self) -> bool:
        """Whether cross-validation chooses the other options, or the number of features."""
        return self.kind == AUTO_KIND or self.select == "auto"

    @property
    def is_plain(self) -> bool:
        """Whether the fit has no search, transform, selection, mixture, robust weights or calibration."""
        extras = self.transform or self.select or self.robust or self.components > 1 or self.calibrate
        return not extras and self.kind != AUTO_KIND

    @property
    def options(self) -> dict[str, Any]:
        """The arguments of `gda.fit` that differ from its defaults."""
        changed = {field.name: value for field in fields(self) if (value := getattr(self, field.name)) != field.default}
        return changed | ({"transform": dict(self.transform)} if isinstance(self.transform, tuple) else {})

    @property
    def canonical(self) -> FitOptions:
        """Equivalent options, with those that have no effect reset and those that imply another kind replaced by it."""
        if self.kind == AUTO_KIND:
            return FitOptions(AUTO_KIND, max_features=self.max_features)
        is_shared = self.pooling_weight == 1
        kind = next(
            name for name, kind in KINDS.items() if (kind.has_shared_covariance, kind.shape) == (is_shared, self.shape)
        )
        shrinkage = self.shrinkage if self.shape == "full" else 0.0
        return replace(self, kind=kind, pooling=0.0 if is_shared else self.pooling, shrinkage=shrinkage)

    @property
    def description(self) -> str:
        """The title, with every option that has an effect."""
        options = self.canonical
        amounts = {"pooling": options.pooling, "shrinkage": options.shrinkage}
        parts = [f"{'automatic' if x == 'auto' else f'{100 * x:.3g}%'} {name}" for name, x in amounts.items() if x]
        if options.components > 1:
            parts.append(f"up to {options.components} clusters in each class")
        if options.robust:
            parts.append("robust estimates")
        if isinstance(options.transform, tuple):
            parts.append(format_count(len(options.transform), "transformed column"))
        elif options.transform:
            parts.append(f"{options.transform} transforms")
        if options.select:
            parts.append(
                SELECTION_METHODS[options.select]
                if isinstance(options.select, str)
                else format_count(options.select, "chosen feature")
            )
        if not options.allows_em:
            parts.append("no EM refinement")
        if options.calibrate:
            parts.append("calibration")
        return f"{options.title} with {join_phrases(parts)}" if parts else options.title

    def restrict_to_fit(
        self,
        input_count: int,
        feature_count: int,
        transformed: Collection[str],
        is_mixture: bool,
        has_missing_values: bool = True,
    ) -> FitOptions:
        """Return the options that took effect in a fit that kept `feature_count` of `input_count` features.

        `transformed` names the model's transformed features. A transform that preceded a selection is kept, because
        it affects which features are selected. `refine=False` is kept only for a mixture or if `has_missing_values`,
        whose default suits a model file, which does not record it.
        """
        select, transform = self.select, self.transform
        requested_count = SUBSET_SIZES.get(select) if isinstance(select, str) else select
        if requested_count and requested_count >= input_count:
            select = None
        elif requested_count and requested_count > feature_count:
            select = feature_count
        if select is None and not transformed:
            transform = None
        elif select is None and isinstance(transform, tuple):  # a decimal name may be an array's column index
            transform = tuple(pair for pair in transform if pair[0] in transformed or pair[0].isdecimal())
        components = self.components if is_mixture else 1
        refine = self.allows_em or not (is_mixture or has_missing_values)
        return replace(self, select=select, transform=transform, components=components, refine=refine)

    def compute_divisors(self, counts: Any) -> Any:
        """Return the divisor of each class's scatter: `counts`, less 1 if `unbiased`."""
        return counts - float(self.unbiased)

    def compute_min_class_size(self, term_count: SupportsInt) -> int:
        """Return the number of rows that a class needs for its covariance over `term_count` terms."""
        if self.pooling_weight > 0 or self.kind == AUTO_KIND:
            return 1
        return int(term_count) + 1 if self.needs_full_rank else 2


def _build_option_error(name: str, requirement: str, value: object) -> GDAError:
    text = quote_name(value) if isinstance(value, str) else value
    return GDAError(f"{name} must be {requirement}; got {text}.", code="invalid_parameter")


def _is_proportion(value: object) -> bool:
    return isinstance(value, Real) and 0 <= float(value) <= 1


def _is_positive_integer(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) > 0


def _normalize_transform(transform: Any) -> str | tuple[tuple[str, str], ...] | None:
    try:
        pairs = {"": transform} if isinstance(transform, str) else dict(transform)
    except TypeError, ValueError:
        pairs = {"": transform}
    if unknown_names := [name for name in pairs.values() if name is not None and name not in TRANSFORMS]:
        requirement = f"one of {format_names(TRANSFORMS)}, alone or by column"
        raise _build_option_error("transform", requirement, unknown_names[0])
    if isinstance(transform, str):
        return transform
    return tuple(sorted((str(column), name) for column, name in pairs.items() if name)) or None
