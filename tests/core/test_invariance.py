import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import gda
from tests.support.datasets import KINDS, make_blobs

SEEDS = st.integers(0, 2**32 - 1)
TABLES = st.builds(make_blobs, st.lists(st.integers(25, 40), min_size=2, max_size=5), st.integers(1, 18), SEEDS)


def build_options_strategy(kinds=KINDS):
    return st.fixed_dictionaries(
        {
            "kind": st.sampled_from(kinds),
            "unbiased": st.booleans(),
            "pooling": st.sampled_from([0, 0.3]),
            "shrinkage": st.sampled_from([0, 0.2, "auto"]),
        }
    )


def compute_posterior(X, y, options):
    return gda.fit(X, y, **options).posterior(X)


@given(TABLES, build_options_strategy(KINDS[:-1]), SEEDS)
def test_posterior_is_invariant_to_units(table, options, seed):
    (X, y), rng = table, np.random.default_rng(seed)
    units = 10 ** rng.uniform(-9, 9, X.shape[1]) * rng.choice([-1, 1], X.shape[1])
    assert_allclose(compute_posterior(X * units, y, options), compute_posterior(X, y, options), atol=1e-9)


@given(TABLES, build_options_strategy(), st.floats(0, 9.3))
def test_posterior_is_invariant_to_offset(table, options, digits):
    (X, y), offset = table, 10**digits
    shifted = X + offset  # the class means are rounded at this size, which is all that may differ
    assert_allclose(
        compute_posterior(shifted, y, options),
        compute_posterior(shifted - offset, y, options),
        atol=1e-10 + 1e-14 * offset,
    )


@given(TABLES, build_options_strategy(), SEEDS)
def test_posterior_is_invariant_to_row_order(table, options, seed):
    X, y = table
    order = np.random.default_rng(seed).permutation(len(y))
    assert_allclose(compute_posterior(X[order], y[order], options), compute_posterior(X, y, options)[order], atol=1e-10)


@given(TABLES, build_options_strategy(), st.lists(st.text(), min_size=5, max_size=5, unique=True))
def test_posterior_is_invariant_to_class_names(table, options, names):
    X, y = table
    model = gda.fit(X, [names[k] for k in y], **options)
    assert model.classes.tolist() == sorted(names[: y.max() + 1])
    columns = [names.index(name) for name in model.classes]
    assert_allclose(model.posterior(X), compute_posterior(X, y, options)[:, columns], atol=1e-10)
