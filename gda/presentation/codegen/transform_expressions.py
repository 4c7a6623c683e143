"""Log and power transforms as R and spreadsheet expressions."""

from gda.core.preprocessing.transforms import Transform


def format_transform(transform: Transform, operand: str, log_function: str) -> str:
    """Return `transform` of `operand`, valid within its fitted range. `log_function` names the natural logarithm."""
    shifted = f"{operand}+{transform.shift!r}" if transform.shift else operand
    if not transform.power:
        return f"{log_function}({shifted})"
    power = f"({shifted})^({transform.power:g})"
    return power if transform.power > 0 else f"(-({power}))"  # In a spreadsheet, unary minus precedes ^.


def format_spreadsheet_transform(transform: Transform, cell: str) -> str:
    """Return `transform` of `cell`, extrapolated linearly beyond its range. A plain log of a value ≤ 0 is an error."""
    if transform.is_plain_log:
        return format_transform(transform, cell, "LN")
    clipped = f"MEDIAN({transform.low!r},{cell},{transform.high!r})"
    slope = f"{abs(transform.power) or 1:g}*({clipped}+{transform.shift!r})^({transform.power - 1:g})"
    return f"({format_transform(transform, clipped, 'LN')}+({cell}-{clipped})*{slope})"
