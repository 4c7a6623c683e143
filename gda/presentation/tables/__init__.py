"""Result tables, as HTML and CSV."""
