"""The one-feature lesson."""
