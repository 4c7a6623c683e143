"""Data input and output: table readers, column inference, bundled examples, model files and exported predictions."""
