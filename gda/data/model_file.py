"""Serialization of a model to and from versioned JSON."""

from codecs import BOM_UTF8
from dataclasses import asdict, replace
from math import inf, isfinite
from os import PathLike
from pathlib import Path
from typing import Any, cast

import msgspec
import numpy as np

from gda.core.covariance.dense import SingularCovarianceError, check_dense_size
from gda.core.covariance.low_rank import LowRankCovariance
from gda.core.covariance.protocol import CovarianceStack
from gda.core.fit_options import MAX_COMPONENTS, FitOptions
from gda.core.gaussians import Gaussians
from gda.core.labels import build_class_array
from gda.core.mixture import Mixture
from gda.core.model import Model, check_model
from gda.core.preprocessing.encoding import Category, Encoding
from gda.core.preprocessing.transforms import Transform
from gda.core.schema import Feature, FeatureSchema
from gda.data.model_format import (
    FORMAT,
    VERSION,
    FileHeader,
    ModelFileV1,
    ModelFileV2,
    ModelFileV4,
    SavedFeature,
    SavedFitOptions,
    SavedLowRank,
    SavedMixture,
    SavedNote,
    SavedRemedy,
    SavedTransform,
)
from gda.data.saved_calibration import deserialize_calibration, serialize_calibration
from gda.data.saved_matrix import check_condition, deserialize_matrix, serialize_matrix
from gda.data.saved_rule import deserialize_rule, serialize_rule
from gda.data.saved_summary import deserialize_summary, serialize_summary
from gda.errors import Change, GDAError, Note, Remedy
from gda.limits import MAX_CLASSES, MAX_FEATURES, MAX_MODEL_BYTES, MEGABYTE
from gda.utils.array_types import Floats, Indices
from gda.utils.files import write_atomically
from gda.utils.formatting import format_names
from gda.utils.linalg import freeze_array, standardize_covariances

_MAX_FILE_BYTES = 4 * MAX_MODEL_BYTES  # In version 1, a double takes up to 25 characters.
_ZIP_SIGNATURE = b"PK"  # A study file is a zip archive.
_DECODING_ERRORS = (msgspec.DecodeError, UnicodeError, RecursionError)


def save(model: Model, path: str | PathLike[str]) -> None:
    """Write `model` to a JSON file, which holds its parameters and no training rows.

    Raises `GDAError` if the classes are neither text nor finite numbers, or the model exceeds a size limit.
    """
    if isinstance(path, Model):
        raise GDAError("path must be a file's path; got Model. Call gda.save(model, path).", code="invalid_parameter")
    check_model(model)
    write_atomically(path, serialize_model(model))


def load(path: str | PathLike[str]) -> Model:
    """Read a model that `save` wrote. Raises `GDAError` if the file is damaged, too new or of another format."""
    _check_file_size(Path(path).stat().st_size)
    contents = Path(path).read_bytes()
    if contents.startswith(_ZIP_SIGNATURE):
        raise GDAError(
            "This is not a model file. If it is a study file, use gda.load_study(path).model.",
            code="unsupported_format",
        )
    return deserialize_model(contents)


