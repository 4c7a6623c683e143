"""The keys of a saved study, as versioned structs, and their mapping to and from the live classes.

The structs' field names, types and defaults are the file format, which docs/study-file.md describes. Renaming a live
field changes only the `_encode_*` and `_decode_*` functions. Changing a struct needs a new version and a migration.
"""

from collections.abc import Callable
from typing import Annotated, Final, Literal

import msgspec
from msgspec import Meta

from gda.core.decision import Rule
from gda.core.fit_options import FitOptions
from gda.data.column_options import ColumnOptions
from gda.data.examples import EXAMPLES
from gda.data.parse_options import ParseOptions
from gda.study.config import DecisionConfig, StudyConfig
from gda.study.source_files import SourceFile
from gda.study.study import StudyFiles, StudyInputs

FORMAT: Final = "gda-study"
VERSION: Final = 3
NOTICE = "This study file contains the data: every row of the files that it lists. Share it as you would share them."

type Role = Literal["table", "test", "saved", "cases", "saved_test"]
type Names = tuple[str, ...]
type AxisIndex = Annotated[int, Meta(ge=0)]


class _Struct(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class FileV1(_Struct, frozen=True):
    name: str
    sha256: str
    example: str | None = None


class LayoutV1(_Struct, frozen=True):
    encoding: str = "utf-8-sig"
    sheet: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip: int | None = None
    units_row: bool | None = None
    turned: bool | None = None
    percent_points: bool = False


class SelectionV1(_Struct, frozen=True):
    label: Names | None = None
    features: Names | None = None
    without_features: Names = ()
    without_classes: Names = ()
    na_is_class: bool = False
    merge_case: bool = False
    with_features: Names = ()
    categories: Names = ()
    numbers_only: bool = False
    gaps: Literal["keep", "drop"] = "keep"
    missing: tuple[tuple[str | None, tuple[float | str, ...]], ...] = ()


class RecipeV1(_Struct, frozen=True):
    kind: str = "lda"
    unbiased: bool = False
    pooling: float = 0.0
    shrinkage: float | Literal["auto"] = 0.0
    transform: str | tuple[tuple[str, str], ...] | None = None
    select: int | Literal["stepwise", "pair", "triple"] | None = None
    components: int = 1
    robust: bool = False
    refine: bool = True


class RuleV1(_Struct, frozen=True):
    costs: tuple[tuple[float, ...], ...] | None = None
    positive: int | None = None
    certainty: float = 0.0


class AimV1(_Struct, frozen=True):
    priors: tuple[float, ...] | Literal["equal"] | None = None
    rule: RuleV1 = RuleV1()
    label: Names = ()
    classes: Names = ()


class _SpecBase(_Struct, frozen=True):
    """The keys of `spec` that are the same in every version."""

    layout: LayoutV1 = LayoutV1()
    selection: SelectionV1 = SelectionV1()
    recipe: RecipeV1 = RecipeV1()
    aim: AimV1 = AimV1()
    searched_for: AimV1 | None = None
    cut_off_from: str | None = None
    folds: int | None = None
    test_layout: LayoutV1 = LayoutV1()
    view: Names = ()
    axes: tuple[AxisIndex, AxisIndex] = (0, 1)
    highlight: Names = ()
    saved_aim: AimV1 | None = None
    case_source: Literal["typed", "file", "unlabelled", "fitted"] = "typed"
    cases_layout: LayoutV1 = LayoutV1()
    typed: tuple[tuple[str, float | str | None], ...] = ()
    aliases: tuple[tuple[str, str], ...] = ()
    equation_classes: Names = ()


class SpecV1(_SpecBase, frozen=True):
    subject: str | None = None


class SpecV2(_SpecBase, frozen=True):
    subject: str | Literal[False] | None = None  # None: detect the subject column. False: there is none.


class RecipeV3(RecipeV1, frozen=True):
    select: int | Literal["auto", "stepwise", "pair", "triple"] | None = None  # type: ignore[assignment]
    calibrate: bool = False
    max_features: int | None = None


class RuleV3(RuleV1, frozen=True):
    sensitivity: float | None = None
    log_likelihood_ratio: float | None = None


class AimV3(AimV1, frozen=True):
    rule: RuleV3 = RuleV3()


class SpecV3(SpecV2, frozen=True):
    recipe: RecipeV3 = RecipeV3()
    aim: AimV3 = AimV3()
    searched_for: AimV3 | None = None
    search_max_features: Annotated[int, Meta(ge=1)] | None = None
    count_aim: AimV3 | None = None
    saved_aim: AimV3 | None = None
    min_typicality: Annotated[float, Meta(ge=0, lt=1)] | None = None
    title: str = ""
    saved_test_layout: LayoutV1 = LayoutV1()


_SPEC_TYPES = {1: SpecV1, 2: SpecV2, 3: SpecV3}


class Index[SpecT](_Struct, frozen=True):
    """A study without the contents of its files."""

    format: Literal["gda-study"]
    version: int
    notice: str
    files: dict[Role, FileV1]
    spec: SpecT


class _Header(msgspec.Struct):
    version: int


def parse_version(text: bytes | msgspec.Raw) -> int:
    """Return the `version` of a JSON index, whatever its other keys are."""
    return msgspec.json.decode(text, type=_Header).version


def parse_index(text: bytes | msgspec.Raw) -> Index[SpecV3]:
    """Parse a JSON index and migrate it to `VERSION`. Raises `MsgspecError` or `ValueError` if it is invalid."""
    if (version := parse_version(text)) not in _SPEC_TYPES:
        raise ValueError(f"its version, {version}, is unknown")
    index = msgspec.json.decode(text, type=Index[_SPEC_TYPES[version]])  # type: ignore[valid-type]
    # Each version only adds keys and values to the one before.
    return Index(FORMAT, VERSION, index.notice, index.files, msgspec.convert(msgspec.to_builtins(index.spec), SpecV3))


def get_files_by_role(files: StudyFiles) -> dict[Role, SourceFile]:
    roles: dict[Role, SourceFile | None] = {
        "table": files.table,
        "test": files.test,
        "saved": files.saved,
        "cases": files.cases,
        "saved_test": files.saved_test,
    }
    return {role: file for role, file in roles.items() if file}


def encode_inputs(inputs: StudyInputs) -> Index[SpecV3]:
    files = {
        role: FileV1(name=file.name, sha256=file.digest, example=file.example)
        for role, file in get_files_by_role(inputs.files).items()
    }
    return Index(FORMAT, VERSION, NOTICE, files, _encode_config(inputs.config))


def decode_inputs(index: Index[SpecV3], read_contents: Callable[[Role, FileV1], bytes | None]) -> StudyInputs:
    """`read_contents` returns the bytes of a role's file, or None if they were not stored."""
    files = {role: _decode_file(role, entry, read_contents) for role, entry in index.files.items()}
    if "table" not in files:
        raise ValueError("it lists no table")
    return StudyInputs(
        StudyFiles(files["table"], files.get("test"), files.get("saved"), files.get("cases"), files.get("saved_test")),
        _decode_config(index.spec),
    )


def _decode_file(role: Role, entry: FileV1, read_contents: Callable[[Role, FileV1], bytes | None]) -> SourceFile:
    if entry.example in EXAMPLES and SourceFile.from_example(entry.example).digest == entry.sha256:
        return SourceFile.from_example(entry.example)
    if (contents := read_contents(role, entry)) is None:
        return SourceFile(entry.name, b"", is_absent=True, original_digest=entry.sha256)
    if (file := SourceFile(entry.name, contents)).digest != entry.sha256:
        raise ValueError(f"its {role} file has been altered")
    return file


def _encode_config(config: StudyConfig) -> SpecV3:
    return SpecV3(
        layout=_encode_parse_options(config.parse_options),
        selection=_encode_column_options(config.column_options),
        recipe=_encode_fit_options(config.fit_options),
        aim=_encode_decision_config(config.decision_config),
        searched_for=_encode_decision_config(config.search_decision_config) if config.search_decision_config else None,
        search_max_features=config.search_max_features,
        count_aim=_encode_decision_config(config.count_decision_config) if config.count_decision_config else None,
        subject=config.column_options.subject,
        cut_off_from=config.threshold_source,
        folds=config.folds,
        test_layout=_encode_parse_options(config.test_parse_options),
        view=config.view,
        axes=config.axes,
        highlight=config.highlight,
        saved_aim=_encode_decision_config(config.saved_decision_config) if config.saved_decision_config else None,
        case_source=config.case_source,
        cases_layout=_encode_parse_options(config.case_parse_options),
        typed=config.manual_values,
        aliases=config.aliases,
        equation_classes=config.equation_classes,
        min_typicality=config.min_typicality,
        title=config.title,
        saved_test_layout=_encode_parse_options(config.saved_test_parse_options),
    )


def _decode_config(stored: SpecV3) -> StudyConfig:
    return StudyConfig(
        parse_options=_decode_parse_options(stored.layout),
        column_options=_decode_column_options(stored.selection, stored.subject),
        fit_options=_decode_fit_options(stored.recipe),
        decision_config=_decode_decision_config(stored.aim),
        search_decision_config=_decode_decision_config(stored.searched_for) if stored.searched_for else None,
        search_max_features=stored.search_max_features,
        count_decision_config=_decode_decision_config(stored.count_aim) if stored.count_aim else None,
        threshold_source=stored.cut_off_from,
        folds=stored.folds,
        test_parse_options=_decode_parse_options(stored.test_layout),
        view=stored.view,
        axes=stored.axes,
        highlight=stored.highlight,
        saved_decision_config=_decode_decision_config(stored.saved_aim) if stored.saved_aim else None,
        case_source=stored.case_source,
        case_parse_options=_decode_parse_options(stored.cases_layout),
        manual_values=stored.typed,
        aliases=stored.aliases,
        equation_classes=stored.equation_classes,
        min_typicality=stored.min_typicality,
        title=stored.title,
        saved_test_parse_options=_decode_parse_options(stored.saved_test_layout),
    )


def _encode_parse_options(options: ParseOptions) -> LayoutV1:
    return LayoutV1(
        encoding=options.encoding,
        sheet=options.sheet,
        separator=options.separator,
        decimal=options.decimal,
        header=options.header,
        skip=options.skip,
        units_row=options.units_row,
        turned=options.turned,
        percent_points=options.percent_points,
    )


def _decode_parse_options(stored: LayoutV1) -> ParseOptions:
    return ParseOptions(
        encoding=stored.encoding,
        sheet=stored.sheet,
        separator=stored.separator,
        decimal=stored.decimal,
        header=stored.header,
        skip=stored.skip,
        units_row=stored.units_row,
        turned=stored.turned,
        percent_points=stored.percent_points,
    )


def _encode_column_options(options: ColumnOptions) -> SelectionV1:
    return SelectionV1(
        label=options.label,
        features=options.features,
        without_features=options.without_features,
        without_classes=options.without_classes,
        na_is_class=options.na_is_class,
        merge_case=options.merge_case,
        with_features=options.with_features,
        categories=options.categories,
        numbers_only=options.numbers_only,
        gaps=options.gaps,
        missing=options.missing,
    )


def _decode_column_options(stored: SelectionV1, subject: str | Literal[False] | None) -> ColumnOptions:
    return ColumnOptions(
        label=stored.label,
        features=stored.features,
        without_features=stored.without_features,
        without_classes=stored.without_classes,
        na_is_class=stored.na_is_class,
        merge_case=stored.merge_case,
        with_features=stored.with_features,
        categories=stored.categories,
        numbers_only=stored.numbers_only,
        gaps=stored.gaps,
        missing=stored.missing,
        subject=subject,
    )


def _encode_fit_options(options: FitOptions) -> RecipeV3:
    return RecipeV3(
        kind=options.kind,
        unbiased=options.unbiased,
        pooling=options.pooling,
        shrinkage=options.shrinkage,
        transform=options.transform,
        select=options.select,
        components=options.components,
        robust=options.robust,
        refine=options.refine,
        calibrate=options.calibrate,
        max_features=options.max_features,
    )


def _decode_fit_options(stored: RecipeV3) -> FitOptions:
    return FitOptions(
        kind=stored.kind,
        unbiased=stored.unbiased,
        pooling=stored.pooling,
        shrinkage=stored.shrinkage,
        transform=stored.transform,
        select=stored.select,
        components=stored.components,
        robust=stored.robust,
        refine=stored.refine,
        calibrate=stored.calibrate,
        max_features=stored.max_features,
    )


def _encode_decision_config(config: DecisionConfig) -> AimV3:
    return AimV3(
        priors=config.priors,
        rule=_encode_rule(config.rule),
        label=config.label,
        classes=config.classes,
    )


def _decode_decision_config(stored: AimV3) -> DecisionConfig:
    return DecisionConfig(
        priors=stored.priors,
        rule=_decode_rule(stored.rule),
        label=stored.label,
        classes=stored.classes,
    )


def _encode_rule(rule: Rule) -> RuleV3:
    return RuleV3(
        costs=rule.costs,
        positive=rule.positive,
        certainty=rule.certainty,
        sensitivity=rule.sensitivity,
        log_likelihood_ratio=rule.log_likelihood_ratio,
    )


def _decode_rule(stored: RuleV3) -> Rule:
    return Rule(
        costs=stored.costs,
        positive=stored.positive,
        certainty=stored.certainty,
        sensitivity=stored.sensitivity,
        log_likelihood_ratio=stored.log_likelihood_ratio,
    )
