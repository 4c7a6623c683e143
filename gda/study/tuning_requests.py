"""When a change of settings starts, keeps or ends the model search and the choice of the feature count.

A request stores the priors and the rule of the time, so that a later change to them does not repeat the tuning. It also
outlives a manual choice of options, whose reported error must allow for the errors that the user saw.
"""

from collections.abc import Set
from dataclasses import replace

from gda.core.fit_options import AUTO_KIND, FitOptions
from gda.study.config import StudyConfig
from gda.study.tuning import is_default


def update_search_request(config: StudyConfig, changed_names: Set[str], is_search_stale: bool) -> StudyConfig:
    """Return `config` with its search request updated, after a change to the settings `changed_names`.

    Setting kind="auto" starts a request, and moves `max_features` to `search_max_features`. The request ends if the
    search would have to run again (`is_search_stale`) while the model is the default, which does not depend on it.
    """
    options = config.fit_options
    if options.kind == AUTO_KIND and changed_names & {"kind", "fit_options", "max_features"}:
        previous_limit = None if "max_features" in changed_names else config.search_max_features
        return replace(
            config,
            fit_options=FitOptions(AUTO_KIND),
            search_decision_config=config.decision_config,
            search_max_features=options.max_features or previous_limit,
        )
    if not config.search_decision_config or (is_search_stale and is_default(options)):
        return replace(config, search_decision_config=None, search_max_features=None)
    return config


def update_count_request(config: StudyConfig, changed_names: Set[str], is_count_tuned: bool) -> StudyConfig:
    """Return `config` with its feature count request updated, after a change to the settings `changed_names`.

    Setting select="auto" starts a request, as does a `select` that was taken from the curve (`is_count_tuned`). The
    request ends when `select` is None or "stepwise". `max_features` is cleared when nothing is left to tune.
    """
    options = config.fit_options
    if not options.is_tuned:
        config = replace(config, fit_options=replace(options, max_features=None))
    if options.select in (None, "stepwise"):
        return replace(config, count_decision_config=None)
    if is_count_tuned or (options.select == "auto" and changed_names & {"select", "fit_options"}):
        return replace(config, count_decision_config=config.decision_config)
    return config
