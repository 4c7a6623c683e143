"""The statistics, on arrays."""
