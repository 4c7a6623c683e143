import copy
import pickle

import pytest

from gda.errors import GDAError, Remedy

REMEDY = Remedy("Use LDA", {"kind": "lda"})


class RowError(GDAError):
    def __init__(self, *, row_number):
        super().__init__(f"Row {row_number} is invalid.", REMEDY, code="invalid_label")


@pytest.mark.parametrize("duplicate", [lambda error: pickle.loads(pickle.dumps(error)), copy.deepcopy])
@pytest.mark.parametrize("error", [GDAError("Singular.", REMEDY, code="singular_covariance"), RowError(row_number=3)])
def test_error_keeps_its_type_message_code_and_remedies_when_copied(error, duplicate):
    result = duplicate(error)
    assert (type(result), str(result), result.code, result.remedies) == (type(error), str(error), error.code, (REMEDY,))
