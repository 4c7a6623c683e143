"""Interactive lessons: immutable states that encode to URL queries, and the functions that build their scenes."""
