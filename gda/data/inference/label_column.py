"""Inference of the label column from each column's name, position and values."""

import re
from collections import Counter
from collections.abc import Collection

import numpy as np

from gda.data.column import Column, EncodedLabels, normalize_column_name
from gda.data.table import Table
from gda.errors import GDAError, Note, Remedy
from gda.limits import MAX_CLASSES
from gda.utils.formatting import format_names, join_phrases, quote_name

_LABEL_NAME = re.compile(r"class(es|e|ification)?|klasse|clase|labels?|target|species|diagnos(is|e)|outcome|y")

_LIKELY_LABEL_WORDS = (
    r"class|label|target|outcome|diagnosis|species|group|gruppe|grupo|groupe|(sub)?type|category|status|variety|"
    r"cultivar|result|condition|phenotype|disease|default|risk|quality|decision|case|event"
)

# A column name gets the score of the first pattern that matches.
_NAME_SCORES = [
    (_LABEL_NAME, 7),
    (re.compile(r"(class|target|outcome) (label|name|id|code|variable|value)|(binary|true) (class|label)"), 7),
    (
        re.compile(
            r"(is |has )?(survived?|survival|died|dead|death( event)?|churn(ed)?|default(ed)?|attrition|fraud|exited|"
            r"spam|response|disease|admit(ted)?|approved|purchased?|malignant|relapse|recurrence|stroke|dx)"
        ),
        6,
    ),
    (
        re.compile(
            r"(.* )?(sex[eo]?|gender|geschlecht|age|race|ethnicity|marital|married|education|occupation|smok(er|ing)|"
            r"embark(ed)?|port|island|site|plot|block|batch|plate|rep(licate)?|month|day|weekday|season|city|town|"
            r"country|count)( .*)?"
        ),
        -3,
    ),
    (re.compile(_LIKELY_LABEL_WORDS), 4.5),
    (re.compile(rf"(.* )?({_LIKELY_LABEL_WORDS})( .*)?"), 2.5),
]
_MAX_LISTED_COLUMNS = 500  # integer columns of a wide table in the label menu
_RUNNER_UP_MARGIN = 2  # a column whose score is this close to the best is a runner-up


def find_label_candidates(table: Table) -> tuple[str, ...]:
    """Return the examined columns with 2 to `MAX_CLASSES` levels, in table order."""
    return tuple(name for name in table.examined_columns if _can_be_label(table[name]))


def find_selectable_labels(table: Table) -> list[str]:
    """Return the columns for a label menu: the label candidates, and some that `guess_label` does not score."""
    names = {name for name in table.examined_columns if _can_be_label(table[name]) or _has_singletons(table[name])}
    first_rows = table.values[:, :20]
    has_codes = (
        table.numeric_mask & ~(first_rows % 1 > 0).any(axis=1) & (table.maximums - table.minimums <= MAX_CLASSES)
    )
    inner_names = (table.columns[j] for j in np.flatnonzero(has_codes)[:_MAX_LISTED_COLUMNS])
    names.update(name for name in inner_names if _can_be_label(table[name]))
    return sorted(names, key=table.column_indices.__getitem__)


def guess_label(table: Table, features: Collection[str]) -> tuple[str, tuple[str, ...]]:
    """Return the highest-scoring column outside `features`, and up to three runners-up.

    `read_labels` may still reject that column. Raises `GDAError` if there is no candidate.
    """
    scores = _score_label_candidates(table, features)
    if not scores:
        raise _build_no_label_error(table, features)
    best, *others = scores
    if table.declarations.has_sample_columns and _score_name(best, table) <= 5:  # `best` may annotate genes
        raise _build_no_label_error(table, features)
    return best, tuple(name for name in others[:3] if scores[name] > scores[best] - _RUNNER_UP_MARGIN)


def build_label_guess_notes(table: Table, label: str, runners_up: tuple[str, ...]) -> list[Note]:
    """Return a note that names the guessed label, unless it is the only text column and has no runner-up."""
    if runners_up:
        others = join_phrases(map(quote_name, runners_up), "or")
        text = f"{quote_name(label)} is taken as the label, but that is a guess: it could be {others}."
        return [Note(text, _build_label_remedy(runners_up[0]))]
    if table[label].numbers is None and table.numeric_mask.sum() == len(table.columns) - 1:
        return []
    return [Note(f"{quote_name(label)} is taken as the label.")]


def build_label_remedies(table: Table, excluded_names: Collection[str]) -> list[Remedy]:
    """Return a remedy for each of the three best label candidates outside `excluded_names`."""
    candidates = find_label_candidates(table)
    ranked = dict.fromkeys([*_score_label_candidates(table, excluded_names), *candidates])
    return [_build_label_remedy(name) for name in ranked if name in candidates and name not in excluded_names][:3]


