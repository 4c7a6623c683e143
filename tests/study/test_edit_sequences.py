"""After any sequence of edits, a study's cached results equal those of a new study with the same inputs."""

import numpy as np
import pandas as pd
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from gda.core.decision import Rule
from gda.errors import GDAError
from gda.study import session_recovery, study_file
from gda.study.source_files import SourceFile
from gda.study.study import Study
from gda.study.workspace import Workspace


def build_file(name, seed):
    rng, class_indices = np.random.default_rng(seed), np.arange(48) % 3
    frame = pd.DataFrame(rng.normal(size=(48, 3)) + class_indices[:, None] + 9, columns=list("uvw")).assign(
        plot=np.arange(48) // 6, smoker=rng.choice(["no", "yes"], 48), label=np.array(list("abc"))[class_indices]
    )
    return SourceFile(name, frame.to_csv(index=False).encode())


TABLES = [
    build_file("one.csv", 1),
    build_file("one.csv", 2),
    build_file("two.csv", 3),
    SourceFile("empty.csv", b""),
    SourceFile.from_example("iris"),
]
EDITS = {
    "kind": ["lda", "qda", "naive_bayes"],
    "unbiased": [False, True],
    "shrinkage": [0.0, 0.3],
    "transform": [None, "log", {"u": "log"}],
    "select": [None, 2],
    "label": [None, "label", "smoker", "plot"],
    "features": [None, ["u", "v"], ["u", "plot", "smoker"]],
    "without_features": [[], ["plot"]],
    "without_classes": [[], ["c"]],
    "missing": [(), {"plot": [0]}],
    "header": [None, True, False],
    "subject": [None, "plot"],
    "folds": [None, 3],
    "priors": [None, "equal"],
    "test": [None, build_file("test.csv", 4), build_file("test.csv", 5)],
}


def collect_results(study):
    results = []
    for step in (
        lambda: (study.data.dataset.features, study.data.line_numbers.tolist(), list(map(str, study.data.notes))),
        lambda: (study.model.means.tolist(), study.model.priors.tolist(), study.model.rule, study.model.recipe),
        lambda: (study.evaluation.predictions.posterior.tolist(), study.evaluation.predictions.decisions.tolist()),
        lambda: (study.evaluation.predictions.method, list(map(str, study.evaluation.notes))),
    ):
        try:
            results.append(step())
        except GDAError as error:
            results.append(str(error))
    return results


class WorkspaceMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.workspace = Workspace()
        self.workspace.open_file(TABLES[0])

    def count_classes(self):
        try:
            return len(self.workspace.study.data.training_set.classes)
        except GDAError:
            return 0

    @rule(edit=st.sampled_from([(name, value) for name, values in EDITS.items() for value in values]))
    def apply_edit(self, edit):
        self.workspace.apply_changes(**dict([edit]))

    @precondition(count_classes)
    @rule(weight=st.sampled_from([0.1, 7.0]), costs=st.booleans())
    def set_priors_or_costs(self, weight, costs):
        weights = np.append(weight, np.ones(self.count_classes() - 1))
        self.workspace.apply_changes(
            **{"rule": Rule(weights * (1 - np.eye(len(weights))))} if costs else {"priors": weights}
        )

    @rule(file=st.sampled_from(TABLES))
    def open_file(self, file):
        self.workspace.open_file(file)

    @rule(kind=st.sampled_from(EDITS["kind"]))
    def apply_edit_and_undo(self, kind):
        before = self.workspace.study.inputs
        self.workspace.apply_changes(kind=kind, pooling=0.5 - before.config.fit_options.pooling)
        self.workspace.undo_change()
        assert self.workspace.study.inputs == before

    @rule()
    def undo_change(self):
        self.workspace.undo_change()

    @rule()
    def restore_session(self):
        before, all_inputs, self.workspace = (
            collect_results(self.workspace.study),
            self.workspace.all_inputs,
            Workspace(),
        )
        self.workspace.restore_inputs(
            session_recovery.deserialize_inputs(
                session_recovery.serialize_indexes(all_inputs), session_recovery.serialize_files(all_inputs, 10**6)
            )
        )
        assert collect_results(self.workspace.study) == before

    @invariant()
    def assert_matches_new_study(self):
        study = self.workspace.study
        assert collect_results(study) == collect_results(
            Study(study_file.deserialize_study(study_file.serialize_study(study.inputs)))
        )


TestEditSequences = WorkspaceMachine.TestCase
TestEditSequences.settings = settings(max_examples=8, stateful_step_count=25)
