"""All that a model keeps of its out-of-fold rows."""

from dataclasses import dataclass

from gda.core.calibration.drift import DriftReference
from gda.core.calibration.posterior_map import PosteriorMap
from gda.core.calibration.prior_estimation import ScoreHistogram
from gda.core.calibration.typicality import TypicalityMap


@dataclass(frozen=True, eq=False)
class Calibration:
    posterior_map: PosteriorMap
    typicality_map: TypicalityMap | None = None  # Without it, typicality uses the F distribution.
    histogram: ScoreHistogram | None = None  # Without it, a batch's priors are EM's.
    drift_reference: DriftReference | None = None  # Without it, drift is judged by the model's means.
