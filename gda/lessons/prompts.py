"""HTML for a step's question, buttons and feedback."""

import re
from collections.abc import Mapping, Sequence

from gda.lessons.live_equations import colorize_text

SKIPPED_GUESS = 9  # The value of `LessonState.guess` after Skip. No option has this index.


def format_question(
    question: str, options: Sequence[str], selected_index: int, is_closed: bool = False, is_skippable: bool = False
) -> str:
    """Format `question` with a button for each option. A button sends the edit "guess" unless `is_closed`."""
    labels = dict(enumerate(options)) | ({SKIPPED_GUESS: "<i>Skip</i>"} if is_skippable else {})
    choices = "".join(_format_button(label, "guess", i, i == selected_index, is_closed) for i, label in labels.items())
    return (
        f'<div class="gda-question"><p><b>Predict first.</b> {question}</p>'
        f'<div role="group" aria-label="Your prediction">{choices}</div></div>'
    )


def format_buttons(edits: Mapping[str, tuple[str, int]], state: object) -> str:
    """Format a button for each label in `edits`. It is active if `state` already has the edited value."""
    row = "".join(
        _format_button(label, name, value, getattr(state, name) == value if hasattr(state, name) else None)
        for label, (name, value) in edits.items()
    )
    return f'<div class="gda-buttons">{row}</div>' if row else ""


def format_hint(instruction: str, is_done: bool) -> str:
    """Format the pending `instruction` of a task. `is_done` is whether an earlier state completed the task."""
    prefix = "The chart has moved on. To see the finding," if is_done else "Now"
    return f'<p class="gda-hint" role="status">{prefix} {instruction}.</p>'


def format_task_result(text: str, answer: str, predicted: str | None) -> str:
    """Format the finding `text` of a completed task. `answer` is stated unless it equals `predicted`."""
    if predicted == answer:
        return format_feedback("✓ Done, and as you predicted.", text, is_correct=True)
    heading = "✓ Done, but not as you predicted." if predicted else "✓ Done."
    return format_feedback(f"{heading} The answer is “{answer}”.", text, is_correct=not predicted)


def format_feedback(heading: str, text: str, is_correct: bool) -> str:
    return f'<p class="gda-finding" data-right="{str(is_correct).lower()}" role="status"><b>{heading}</b> {text}</p>'


def colorize_class_names(markup: str, names: Sequence[str]) -> str:
    """Wrap each of `names` in its class color. `markup` is not escaped, so it must be trusted."""
    pattern = "|".join(map(re.escape, names))
    return re.sub(rf"(?i)\b({pattern})\b", lambda match: colorize_text(names.index(match[0].lower()), match[0]), markup)


def _format_button(label: str, name: str, value: int, is_pressed: bool | None, is_disabled: bool = False) -> str:
    pressed_attribute = "" if is_pressed is None else f' aria-pressed="{str(is_pressed).lower()}"'
    return (
        f'<button name="{name}" value="{value}"{pressed_attribute}{" disabled" if is_disabled else ""}>{label}</button>'
    )