def serialize_model(model: Model) -> bytes:
    """Return the contents of the file that `save` writes."""
    classes, encoding, covariance = model.classes.tolist(), model.encoding, model.gaussians.covariance
    if unsupported_classes := [
        name for name in classes if not isinstance(name, str | int | float) or name in (np.inf, -np.inf)
    ]:
        raise GDAError(
            f"A model file cannot hold the classes {format_names(unsupported_classes)}. Convert the labels to text.",
            code="invalid_label",
        )
    _check_limits(len(classes), len(model.schema.input_names))
    dense, low_rank = [], None
    if (factors := covariance.low_rank) is None:
        check_dense_size(len(covariance), len(model.terms))
        dense = list(map(serialize_matrix, covariance.dense.matrices))
    else:
        low_rank = SavedLowRank(
            *map(serialize_matrix, (factors.base, _compute_anonymized_basis(factors), factors.weights))
        )
    file = ModelFileV4(
        format=FORMAT,
        version=VERSION,
        classes=classes,
        features=[_serialize_feature(model.schema[name], encoding.categories.get(name)) for name in model.features],
        inputs=list(map(str, model.schema.input_names)),
        by_name=model.schema.by_name,
        recipe=_serialize_fit_options(model.recipe) if model.recipe else None,
        counts=None if model.class_counts is None else model.class_counts.tolist(),
        notes=[
            SavedNote(note.text, SavedRemedy(note.remedy.label, dict(note.remedy.change)) if note.remedy else None)
            for note in model.notes
        ],
        priors=model.priors.tolist(),
        means=serialize_matrix(model.gaussians.means),
        covariances=dense,
        low_rank=low_rank,
        transforms={name: SavedTransform(**asdict(transform)) for name, transform in encoding.transforms.items()},
        mixture=_serialize_mixture(model.mixture, model.class_counts) if model.mixture else None,
        rule=serialize_rule(model.rule),
        calibration=serialize_calibration(model.calibration) if model.calibration else None,
        min_typicality=model.min_typicality,
        title=model.title,
        held_out=serialize_summary(model.held_out) if model.held_out else None,
        disclosure=model.disclosure,
    )
    contents = msgspec.json.encode(file, enc_hook=lambda number: number.item()) + b"\n"
    _check_file_size(len(contents))
    return contents


def deserialize_model(contents: bytes) -> Model:
    """Return the model in `contents`, of any version. Raises `GDAError` as `load` does."""
    _check_file_size(len(contents))
    contents = contents.removeprefix(BOM_UTF8)
    try:
        header = msgspec.json.decode(contents, type=FileHeader)
    except _DECODING_ERRORS:
        if f'"{FORMAT}"'.encode() in contents[:200]:
            raise _build_damaged_file_error("it is truncated or is not valid JSON") from None
        header = None
    if header is None or header.format != FORMAT:
        raise GDAError(
            "This is not a model file. Choose a JSON file that GDA Dashboard or gda.save wrote.",
            code="unsupported_format",
        )
    if header.version > VERSION:
        raise GDAError(
            f"This model file is of version {header.version}, and this release reads up to version {VERSION}. "
            "Upgrade GDA Dashboard to open it.",
            code="unsupported_version",
        )
    if header.version < 1:
        raise _build_damaged_file_error(f"there is no version {header.version}")
    try:
        if header.version == 1:
            file = msgspec.json.decode(contents, type=ModelFileV1).migrate_to_v4()
        elif header.version == 2:
            file = msgspec.json.decode(contents, type=ModelFileV2).migrate_to_v4()
        else:
            file = msgspec.json.decode(contents, type=ModelFileV4)
    except _DECODING_ERRORS as error:
        raise _build_damaged_file_error(error) from None
    _check_limits(len(file.classes), max(len(file.inputs), len(file.features)))
    extra_term_count = sum(len(feature.indicated) - 1 for feature in file.features if feature.levels)
    check_dense_size(len(file.covariances), len(file.features) + extra_term_count)
    try:
        with np.errstate(all="ignore"):
            return _build_model(file)
    except (*_DECODING_ERRORS, GDAError) as error:
        raise _build_damaged_file_error(error) from None
    except SingularCovarianceError, np.linalg.LinAlgError:
        raise _build_damaged_file_error("a covariance is not positive definite") from None


def reduce_model(model: Model) -> tuple[Any, ...]:
    """Return the value of `Model.__reduce__`. The classes are separate, since JSON cannot hold every type."""
    contents = serialize_model(replace(model, classes=build_class_array(range(len(model.classes)))))
    return unpickle_model, (contents, model.classes.tolist())


def unpickle_model(contents: bytes, classes: list[Any]) -> Model:
    """Rebuild a pickled model. Pickles refer to this function by module and name, so neither may change."""
    return replace(deserialize_model(contents), classes=build_class_array(classes))


def _serialize_fit_options(options: FitOptions) -> SavedFitOptions:
    values = asdict(options) | options.options
    return SavedFitOptions(**{name: values[name] for name in SavedFitOptions.__struct_fields__})


