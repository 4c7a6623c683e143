"""File format readers, each of which returns a `RawTable`, and the parsing steps that they share."""
