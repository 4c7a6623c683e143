"""Extraction of class labels from sample names such as ctrl_1, P01_tumor or ko_rep2."""

import re
from collections import Counter
from collections.abc import Sequence

_SEPARATOR = re.compile(r"[-_. ]+")
_SEPARATORS = "-_. "


def find_classes(names: Sequence[str]) -> dict[int, str]:
    """Return the class of each name by index, without the names that share no class; or {} if there are no classes.

    At least half of `names` must fall into two or more classes. Repeated names are classes already, and give {}.
    """
    if len(set(names)) < len(names):
        return {}
    tokens = [_SEPARATOR.split(name) for name in names]
    by_affix = [_group_stems([parts[index] for parts in tokens]) for index in (0, -1)]
    candidates = [
        _group_stems([name.rstrip("0123456789") for name in names]),
        _group_stems([re.sub(r"\d", "", name) for name in names]),
        *sorted(by_affix, key=lambda classes: len(set(classes.values()))),
    ]
    classes = max(candidates, key=len)  # the first wins a tie
    return _strip_common_tokens(classes) if 2 * len(classes) >= len(names) > 0 else {}


def _group_stems(stems: Sequence[str]) -> dict[int, str]:
    """Return the `stems` that repeat and hold a letter, by index; or {} if fewer than two distinct ones do."""
    stems = [stem.strip(_SEPARATORS) for stem in stems]
    repeated = {stem for stem, count in Counter(stems).items() if count > 1 and any(map(str.isalpha, stem))}
    return {index: stem for index, stem in enumerate(stems) if stem in repeated} if len(repeated) > 1 else {}


def _strip_common_tokens(classes: dict[int, str]) -> dict[int, str]:
    """Remove the tokens that every class has, such as the "rep" of "ko_rep", if the classes remain distinct."""
    tokens = {name: _SEPARATOR.split(name) for name in set(classes.values())}
    common = set.intersection(*map(set, tokens.values()))
    short_names = {name: "_".join(part for part in parts if part not in common) for name, parts in tokens.items()}
    if not common or len(set(short_names.values()) - {""}) < len(tokens):
        return classes
    return {index: short_names[name] for index, name in classes.items()}
