"""Gaussian discriminant analysis.

>>> import gda
>>> model = gda.fit([[0.0], [1.0], [4.0], [5.0]], ["a", "a", "b", "b"])
>>> model.predict([[3.0]]).tolist()
['b']
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gda.version import VERSION

if TYPE_CHECKING:
    from gda.api import fit, leave_one_out, validate
    from gda.core.decision import Rule
    from gda.core.model import Model
    from gda.data.dataset import read_dataset
    from gda.data.model_file import load, save
    from gda.diagnostics.true_error import true_error
    from gda.errors import GDAError
    from gda.estimator import GaussianDiscriminant
    from gda.plotting import plot_calibration_curve, plot_confusion_matrix, plot_decision_regions, plot_roc_curve
    from gda.scripting import load_study, write_predictions

__version__ = VERSION
__all__ = [
    "GDAError",
    "GaussianDiscriminant",
    "Model",
    "Rule",
    "fit",
    "leave_one_out",
    "load",
    "load_study",
    "plot_calibration_curve",
    "plot_confusion_matrix",
    "plot_decision_regions",
    "plot_roc_curve",
    "read_dataset",
    "save",
    "true_error",
    "validate",
    "write_predictions",
]

# Lazy imports. Some modules need heavy libraries, and eager imports here could deadlock two threads of a new server:
# one that imports this package first, and one that imports a submodule first.
_MODULE_NAMES = {
    "GDAError": "errors",
    "GaussianDiscriminant": "estimator",
    "Model": "core.model",
    "Rule": "core.decision",
    "fit": "api",
    "leave_one_out": "api",
    "load": "data.model_file",
    "load_study": "scripting",
    "plot_calibration_curve": "plotting",
    "plot_confusion_matrix": "plotting",
    "plot_decision_regions": "plotting",
    "plot_roc_curve": "plotting",
    "read_dataset": "data.dataset",
    "save": "data.model_file",
    "true_error": "diagnostics.true_error",
    "validate": "api",
    "write_predictions": "scripting",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_NAMES:
        raise AttributeError(f"module 'gda' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"gda.{_MODULE_NAMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
