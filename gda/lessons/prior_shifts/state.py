"""State and presets of the prior shifts lesson."""

from typing import Annotated, Any, Literal, Self

from msgspec import Meta, field
from msgspec.structs import replace

from gda.core.model import Model
from gda.core.priors import replace_prior
from gda.lessons.gaussian_classes import ClassesState, ImportedClasses
from gda.lessons.gaussian_parameters import GaussianParameters, build_gaussian
from gda.lessons.prior_weights import Weight, edit_weights, resize_weights, round_weights

MODEL_KINDS = {"both": "Side by side", "lda": "LDA", "qda": "QDA"}


class PriorShiftsState(ClassesState, frozen=True):
    """The weights in `classes` are the priors before the shift; `shifted_weights` are those after it."""

    shifted_weights: tuple[Weight, ...] = field(default=(0.2, 0.8), name="after")
    kind: Literal["lda", "qda", "both"] = "lda"
    is_bivariate: bool = field(default=False, name="plane")
    swept_class: Annotated[int, Meta(ge=0, le=4)] = field(default=1, name="swept")

    explore_keys = (*ClassesState.explore_keys, "kind", "plane", "swept")

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.shifted_weights) != self.class_count or self.swept_class >= self.class_count:
            raise ValueError(f"shifted_weights and swept_class must match the {self.class_count} classes.")

    @property
    def feature_count(self) -> int:
        return 2 if self.is_bivariate else 1

    @property
    def is_tied(self) -> bool:
        return self.kind == "lda"

    @property
    def model_pairs(self) -> dict[str, tuple[Model, Model]]:
        """The (before, after) models for each displayed kind, keyed by "LDA" or "QDA"."""
        class_covariances = self.covariances
        covariances_by_title = (
            {"LDA": class_covariances.mean(axis=0, keepdims=True), "QDA": class_covariances}
            if self.kind == "both"
            else {MODEL_KINDS[self.kind]: class_covariances}
        )
        models = {title: self.build_model(covariances) for title, covariances in covariances_by_title.items()}
        return {title: (model, model.with_priors(self.shifted_weights)) for title, model in models.items()}

    @property
    def last_model_pair(self) -> tuple[Model, Model]:
        """The last of `model_pairs`. It is QDA's if both are shown: only its boundary changes type."""
        return list(self.model_pairs.values())[-1]

    def with_classes(self, classes: tuple[GaussianParameters, ...], **changes: Any) -> Self:
        shifted_weights, swept_class = (
            resize_weights(self.shifted_weights, len(classes)),
            min(self.swept_class, len(classes) - 1),
        )
        return replace(self, classes=classes, shifted_weights=shifted_weights, swept_class=swept_class, **changes)

    def with_imported_classes(self, source: ImportedClasses) -> Self:
        """Import the classes, and shift the swept class's prior to 0.8 so that the two models differ."""
        updated = super().with_imported_classes(source)
        return replace(updated, shifted_weights=round_weights(replace_prior(updated.priors, updated.swept_class, 0.8)))

    def apply_edit(self, name: str, values: list[float]) -> Self:
        if name.startswith("before."):
            return super().apply_edit(name.replace("before", "prior"), values)
        if name.startswith("prior."):
            return replace(self, shifted_weights=edit_weights(self.shifted_weights, name, values[0], self.class_names))
        return super().apply_edit(name, values)


PRESETS = {
    "Slide or shrink": PriorShiftsState(
        classes=(build_gaussian(-0.7, -0.4, 1.1, 0.8, 30), build_gaussian(0.7, 0.4, 2, 1.6, 30)),
        kind="both",
        is_bivariate=True,
        x=0.4,
        y=-0.6,
    ),
    "A threshold moves": PriorShiftsState(frame=(1.0, 0.0, 2.0)),
    "Three lines translate": PriorShiftsState(
        classes=(build_gaussian(0, 0), build_gaussian(2, 0), build_gaussian(0, 2)),
        shifted_weights=(0.1, 0.6, 0.3),
        is_bivariate=True,
        x=0.8,
        y=0.7,
        frame=(0.8, 0.8, 2.0),
    ),
    "A boundary vanishes": PriorShiftsState(
        classes=(GaussianParameters(), GaussianParameters(std_along=2.0)), kind="qda", frame=(0.0, 0.0, 4.0)
    ),
    "A hyperbola flips": PriorShiftsState(
        classes=(build_gaussian(-0.5, -0.4, 1.8, 0.8, weight=0.75), build_gaussian(0.5, 0.5, 0.9, 1.7, weight=0.25)),
        shifted_weights=(0.25, 0.75),
        kind="both",
        is_bivariate=True,
        x=1,
        y=1.4,
        frame=(0.0, 0.0, 4.0),
    ),
}
