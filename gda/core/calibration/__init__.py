"""Corrections that out-of-fold rows give to a model's posteriors, typicalities and estimates of priors."""
