"""The summary that a model displays in a terminal or a notebook."""

from collections.abc import Sequence

from gda.core.class_moments import ClassMoments
from gda.core.decision import Rule
from gda.core.preprocessing.encoding import Encoding
from gda.errors import Note
from gda.utils.array_types import Floats, Labels
from gda.utils.formatting import format_count, quote_name
from gda.utils.summary import MAX_SUMMARY_COLUMNS, MAX_SUMMARY_ROWS, Summary, describe_truncation


def summarize_model(
    title: str,
    classes: Labels,
    encoding: Encoding,
    moments: ClassMoments,
    priors: Floats,
    rule: Rule,
    notes: Sequence[Note],
) -> Summary:
    """Return the model's size and rule, and a table of each class's row count, prior and means."""
    counts, terms, class_slice = moments.class_counts, encoding.terms, slice(MAX_SUMMARY_COLUMNS)
    table = [
        ["Class", *map(str, classes[class_slice])],
        *([] if counts is None else [["Rows", *(f"{count:,}" for count in counts[class_slice])]]),
        ["Prior", *(f"{prior:.3g}" for prior in priors[class_slice])],
        *(
            [f"Mean of {term}", *(f"{mean:z.4g}" for mean in means)]
            for term, means in zip(terms[:MAX_SUMMARY_ROWS], moments.means[class_slice].T, strict=False)
        ),
    ]
    size = f"{len(classes)} classes and {format_count(len(encoding.features), 'feature')}"
    sentences = [
        f"{size}." if counts is None else f"{size}, fitted to {format_count(int(counts.sum()), 'row')}.",
        *_describe_rule(rule, classes),
        *describe_truncation(len(classes), MAX_SUMMARY_COLUMNS, "classes"),
        *describe_truncation(len(terms), MAX_SUMMARY_ROWS, "terms"),
    ]
    return Summary(title, sentences, table, notes)


def _describe_rule(rule: Rule, classes: Labels) -> list[str]:
    sentences = []
    if rule.sensitivity is not None and rule.positive is not None:
        name = quote_name(classes[rule.positive])
        sentences.append(f"decide() is tuned to find {100 * rule.sensitivity:.4g}% of {name}.")
    elif rule.costs is not None:
        sentences.append("decide() minimizes the expected cost.")
    if rule.certainty:
        sentences.append(f"decide() is unsure below a certainty of {100 * rule.certainty:.4g}%.")
    return sentences
