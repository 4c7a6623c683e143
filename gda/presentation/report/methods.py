"""The report's Methods paragraphs on the data and the estimation."""

from contextlib import suppress

import numpy as np

from gda.errors import GDAError
from gda.presentation import batch_priors
from gda.presentation.tables import decision_rule
from gda.presentation.text_format import format_percent
from gda.study.prediction_batch import PredictionBatch, list_case_sources
from gda.study.study import Study
from gda.utils.formatting import format_count, format_names, join_phrases, quote_name

_MODEL_DESCRIPTIONS = {
    "lda": "linear discriminant analysis, in which the classes are Gaussian with one shared covariance",
    "qda": "quadratic discriminant analysis, in which each class is Gaussian with its own covariance",
    "naive_bayes": "Gaussian naive Bayes, in which each class has its own variances and no correlations",
    "diagonal_lda": "diagonal discriminant analysis, in which the classes share variances and have no correlations",
    "spherical_lda": "spherical discriminant analysis, in which all classes and features share one variance",
}
_TRANSFORM_DESCRIPTIONS: dict[object, str] = {"log": "natural logs", "power": "Box-Cox powers chosen by likelihood"}
MAX_LISTED_NAMES = 12


def describe_data(study: Study) -> str:
    dataset, model = study.data.dataset, study.model
    used_count, available_count = len(model.features), len(dataset.features)
    features = (
        format_count(used_count, "feature")
        if used_count == available_count
        else f"{used_count:,} of {available_count:,} features"
    )
    names = (
        format_names(model.features, MAX_LISTED_NAMES) if used_count <= MAX_LISTED_NAMES else "listed in the appendix"
    )
    fitted_count, row_count = len(dataset.row_indices), len(dataset.table)
    rows = f"All {row_count:,}" if fitted_count == row_count else f"{fitted_count:,} of the {row_count:,}"
    sentences = [
        f"{rows} rows of {study.table_source.file.name} were fitted, in {len(model.classes)} classes of "
        f"{format_names(dataset.label)}. The model uses {features} ({names})."
    ]
    if model.codings:
        shared = "" if model.gaussians.has_shared_covariance else ", whose part of the covariance the classes share"
        sentences.append(f"Categories ({format_names(model.codings, 6)}) entered as indicators{shared}.")
    if model.missing_codes:
        sentences.append(f"Missing-value codes in {format_names(model.missing_codes, 6)} were treated as missing.")
    return " ".join([*sentences, _describe_missing_values(study)])


def describe_estimation(study: Study) -> str:
    model, requested = study.model, study.fit.fit_options.canonical
    options = study.fit.effective_options.canonical
    divisor = "without bias (divisor n − 1 for each class)" if options.unbiased else "with the divisor n"
    sentences = [f"The model was {_MODEL_DESCRIPTIONS[options.kind]}. Covariances were estimated {divisor}."]
    if model.transforms:
        transform_phrase = _TRANSFORM_DESCRIPTIONS.get(options.transform, "logs or Box-Cox powers")
        sentences.append(
            f"{format_count(len(model.transforms), 'feature')} entered as {transform_phrase}; see the appendix."
        )
    if count_selection := study.fit.count_selection:
        agent_phrase = "by" if count_selection is study.fit.applied_tuning else "by the analyst after"
        sentences.append(f"The number of features was chosen {agent_phrase} cross-validation.")
    if options.select == "stepwise":
        sentences.append("Features were selected stepwise by Wilks' lambda (F to enter 3.84, to remove 2.71).")
    elif isinstance(options.select, str):
        sentences.append(f"The best {options.select} of features was selected.")
    elif options.select:
        sentences.append("Features were selected forwards by Wilks' lambda.")
        if len(model.schema.input_names) > len(study.data.training_set.class_indices):
            sentences.append("A step that did no better than chance took the feature with the next largest F alone.")
    if model.mixture is not None:
        method = "started by k-means and refined by expectation-maximisation" if options.refine else "found by k-means"
        counts = np.bincount(model.mixture.component_classes)
        count_range = counts.max() if counts.min() == counts.max() else f"{counts.min()} to {counts.max()}"
        sentences.append(f"Each class was a mixture of {count_range} such Gaussians ({counts.sum()} in all), {method}.")
    if options.robust:
        sentences.append("Rows were weighted as under a t distribution with 5 degrees of freedom, to resist outliers.")
    if options.pooling:
        sentences.append(f"Each covariance was pooled with the others with weight {options.pooling:g}.")
    if options.shrinkage:
        intensity = "the Ledoit-Wolf intensity" if options.shrinkage == "auto" else f"intensity {options.shrinkage:g}"
        sentences.append(f"Covariances were shrunk towards their diagonals with {intensity}.")
    if model.is_calibrated:
        sentences.append("The probabilities were calibrated on cross-validated scores of the training rows.")
    if study.fit.is_selected_by_search and (search := study.fit.search):
        agent_phrase = "by" if requested == search.selected_options.canonical else "by the analyst after"
        limit = study.config.search_max_features
        limit_phrase = f" with at most {format_count(limit, 'feature')}" if limit else ""
        sentences.append(
            f"These options were chosen {agent_phrase} a cross-validated search over {search.candidate_count:,} "
            f"models{limit_phrase}."
        )
    if not requested.is_plain or options.shrinkage == "auto" or model.has_missing_values:
        sentences.append("Every step was repeated without the rows that were held out.")
    return " ".join([*sentences, f"Priors were {_describe_priors(study)}.", decision_rule.describe_rule(model)])


def _describe_priors(study: Study) -> str:
    if not isinstance(study.priors, dict):
        return study.priors or "the class proportions"
    origin = _describe_prior_origin(study)
    if len(study.priors) > MAX_LISTED_NAMES:
        return f"{origin}, as listed in the appendix"
    phrases = (f"{prior:.4g} for {quote_name(name)}" for name, prior in study.priors.items())
    return f"{origin}: {join_phrases(phrases)}"


def _describe_prior_origin(study: Study) -> str:
    """Name the batch, the estimator and the interval if the priors are those that a batch offers."""
    for case_source in ("file", "unlabelled"):
        if study.loaded_model or case_source not in list_case_sources(study):
            continue
        with suppress(GDAError):  # The cases may not match the model.
            batch = PredictionBatch.from_study(study.apply_changes(case_source=case_source))
            if batch_priors.has_batch_priors(batch, study.model):
                return batch_priors.describe_estimator(batch)
    return "set by the analyst"


def _describe_missing_values(study: Study) -> str:
    if study.data.column_options.gaps == "drop":
        return "Rows with a missing value in any feature were excluded."
    if not study.model.has_missing_values:
        return "These had no missing values."
    missing_mask = study.data.dataset.X[list(study.model.features)].isna().to_numpy()
    method = "fitted by expectation-maximisation"
    if not study.fit.effective_options.refine:
        method = "imputed once, by expectation-maximisation under linear discriminant analysis"
    return (
        f"There were {format_count(int(missing_mask.sum()), 'missing value')} "
        f"({format_percent(missing_mask.mean())} of the cells), in "
        f"{format_count(int(missing_mask.any(axis=1).sum()), 'row')}. They were {method}, taking them to be missing at "
        "random given the class and the other cells, and each row was scored on the cells that it has."
    )
