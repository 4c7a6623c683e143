"""LaTeX for numbers, matrices and polynomials. Classes and features are numbered, so it contains no user text."""

from collections.abc import Iterable, Sequence

import numpy as np

from gda.utils.array_types import Floats

SCORE_FORMULA = (
    r"g_k(x) = \underbrace{\log \pi_k}_{\text{prior}} \;\underbrace{-\;\tfrac12 \log|\Sigma_k|}_{\text{volume}}"
    r"\;\underbrace{-\;\tfrac12 (x-\mu_k)^\top \Sigma_k^{-1} (x-\mu_k)}_{\text{distance}}"
)


def format_number(value: float, digits: int = 4) -> str:
    """Format `value` with `digits` significant digits."""
    if np.isinf(value):
        return r"\infty" if value > 0 else r"-\infty"
    mantissa, _, exponent = f"{value:z.{digits}g}".partition("e")
    return rf"{mantissa} \cdot 10^{{{int(exponent)}}}" if exponent else mantissa


def round_for_display(values: Floats) -> Floats:
    """Round `values` to three decimals, which also removes floating-point residue around zero."""
    return np.round(values, 3)


def format_matrix(values: Floats) -> str:
    """Format a 2-D array as a matrix, or a 1-D array as a column vector."""
    rows = np.reshape(values, (len(values), -1))
    return (
        r"\begin{pmatrix}"
        + r" \\ ".join(" & ".join(map(format_number, row.tolist())) for row in rows)
        + r"\end{pmatrix}"
    )


def list_polynomial_terms(
    quadratic: Floats, linear: Floats, names: Sequence[str], square_suffix: str
) -> list[tuple[float, str]]:
    """Return (coefficient, monomial) for each nonzero term of xᵀAx + bᵀx, with A `quadratic` and b `linear`."""
    quadratic_terms = [
        (quadratic[i, j], names[i] + square_suffix) if i == j else (2 * quadratic[i, j], f"{names[i]} {names[j]}")
        for i, j in zip(*np.nonzero(np.triu(quadratic)), strict=True)
    ]
    return quadratic_terms + [(value, name) for value, name in zip(linear, names, strict=True) if value]


def format_polynomial(quadratic: Floats, linear: Floats, constant: float, digits: int = 4) -> str:
    """Format xᵀAx + bᵀx + c, with A `quadratic` (p, p), b `linear` (p,) and c `constant`. Zero terms are omitted."""
    names = ["x"] if len(linear) == 1 else [f"x_{{{i + 1}}}" for i in range(len(linear))]
    terms = [*list_polynomial_terms(quadratic, linear, names, "^2"), (constant, "")]
    text = " ".join(
        rf"{'-' if coefficient < 0 else '+'} {format_number(abs(coefficient), digits)}\,{name}"
        for coefficient, name in terms
        if coefficient
    )
    return text.removeprefix("+ ") or "0"


def align_equations(lines: Iterable[str]) -> str:
    """Wrap `lines` in an `aligned` environment, which aligns them at "&"."""
    return r"\begin{aligned}" + r" \\ ".join(lines) + r"\end{aligned}"
