"""Expectation-maximization for missing values, mixtures and robust weights."""
