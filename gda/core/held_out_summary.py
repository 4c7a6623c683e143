"""The held-out performance that a saved model stores, as counts and intervals."""

from dataclasses import dataclass

from gda.core.decision import Rule
from gda.utils.array_types import Floats, Indices


@dataclass(frozen=True, eq=False)
class HeldOutSummary:
    """Measured under `priors` and `rule`. The first axis of a rate has its value and its 95% limits, or NaN."""

    method: str  # For display, such as "leave-one-out".
    label: tuple[str, ...]  # The columns that held the true classes.
    priors: Floats  # (K,)
    rule: Rule
    confusion_matrix: Indices  # (K, K): [true class, decided class]
    unsure_counts: Indices  # (K,) by true class
    error: Floats  # (3,)
    sensitivity: Floats  # (3, K)
    precision: Floats  # (3, K)
    auc: Floats | None = None  # (3,), for two classes
