"""Model diagnostics: assumption checks, significance tests, projections, explanations and true error."""
