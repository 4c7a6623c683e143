"""The LDA and QDA lesson."""
