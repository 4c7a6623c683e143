"""The estimation lesson."""
