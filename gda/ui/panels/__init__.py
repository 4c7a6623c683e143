"""The controls that the Fit, Evaluate and Predict pages share."""
