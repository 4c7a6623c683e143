"""Figures, tables, formulas and the report, as plain values."""
