"""A model as the value of a URL parameter: a version, a full stop, and a compressed model file without any cell."""

import zlib
from base64 import b64decode, urlsafe_b64encode
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context

from gda.core.disclosure import MAX_CHECKED_MEANS
from gda.core.held_out_summary import HeldOutSummary
from gda.core.model import Model
from gda.core.preprocessing.transforms import Transform
from gda.data.model_file import deserialize_model, serialize_model
from gda.errors import GDAError

LINK_VERSION = 1
MAX_LINK_CHARACTERS = 4_000
MAX_UNPACKED_BYTES = 100_000

_MAX_ADDRESS_CHARACTERS = 200  # Reserved for the address before the value, which only the browser knows.
_MAX_VALUE_CHARACTERS = MAX_LINK_CHARACTERS - _MAX_ADDRESS_CHARACTERS
_RANGE_DIGITS = 2
_RATE_DECIMALS = 6


def encode_link(model: Model) -> str:
    """Return the parameter's value. Raises `GDAError` if it is too long, or if the parameters may disclose a row."""
    if model.gaussians.means.size <= MAX_CHECKED_MEANS:
        _check_disclosure(model)
        contents = serialize_model(_remove_cells(model))
        if len(contents) <= MAX_UNPACKED_BYTES:
            value = f"{LINK_VERSION}.{urlsafe_b64encode(zlib.compress(contents, 9)).decode().rstrip('=')}"
            if len(value) <= _MAX_VALUE_CHARACTERS:
                return value
    raise GDAError(
        f"This model is too large for a link of {MAX_LINK_CHARACTERS:,} characters. Use a file instead.",
        code="limit_exceeded",
    )


def decode_link(value: str) -> bytes:
    """Return the valid model file in `value`. Raises `GDAError` if the link is damaged or of a later version."""
    version, _, text = value.partition(".")
    try:
        if int(version) > LINK_VERSION:
            raise GDAError(f"version {version}", code="unsupported_version")
        if int(version) < 1 or len(value) > MAX_LINK_CHARACTERS:
            raise ValueError("invalid version or length")
        decompressor = zlib.decompressobj()
        contents = decompressor.decompress(b64decode(text + "==", altchars="-_"), MAX_UNPACKED_BYTES + 1)
        if not decompressor.eof or len(contents) > MAX_UNPACKED_BYTES:  # At `eof`, zlib has verified its checksum.
            raise ValueError("truncated or oversized")
        deserialize_model(contents)
    except (ValueError, zlib.error) as error:
        if isinstance(error, GDAError) and error.code == "unsupported_version":
            message = "This link was made by a later release. Upgrade GDA Dashboard to open it."
            raise GDAError(message, code="unsupported_version") from None
        message = "This link is damaged, perhaps cut short when it was copied. Ask for it again, or for the model file."
        raise GDAError(message, code="invalid_link") from None
    return contents


def _remove_cells(model: Model) -> Model:
    """Return `model` without the parts that hold a cell, a row's scores or the name of an unused column."""
    transforms = {name: _round_range(transform) for name, transform in model.transforms.items()}
    recipe = model.recipe
    if recipe and isinstance(recipe.transform, tuple) and model.schema.by_name:
        recipe = replace(recipe, transform=tuple(pair for pair in recipe.transform if pair[0] in model.features))
    return replace(
        model,
        recipe=recipe,
        encoding=replace(model.encoding, transforms=transforms),
        schema=replace(model.schema, input_names=model.features) if model.schema.by_name else model.schema,
        notes=(),
        calibration=model.calibration and replace(model.calibration, histogram=None, drift_reference=None),
        held_out=model.held_out and _round_rates(model.held_out),
    )


def _round_range(transform: Transform) -> Transform:
    """Round the shifted range outward, since its ends are cells. Values within the range keep their terms."""
    if transform.is_plain_log:
        return transform
    low, high = (
        float(Context(_RANGE_DIGITS, rounding).create_decimal(f"{end + transform.shift:.13g}")) - transform.shift
        for end, rounding in ((transform.low, ROUND_FLOOR), (transform.high, ROUND_CEILING))
    )
    return replace(transform, low=low, high=high)


def _round_rates(summary: HeldOutSummary) -> HeldOutSummary:
    """Drop digits that no page shows, to shorten the link."""
    error, sensitivity, precision = (
        rates.round(_RATE_DECIMALS) for rates in (summary.error, summary.sensitivity, summary.precision)
    )
    return replace(summary, error=error, sensitivity=sensitivity, precision=precision)


def _check_disclosure(model: Model) -> None:
    """Raise `GDAError` unless `model` has no training rows, or was checked against them and discloses none."""
    if model.disclosure:
        raise GDAError(
            f"{model.disclosure}, so a link would disclose training data. Fit the model without it, or share the model "
            "file with people who may see the rows.",
            code="unsupported_operation",
        )
    if model.disclosure is None and model.class_counts is not None:
        raise GDAError(
            "This model file does not record whether its parameters disclose a training row, so it gets no link. Fit "
            "the model again, or share the file.",
            code="unsupported_operation",
        )
