"""The summary and the ranking table of a model search."""

import math

from gda.model_selection.search import CandidateScore, SearchResult
from gda.presentation.tables.result_table import Field, ResultTable, format_text
from gda.presentation.text_format import format_percent, format_significant
from gda.study.study import Study
from gda.utils.formatting import format_count


def summarize_search(search: SearchResult) -> str:
    best, baseline = search.selected, search.lda_score
    score_phrase = f"a cost of {_format_cost(best)} a case" if _has_costs(search) else f"{_format_error(best)} error"
    score_phrase += " in the ranking"  # Optimistically biased, unlike the nested cross-validation error.
    if best.options == baseline.options:
        return f"{best.options.description}, with {score_phrase}: no other model is clearly better."
    if baseline.error is None:
        return f"{best.options.description}: {score_phrase}, where plain LDA cannot be fitted."
    baseline_score = _format_cost(baseline) if _has_costs(search) else _format_error(baseline)
    return f"{best.options.description}: {score_phrase}, against LDA's {baseline_score}."


def build_ranking_table(search: SearchResult) -> ResultTable:
    trials = search.ranked
    fields = [
        Field("Model", list(map(_format_name, trials)), format_text),
        Field("Error", list(map(_format_error, trials)), format_text),
    ]
    if _has_costs(search):
        fields.append(Field("Cost", list(map(_format_cost, trials)), format_text))
    note = (
        f"Of {format_count(search.candidate_count, 'model')}, the simplest that is not clearly worse than the best "
        f"is kept. These figures, by {search.method} on {format_count(search.row_count, 'row')} and weighted to the "
        "priors, only rank them: the held-out error comes from rows that the whole search did not see."
    )
    return ResultTable("Models ranked", fields, note, trials.index(search.selected))


def build_report_items(study: Study) -> list[str | ResultTable]:
    """Return the contents of the report's search section, or [] if there was no search."""
    search = study.fit.search
    return [summarize_search(search), build_ranking_table(search), *map(str, search.notes)] if search else []


def _has_costs(search: SearchResult) -> bool:
    return any(trial.error is not None and not math.isclose(trial.cost or 0, trial.error) for trial in search.ranked)


def _format_name(trial: CandidateScore) -> str:
    name = trial.options.description
    return f"{name} cannot be fitted. {trial.failure_message}" if trial.failure_message else name


def _format_error(trial: CandidateScore) -> str:
    return "–" if trial.error is None else format_percent(trial.error)


def _format_cost(trial: CandidateScore) -> str:
    return "–" if trial.cost is None else format_significant(trial.cost, 3)
