"""The state of one session: input files, settings, and the cached results computed from them."""
