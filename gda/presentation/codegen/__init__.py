"""Python, R and spreadsheet code that reproduces a model."""
