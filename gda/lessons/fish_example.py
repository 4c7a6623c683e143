"""Synthetic bass and salmon classes that several lessons share."""

from gda.lessons.gaussian_classes import DisplayNames
from gda.lessons.gaussian_parameters import GaussianParameters, build_gaussian

DISPLAY_NAMES = DisplayNames(("bass", "salmon"), ("Weight (kg)", "Scale width (mm)"))
FRAME = (2.8, 2.8, 2.7)

GAUSSIANS_1D = (GaussianParameters(0.5, 2.0, 0.6), GaussianParameters(0.5, 3.0, 0.6))
GAUSSIANS_2D = (build_gaussian(2.0, 2.3, 0.6, 0.4, 30, 0.5), build_gaussian(3.0, 2.9, 1.1, 0.85, 30, 0.5))
