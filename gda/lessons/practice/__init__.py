"""The practice page: exercises, common mistakes and multiple-choice questions."""