def _serialize_feature(feature: Feature, category: Category | None) -> SavedFeature:
    return SavedFeature(
        name=str(feature.name),
        column_index=feature.column_index,
        levels=list(category.levels) if category else None,
        indicated=list(category.indicator_levels) if category else [],
        decimal=cast(Any, feature.decimal),
        thousands=cast(Any, feature.thousands),
        unit=feature.unit,
        percent_points=feature.percent_points,
        missing_codes=[code for code in feature.missing_codes if isinstance(code, str) or isfinite(code)],
        missing_ranges=list(feature.missing_ranges),  # JSON has no infinity, and msgspec writes null
        accepts_level_indices=feature.accepts_level_indices,
    )


def _serialize_mixture(mixture: Mixture, class_counts: Indices | None) -> SavedMixture:
    counts = (
        None if class_counts is None else (mixture.weights * class_counts[mixture.component_classes]).round(6).tolist()
    )
    return SavedMixture(mixture.component_classes.tolist(), mixture.weights.tolist(), counts)


def _compute_anonymized_basis(covariance: LowRankCovariance) -> Floats:
    """Return a rotated basis for the same covariances. The fitted basis is the training rows' residuals."""
    basis, standard_deviations = covariance.basis.copy(), np.sqrt(covariance.diagonals.max(axis=0))
    groups = np.unique(covariance.weights, axis=1, return_inverse=True)[1] if len(basis) else np.empty(0)
    for group in np.unique(groups):  # rows with equal weights can be rotated among themselves
        rows = basis[groups == group]
        scaled = rows / standard_deviations
        basis[groups == group] = np.linalg.eigh(scaled @ scaled.T)[1].T @ rows
    return basis


def _build_model(file: ModelFileV4) -> Model:
    K, encoding = len(file.classes), _build_encoding(file)
    check_condition(
        len({isinstance(name, str) for name in file.classes}) == 1, "the classes must be all text or all numbers"
    )
    check_condition(K > 1 and file.classes == sorted(set(file.classes)), "the classes must be distinct and in order")
    check_condition(
        len(file.priors) == K and abs(sum(file.priors) - 1) < 1e-9,
        "there must be one prior for each class, summing to 1",
    )
    check_condition(file.counts is None or len(file.counts) == K, "the counts do not match the classes")
    mixture = _build_mixture(file.mixture, K) if file.mixture else None
    means = deserialize_matrix(file.means, len(encoding.terms), len(mixture.component_classes) if mixture else K)
    gaussians = Gaussians.from_parameters(means, _build_covariance(file, *means.shape))
    check_condition(np.isfinite((means**2 / gaussians.variances).sum()), "the means are too large")
    fit_options = FitOptions(**msgspec.structs.asdict(file.recipe)) if file.recipe else None
    if fit_options:  # versions 1 and 2 hold the options that were requested
        fit_options = fit_options.restrict_to_fit(
            len(file.inputs), len(file.features), encoding.transforms, bool(mixture)
        )
    classes = build_class_array(file.classes)
    model = Model(
        classes,
        encoding,
        freeze_array(file.priors),  # Normalizing again could change the last digit.
        gaussians,
        _build_schema(file),
        mixture=mixture,
        notes=tuple(
            Note(note.text, Remedy(note.remedy.label, cast(Change, note.remedy.change)) if note.remedy else None)
            for note in file.notes
        ),
        recipe=fit_options,
        class_counts=None if file.counts is None else np.array(file.counts, dtype=np.int64),
        calibration=deserialize_calibration(file.calibration, K, len(encoding.terms)) if file.calibration else None,
        is_calibrated=bool(fit_options and fit_options.calibrate),
        title=file.title,
        held_out=deserialize_summary(file.held_out, classes) if file.held_out else None,
        disclosure=file.disclosure,
    )
    check_condition(model.calibration or not model.is_calibrated, "the calibration is absent")
    rule = deserialize_rule(file.rule, classes)
    return model.with_rule(rule).with_min_typicality(file.min_typicality)


