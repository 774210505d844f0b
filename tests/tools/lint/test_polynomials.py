"""Symbolic sizes agree with real arithmetic, whatever values the unknowns take."""

import math
import operator

from hypothesis import given
from hypothesis import strategies as st

from cuferry.tools.lint.flow.polynomials import Factor, Number, SizeOf

UNKNOWNS = [Factor() for _ in range(3)]
OPERATORS = st.sampled_from([operator.add, operator.sub, operator.mul])
numbers = st.recursive(
    st.sampled_from([*UNKNOWNS, SizeOf(4, True), SizeOf(8, True), 1, 2, 4]).map(Number.of),
    lambda inner: st.builds(lambda apply, a, b: apply(a, b), OPERATORS, inner, inner),
    max_leaves=4,
)
values = st.fixed_dictionaries({unknown: st.integers(1, 50) for unknown in UNKNOWNS})


def evaluate(number, values):
    return sum(c * math.prod(values[factor] for factor in product) for product, c in number.plain.items())


@given(numbers, numbers, OPERATORS, values)
def test_operators_compute_the_true_value(a, b, apply, values):
    assert evaluate(apply(a, b), values) == apply(evaluate(a, values), evaluate(b, values))


@given(numbers, numbers, values)
def test_comparisons_and_quotients_are_never_wrong(a, b, values):
    assert not a.exceeds(b) or evaluate(a, values) > evaluate(b, values)
    assert a != b or (hash(a), evaluate(a, values)) == (hash(b), evaluate(b, values))
    if (quotient := a.divided(b)) is not None:
        assert evaluate(quotient, values) * evaluate(b, values) == evaluate(a, values)


def test_an_unrelated_unknown_does_not_make_a_size_larger():
    n, m = (Number.of(unknown) for unknown in UNKNOWNS[:2])
    assert (n * 2).exceeds(n) and (n + Number.of(1)).exceeds(n)
    assert not (n + m).exceeds(n) and not n.exceeds(Number.of(1))
