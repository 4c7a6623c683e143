"""The undo stack of a workspace, bounded in length and in the size of the files that it keeps alive."""

from gda.study.study import StudyInputs

MAX_UNDO_STEPS = 100
MAX_UNDO_BYTES = 25_000_000  # Total size of the files that only the history refers to.


def push_undo_step(history: list[StudyInputs], previous: StudyInputs, current: StudyInputs) -> list[StudyInputs]:
    """Return the longest suffix of `[*history, previous]` within `MAX_UNDO_STEPS` and `MAX_UNDO_BYTES`.

    Files that `current` also uses do not count toward the size.
    """
    steps = [*history, previous][-MAX_UNDO_STEPS:]
    counted_files, byte_count = set(current.files.by_role.values()), 0
    for age, inputs in enumerate(reversed(steps)):
        for file in set(inputs.files.by_role.values()) - counted_files:
            counted_files.add(file)
            byte_count += len(file.contents)
        if byte_count > MAX_UNDO_BYTES:
            return steps[len(steps) - age :]
    return steps
