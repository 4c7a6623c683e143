"""The cached training data of a study: features, labels and subjects."""

from dataclasses import dataclass, replace

from gda.core.decision import Rule
from gda.core.training_set import TrainingSet
from gda.data.column_options import ColumnOptions
from gda.data.dataset import Dataset, build_dataset
from gda.data.inference.identifiers import build_subject_offer
from gda.errors import Note
from gda.model_selection.duplicates import may_have_duplicates
from gda.study import memory_budget
from gda.study.cached_result import CachedResult, cached_step
from gda.study.config import DecisionConfig
from gda.study.source_files import TableSource
from gda.utils.array_types import Indices

_ROW_BYTES, _COLUMN_BYTES = 56, 2_000  # The measured overhead of building a data set, beyond one copy of its cells.
_SUBJECT_BYTES = 250  # Per row, since each row may have its own subject.


@dataclass(frozen=True)
class TrainingData(CachedResult):
    table_source: TableSource
    requested_options: ColumnOptions

    @property
    def column_options(self) -> ColumnOptions:
        """The effective options: `requested_options` with any label column removed from `features`."""
        options = self.requested_options
        if options.features and options.label:
            options = replace(
                options, features=tuple(name for name in options.features if name not in options.label) or None
            )
        return options

    @cached_step
    def dataset(self) -> Dataset:
        table = self.table_source.table
        row_bytes = 8 * len(table.columns) + _ROW_BYTES + (_SUBJECT_BYTES if self.column_options.subject else 0)
        byte_count = len(table) * row_bytes + _COLUMN_BYTES * len(table.columns)
        with memory_budget.reserve_memory(byte_count, "Taking the features from the table"):
            return build_dataset(table, self.column_options)

    @cached_step
    def training_set(self) -> TrainingSet:
        dataset = self.dataset
        copied_count = len(dataset.features) + len(dataset.codings) if dataset.codings else 0
        with memory_budget.reserve_memory(8 * len(dataset.y) * (copied_count + 2), "Encoding the features"):
            return TrainingSet.from_arrays(dataset.X, dataset.y)

    @property
    def encoded_column_count(self) -> int:
        """The number of terms before any is dropped: a categorical feature with m levels has m − 1."""
        return len(self.dataset.features) + sum(len(levels) - 2 for levels in self.dataset.codings.values())

    @cached_step
    def missing_proportion(self) -> float:
        """The proportion of the features' cells that are missing."""
        return 1 - float(self.dataset.X.count().sum()) / self.dataset.X.size if len(self.dataset.gaps) else 0.0

    @cached_step
    def may_have_groups(self) -> bool:
        """Whether cross-validation may hold out rows in groups: of one subject, or of duplicates."""
        training_set = self.training_set
        return self.subjects is not None or may_have_duplicates(training_set.matrix, training_set.class_indices)

    @cached_step
    def line_numbers(self) -> Indices:
        """The line number in the file of each training row."""
        return self.dataset.table.line_numbers[self.dataset.row_indices]

    @property
    def subjects(self) -> Indices | None:
        """The subject index of each training row, or None if there is no subject column."""
        subjects = self.dataset.subjects
        return None if subjects is None else subjects.codes

    @property
    def notes(self) -> tuple[Note, ...]:
        """The notes from reading the file and selecting its columns, except `validation_notes`."""
        validation_notes = self.validation_notes
        return tuple(note for note in self.dataset.notes if note not in validation_notes)

    @property
    def validation_notes(self) -> tuple[Note, ...]:
        """The note that suggests a subject column, which is shown beside the held-out error."""
        name = self.dataset.offered_subject
        return (build_subject_offer(name),) if name else ()

    def resolve_decision_config(self, config: DecisionConfig) -> DecisionConfig:
        """Return `config` if its label and classes match the data; otherwise the defaults, keeping "equal" priors."""
        label, classes = self.dataset.label, tuple(self.training_set.classes.tolist())
        if (config.label, config.classes) == (label, classes):
            return config
        return DecisionConfig("equal" if config.priors == "equal" else None, Rule(), label, classes)
