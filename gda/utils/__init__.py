"""General utilities that are independent of discriminant analysis."""
