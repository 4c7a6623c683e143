"""Cross-validation, splitters, hyperparameter search, the feature-count curve and threshold tuning."""
