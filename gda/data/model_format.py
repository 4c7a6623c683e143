"""The msgspec structs of every version of the model file.

They are separate from the classes of `gda.core`, which may change. docs/model-file.md describes the fields.
"""

from typing import Annotated, Any, Literal

from msgspec import Meta, Raw, Struct

FORMAT = "gda-model"
VERSION = 4

type Probability = Annotated[float, Meta(ge=0, le=1)]
type Positive = Annotated[float, Meta(ge=1e-50, le=1e50)]
type Count = Annotated[int, Meta(ge=1, le=2**53)]
type RowCount = Annotated[int, Meta(ge=0, le=2**40)]
type Rate = tuple[Probability | None, Probability | None, Probability | None]  # A value and its 95% limits.


class FileHeader(Struct):
    """The fields that identify the format and its version."""

    format: str
    version: int


class SavedRemedy(Struct):
    label: str
    change: dict[str, Any]


class SavedNote(Struct):
    text: str
    remedy: SavedRemedy | None


class SavedFitOptions(Struct):
    kind: str
    unbiased: bool
    pooling: float
    shrinkage: float | Literal["auto"]
    transform: str | dict[str, str] | None = None
    select: int | Literal["stepwise", "pair", "triple"] | None = None
    components: int = 1
    robust: bool = False
    refine: bool = True
    calibrate: bool = False  # since version 4


class SavedCategory(Struct):
    levels: list[str]
    indicated: list[str]


class SavedFeature(Struct, omit_defaults=True):
    name: str
    column_index: Annotated[int, Meta(ge=0)]
    levels: list[str] | None = None
    indicated: list[str] = []
    decimal: Literal[".", ","] | None = None
    thousands: Literal[".", ","] | None = None
    unit: Annotated[str, Meta(max_length=40)] = ""
    percent_points: bool = False
    missing_codes: list[float | str] = []
    missing_ranges: list[tuple[float | None, float | None]] = []  # null is an open end
    accepts_level_indices: bool = False


class SavedTransform(Struct):
    power: float
    shift: float
    low: float
    high: float


class SavedRule(Struct):
    costs: list[list[float]] | None = None
    positive: Literal[0, 1] | None = None
    certainty: float = 0.0
    sensitivity: Probability | None = None  # since version 4
    log_likelihood_ratio: float | None = None  # since version 4


class SavedMixture(Struct):
    owners: list[Annotated[int, Meta(ge=0, le=2**16)]]
    weights: list[Annotated[float, Meta(gt=0, le=1)]]
    counts: list[float] | None = None  # since version 3


class SavedLowRank(Struct):
    base: Raw
    basis: Raw
    weights: Raw


class SavedTypicalityMap(Struct):
    scales: list[Positive]
    knots: list[float]
    tails: list[Annotated[float, Meta(gt=0, le=1)]]
    decay_rate: Positive


class SavedHistogram(Struct):
    deficits: bytes  # One byte for each class in each cell.
    classes: bytes  # One byte for each cell.
    counts: list[Count]


class SavedDriftReference(Struct):
    limits: Raw
    cut_points: Raw
    counts: Raw
    means: Raw
    variances: Raw


class SavedCalibration(Struct):
    slope: Positive
    scale: Positive
    distance_weight: Positive
    offsets: list[Annotated[float, Meta(ge=-1e3, le=1e3)]]
    typicality: SavedTypicalityMap | None = None
    histogram: SavedHistogram | None = None
    drift: SavedDriftReference | None = None


class SavedSummary(Struct):
    method: str
    label: list[str]
    priors: list[Probability]
    rule: SavedRule
    confusion: list[list[RowCount]]
    unsure: list[RowCount]
    error: Rate
    sensitivity: list[Rate]
    precision: list[Rate]
    auc: Rate | None = None


class _CommonFields(FileHeader):
    classes: list[str | bool | int | float]
    inputs: list[str]
    by_name: bool
    recipe: SavedFitOptions | None
    counts: list[Count] | None
    notes: list[SavedNote]
    priors: list[Probability]
    means: Raw  # Matrices are decoded only after the size limits are checked.
    covariances: list[Raw]


class ModelFileV4(_CommonFields):
    """Also version 3, which has none of the fields with a default."""

    features: list[SavedFeature]
    low_rank: SavedLowRank | None
    transforms: dict[str, SavedTransform]
    mixture: SavedMixture | None
    rule: SavedRule
    calibration: SavedCalibration | None = None
    min_typicality: float = 0.01
    title: str = ""
    held_out: SavedSummary | None = None
    disclosure: str | None = None


class ModelFileV2(_CommonFields):
    features: list[str]
    low_rank: SavedLowRank | None
    categories: dict[str, SavedCategory]
    transforms: dict[str, SavedTransform]
    missing: dict[str, list[float]]
    mixture: SavedMixture | None
    rule: SavedRule

    def migrate_to_v4(self) -> ModelFileV4:
        """Convert to version 4. Version 2 has levels and missing codes in mappings by name, and no number formats."""
        features = _build_features(self.features, self.inputs)
        for feature in features:
            feature.missing_codes = list(self.missing.get(feature.name, ()))
            if category := self.categories.get(feature.name):
                feature.levels, feature.indicated = category.levels, category.indicated
        unchanged = (*_CommonFields.__struct_fields__, "low_rank", "transforms", "mixture", "rule")
        return ModelFileV4(features=features, **{name: getattr(self, name) for name in unchanged})


class ModelFileV1(_CommonFields):
    features: list[str]
    codings: dict[str, tuple[str, str]]

    def migrate_to_v4(self) -> ModelFileV4:
        """Convert to version 4. Each of the `codings` becomes a two-level category with one indicator."""
        features = _build_features(self.features, self.inputs)
        for feature in features:
            if levels := self.codings.get(feature.name):
                feature.levels, feature.indicated, feature.accepts_level_indices = list(levels), [levels[1]], True
        unchanged = {name: getattr(self, name) for name in _CommonFields.__struct_fields__}
        return ModelFileV4(features=features, low_rank=None, transforms={}, mixture=None, rule=SavedRule(), **unchanged)


def _build_features(names: list[str], inputs: list[str]) -> list[SavedFeature]:
    input_indices = {name: index for index, name in enumerate(inputs)}
    return [SavedFeature(name, input_indices.get(name, 0)) for name in names]
