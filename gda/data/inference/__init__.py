"""Inference of each column's role and format from a parsed table."""