def _build_encoding(file: ModelFileV4) -> Encoding:
    names = tuple(feature.name for feature in file.features)
    check_condition(0 < len(set(names)) == len(names), "the features must be distinct")
    check_condition(len(set(file.inputs)) == len(file.inputs), "an input is named twice")
    check_condition(set(names) <= set(file.inputs), "a feature is not among the inputs")
    categories = {
        saved.name: Category(tuple(saved.levels), tuple(saved.indicated))
        for saved in file.features
        if saved.levels is not None
    }
    check_condition(set(file.transforms) <= set(names) - set(categories), "a transform is not of a numeric feature")
    for levels, indicated in categories.values():
        check_condition(indicated and set(indicated) < set(levels), "“indicated” must be a proper subset of “levels”")
    transforms = {name: Transform(**msgspec.structs.asdict(saved)) for name, saved in file.transforms.items()}
    return Encoding(names, categories, transforms)


def _build_schema(file: ModelFileV4) -> FeatureSchema:
    features = {
        saved.name: Feature(
            name=saved.name,
            column_index=saved.column_index,
            levels=None if saved.levels is None else tuple(saved.levels),
            decimal=saved.decimal,
            thousands=saved.thousands,
            unit=saved.unit,
            percent_points=saved.percent_points,
            missing_codes=tuple(saved.missing_codes),
            missing_ranges=tuple(
                (-inf if lower is None else lower, inf if upper is None else upper)
                for lower, upper in saved.missing_ranges
            ),
            accepts_level_indices=saved.accepts_level_indices,
        )
        for saved in file.features
    }
    return FeatureSchema(tuple(file.inputs), tuple(features), file.by_name, features)


def _build_mixture(saved: SavedMixture, class_count: int) -> Mixture:
    check_condition(
        len(saved.owners) == len(saved.weights) <= class_count * MAX_COMPONENTS, "the components do not match"
    )
    check_condition(
        sorted(saved.owners) == saved.owners and {*saved.owners} == {*range(class_count)}, "a class has no component"
    )
    check_condition(np.allclose(np.bincount(saved.owners, saved.weights), 1), "a class's weights must add up to 1")
    return Mixture(np.array(saved.owners), freeze_array(saved.weights))


def _build_covariance(file: ModelFileV4, gaussian_count: int, term_count: int) -> CovarianceStack | Floats:
    count_message = "there must be one covariance, or one for each Gaussian"
    if saved := file.low_rank:
        base, basis = deserialize_matrix(saved.base, term_count), deserialize_matrix(saved.basis, term_count)
        check_condition(len(base) in (1, gaussian_count) and not file.covariances, count_message)
        weights = deserialize_matrix(saved.weights, len(basis), len(base))
        check_condition(
            (weights >= 0).all() and len(basis) <= 2 * MAX_COMPONENTS * term_count,
            "“low_rank” has a negative weight or too large a basis",
        )
        check_dense_size(1, len(basis))
        return LowRankCovariance(base, basis, weights)
    check_condition(len(file.covariances) in (1, gaussian_count), count_message)
    stack = np.empty((len(file.covariances), term_count, term_count))
    for matrix, text in zip(stack, file.covariances, strict=True):
        matrix[:] = deserialize_matrix(text, term_count, term_count)
        correlations = standardize_covariances(matrix)[1]
        check_condition(np.abs(correlations - correlations.T).max() <= 1e-9, "a covariance is not symmetric")
    return stack


def _build_damaged_file_error(cause: object) -> GDAError:
    return GDAError(
        f"This model file is damaged: {str(cause).rstrip('.')}. Save or download the model again.", code="damaged_file"
    )


def _check_file_size(byte_count: int) -> None:
    if byte_count > _MAX_FILE_BYTES:
        raise GDAError(
            f"This file has {byte_count // MEGABYTE:,} MB, and the limit of a model file is "
            f"{_MAX_FILE_BYTES // MEGABYTE:,} MB.",
            code="limit_exceeded",
        )


def _check_limits(class_count: int, feature_count: int) -> None:
    if class_count > MAX_CLASSES or feature_count > MAX_FEATURES:
        raise GDAError(
            f"This model has {class_count:,} classes and {feature_count:,} features, and the limits of a model "
            f"file are {MAX_CLASSES:,} and {MAX_FEATURES:,}.",
            code="limit_exceeded",
        )
