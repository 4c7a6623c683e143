"""The priors and costs lesson."""
