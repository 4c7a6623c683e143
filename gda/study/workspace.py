"""One session's tables, their configurations and the undo history. Sessions share only the start file."""

import threading
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from gda.core.fit_options import FitOptions
from gda.core.model import Model
from gda.errors import Remedy
from gda.study import study_file
from gda.study.config import DecisionConfig
from gda.study.file_revisions import is_revision
from gda.study.source_files import SourceFile
from gda.study.start_file import StartFile
from gda.study.study import Study, StudyInputs
from gda.study.undo_history import push_undo_step
from gda.utils.array_types import Floats

_MAX_DRAG_INTERVAL_SECONDS = 0.7  # Edits of `_DRAGGABLE_FIELDS` that are closer than this form one undo step.
_DRAGGABLE_FIELDS = {"priors", "rule", "saved_decision_config"}


class Workspace:
    """The active study, the inputs of the inactive tables, and the undo history.

    `inactive_inputs` is keyed by `SourceFile.table_key`. `on_concurrent_change` is called when a thread reads `study`
    after another thread has replaced it; it may raise to stop the reader. A new workspace opens on `start_file`.
    """

    def __init__(
        self, on_concurrent_change: Callable[[], object] = lambda: None, start_file: StartFile | None = None
    ) -> None:
        self.start_file = start_file
        self._on_concurrent_change = on_concurrent_change
        self._thread_state = threading.local()  # The study that each thread last read.
        self._initial_inputs = start_file.study.inputs if start_file else StudyInputs.from_default_example()
        self.study = Study(self._initial_inputs)
        self.inactive_inputs: dict[str | None, StudyInputs] = {}
        self._history: list[StudyInputs] = []
        self._last_drag_time = float("-inf")

    @property
    def study(self) -> Study:
        """The active study. A superseded script run continues briefly, and must not mix results of two studies."""
        study = self._study
        if getattr(self._thread_state, "study", study) is not study:
            self._on_concurrent_change()
        self._thread_state.study = study
        return study

    @study.setter
    def study(self, study: Study) -> None:
        if self.start_file:
            study.share_steps(self.start_file.study)
        self._study = self._thread_state.study = study

    @property
    def tables(self) -> dict[str | None, SourceFile]:
        """The active and the inactive tables, by their `table_key`."""
        return {inputs.files.table.table_key: inputs.files.table for inputs in self.all_inputs}

    @property
    def uploaded_file(self) -> SourceFile | None:
        return self.tables.get(None)

    @property
    def loaded_model(self) -> Model | None:
        return self.study.loaded_model

    @property
    def prediction_model(self) -> Model:
        return self.study.prediction_model

    @property
    def all_inputs(self) -> list[StudyInputs]:
        """The inputs of every table, with the active one first."""
        return [self.study.inputs, *self.inactive_inputs.values()]

    @property
    def can_undo(self) -> bool:
        return bool(self._history)

    def open_file(self, file: SourceFile) -> None:
        """Open a table, a study file or a model file. Raises `GDAError` if a study or model file is damaged."""
        if study_file.is_study_file(file):
            self._switch_study(_check_model_file(Study(study_file.deserialize_study(file.contents))))
        elif file.is_model:
            self.load_model(file)
        else:
            self._switch_study(self._build_study(file))

    def load_model(self, file: SourceFile) -> None:
        self._switch_study(_check_model_file(self.study.apply_changes(saved=file)))

    def open_calculator(self, file: SourceFile) -> None:
        """Load a valid model file without the settings of Predict that would change its answers. The table is kept.

        It is an undo step only if the workspace has been changed.
        """
        study = self.study.apply_changes(saved=file, min_typicality=None, case_source="typed", manual_values=())
        self._switch_study(study, is_undoable=self.can_undo or self.study.inputs != self._initial_inputs)

    def open_start_file(self) -> None:
        """Open the published model or study, if there is one, as it was published."""
        if self.start_file and self.start_file.file.is_model:
            self.open_calculator(self.start_file.file)
        elif self.start_file:
            self._switch_study(Study(self.start_file.study.inputs, self.study))

    def restore_inputs(self, all_inputs: list[StudyInputs]) -> None:
        """Replace every table with `all_inputs`, whose first item becomes active, and clear the undo history."""
        self.study = _check_model_file(Study(all_inputs[0], self.study))
        self.inactive_inputs = {inputs.files.table.table_key: inputs for inputs in all_inputs[1:]}
        self._history = []

    def apply_changes(self, **changes: Any) -> None:
        """Apply `changes` as `Study.apply_changes` does, and record an undo step."""
        is_drag = changes.keys() <= _DRAGGABLE_FIELDS
        is_same_drag = is_drag and time.monotonic() - self._last_drag_time < _MAX_DRAG_INTERVAL_SECONDS
        self._switch_study(self.study.apply_changes(**changes), is_undoable=not is_same_drag)
        if is_drag:
            self._last_drag_time = time.monotonic()

    def apply_remedy(self, remedy: Remedy) -> None:
        self._switch_study(self.study.apply_remedy(remedy))

    def set_priors(self, priors: Floats) -> None:
        self.apply_changes(priors=priors)

    def set_prediction_priors(self, priors: Floats) -> None:
        """Set the priors of `prediction_model`."""
        if self.loaded_model is None:
            self.set_priors(priors)
            return
        model = self.loaded_model.with_priors(priors)
        self.apply_changes(
            saved_decision_config=DecisionConfig(
                tuple(model.priors.tolist()), model.rule, classes=tuple(map(str, model.classes))
            )
        )

    def stop_search(self) -> None:
        """Restore the fit options that preceded the model search."""
        table = self.study.table_source.file
        earlier_options = [
            inputs.config.fit_options
            for inputs in self._history
            if inputs.files.table is table
            and not (inputs.config.search_decision_config or inputs.config.count_decision_config)
        ]
        self.apply_changes(
            fit_options=earlier_options[-1] if earlier_options else FitOptions(),
            search_decision_config=None,
            count_decision_config=None,
        )

    def undo_change(self) -> None:
        if self._history:
            self._switch_study(Study(self._history.pop(), self.study), is_undoable=False)

    def _build_study(self, file: SourceFile) -> Study:
        """Build a study of `file`. It keeps the configuration of a known table of which `file` is a revision."""
        table = self.study.table_source.file
        known_inputs = (
            self.study.inputs if table.table_key == file.table_key else self.inactive_inputs.get(file.table_key)
        )
        if known_inputs:
            old_study = Study(known_inputs, self.study)
            model_file = known_inputs.files.saved if known_inputs.files.table.is_absent else None
            new_study = Study(
                StudyInputs(
                    replace(known_inputs.files, table=file, saved=model_file, saved_test=None), known_inputs.config
                ),
                old_study,
            )
            if is_revision(new_study.table_source, old_study.table_source):
                return new_study
        return Study(StudyInputs.from_file(file))

    def _switch_study(self, study: Study, is_undoable: bool = True) -> None:
        previous_inputs, self._last_drag_time = self.study.inputs, float("-inf")
        if is_undoable and study.inputs != previous_inputs:
            self._history = push_undo_step(self._history, previous_inputs, study.inputs)
        self.inactive_inputs[previous_inputs.files.table.table_key] = previous_inputs
        self.inactive_inputs.pop(study.table_source.file.table_key, None)
        self.study = study


def _check_model_file(study: Study) -> Study:
    """Return `study`, or raise `GDAError` if its model file is damaged."""
    _ = study.loaded_model
    return study