def is_continuous(column: Column) -> bool:
    """Return whether a numeric column has too many distinct values to be a label."""
    if column.numbers is None:
        return False
    return not column.has_at_most_levels(
        max(2, min(10 * MAX_CLASSES if column.is_integer else 12, len(column.numbers) // 2))
    )


def find_singletons(encoded: EncodedLabels) -> list[str]:
    """Return the labels that occur once, if they outnumber the others and those are plausible classes; else []."""
    counts = np.bincount(encoded.codes[encoded.codes >= 0], minlength=len(encoded.labels))
    class_sizes, singletons = counts[counts > 1], np.flatnonzero(counts == 1)
    has_classes = 2 <= len(class_sizes) <= MAX_CLASSES and np.median(class_sizes) >= 5
    return [encoded.labels[code] for code in singletons] if has_classes and len(singletons) > len(class_sizes) else []


def _has_singletons(column: Column) -> bool:
    """Return whether a text column holds classes, and a distinct name for each unclassified case."""
    return (
        column.numbers is None and column.has_at_most_levels(10 * MAX_CLASSES) and bool(find_singletons(column.encoded))
    )


def _has_small_groups(column: Column) -> bool:
    """Return whether a text category has many values with few rows each, as a repeated identifier has."""
    return column.inferred_type == "category" and len(column.levels) >= max(15, len(column.blank_mask) / 10)


def _can_be_label(column: Column) -> bool:
    return not is_continuous(column) and column.has_at_most_levels(MAX_CLASSES) and len(column.levels) > 1


def _build_label_remedy(name: str) -> Remedy:
    return Remedy(f"Use {quote_name(name)} as the label", {"label": (name,), "features": None})


def _score_label_candidates(table: Table, excluded_names: Collection[str]) -> dict[str, float]:
    """Return the score of each plausible label, in descending order."""
    excluded_names = {*excluded_names, *table.declarations.ignored_columns}
    columns = {name: table[name] for name in table.examined_columns if name not in excluded_names}
    name_scores = {name: _score_name(name, table) for name in columns}
    candidates = [
        name
        for name, column in columns.items()
        if column.inferred_type != "empty"
        and (name_scores[name] > 5 or not (column.inferred_type in ("id", "date") or column.is_split))
    ]
    text_categories = [name for name in candidates if columns[name].inferred_type == "category"]
    level_set_counts = Counter(tuple(columns[name].levels) for name in text_categories)
    sparse = {name for name in candidates if table.missing_counts[table.column_indices[name]] > 0.9 * len(table)}
    identifiers = {name for name in candidates if name_scores[name] <= 0 and _has_small_groups(columns[name])}
    text_categories = [name for name in text_categories if name not in identifiers]
    free_texts = {name for name in candidates if columns[name].inferred_type == "text"}
    free_texts -= {name for name in free_texts if name_scores[name] > 0 and _has_singletons(columns[name])}
    ignored = free_texts | sparse | identifiers
    positional_candidates = [name for name in candidates if name not in ignored] or candidates

    scores = {}
    for name in candidates:
        column, score = columns[name], name_scores[name]
        score += 3 if name == positional_candidates[-1] else 2 if name == positional_candidates[0] else 0
        if not _can_be_label(column):
            # The error for an invalid but well-named label is more informative than another guess.
            if name_scores[name] > 0 and score >= 5 and column.numbers is None:
                scores[name] = score
            elif len(table) > 1 and not text_categories and column.numbers is None and column.has_at_most_levels(1):
                scores[name] = -10
            continue
        if name_scores[name] <= 0 and len(column.levels) == len(table) > 5:  # row names in a short table
            continue
        score += _score_values(column) - (2 if name in identifiers else 0)
        if name in text_categories and len(text_categories) == 1:
            score += 1.25
        elif name in text_categories and level_set_counts[tuple(column.levels)] > 2:  # a questionnaire item
            score -= 2
        if score > 0 or column.numbers is None or len(column.levels) <= 10:
            scores[name] = score
    return dict(sorted(scores.items(), key=lambda item: item[1])[::-1])  # a tie goes to the later column


def _score_name(name: str, table: Table) -> float:
    if name == table.declarations.label:
        return 20
    normalized_name = normalize_column_name(name)
    if normalized_name == "y" and "x" in table:  # perhaps a coordinate
        return 0
    return next((score for pattern, score in _NAME_SCORES if pattern.fullmatch(normalized_name)), 0)


def _score_values(column: Column) -> float:
    level_count, codes = len(column.levels), column.encoded.codes
    value_count = len(codes) - int(column.blank_mask.sum())
    evidence = [
        (column.numbers is None, 1.5),
        (level_count == 2, 1.25),
        (column.levels == ["0", "1"], 0.5),
        (column.numbers is not None and level_count > 2, -0.5),
        (np.count_nonzero(codes[1:] != codes[:-1]) < level_count <= len(codes) / 5, 1.25),  # the rows are sorted by it
        (column.numbers is not None and level_count > 10, -1.5),
        (column.numbers is not None and not column.is_integer, -4),
        (value_count < len(codes), -1),
        (2 * value_count < len(codes), -3),
        (1.5 * level_count > value_count, -5),
    ]
    return sum(score for is_present, score in evidence if is_present)


def _build_no_label_error(table: Table, features: Collection[str]) -> GDAError:
    remedies = build_label_remedies(table, features)
    advice = f"The table needs a column that names each row's class, with 2 to {MAX_CLASSES} different values."
    has_row_names = not table.numeric_mask[0] and table.numeric_mask[2:].all() and len(table.columns) > 4
    if table.declarations.has_sample_columns or (has_row_names and not table.layout.turned):
        remedies.insert(0, Remedy("Transpose the table: the cases are in columns", {"turned": True}))
        advice = f"If these are your samples, transpose the table. {advice}"
    return GDAError(
        f"No column looks like a label, among {format_names(table.columns, 4)}. {advice}",
        *remedies,
        code="invalid_label",
    )
