"""The remedies that fitting errors offer."""

from collections.abc import Sequence

from gda.errors import Remedy
from gda.utils.formatting import format_names

USE_LDA = Remedy("Use LDA", {"kind": "lda"})
USE_SHRUNK_LDA = Remedy("Use LDA with automatic shrinkage", {"kind": "lda", "shrinkage": "auto"})
USE_DIAGONAL_LDA = Remedy("Use diagonal LDA", {"kind": "diagonal_lda"})
USE_POOLING = Remedy("Pool the covariances by 20%", {"pooling": 0.2})
USE_AUTO_SHRINKAGE = Remedy("Use automatic shrinkage", {"shrinkage": "auto"})
USE_HALF_SHRINKAGE = Remedy("Shrink by 50%", {"shrinkage": 0.5})
USE_SINGLE_GAUSSIAN = Remedy("Fit one non-robust Gaussian to each class", {"components": 1, "robust": False})


def build_exclusion_remedies(names: list[str], features: Sequence[str]) -> list[Remedy]:
    """Return the remedy that excludes `names`, or no remedy if they are all of `features`."""
    remedy = Remedy(f"Leave out {format_names(names, max_count=3)}", {"without_features": names})
    return [remedy] if len(names) < len(features) else []


DO_NOT_CALIBRATE = Remedy("Do not calibrate", {"calibrate": False})
