import pytest


def sweep(cases, *quick):
    """Parameters of which the `quick` ones run in every suite, and the others among the slow tests."""
    cases = list(cases)
    assert all(case in cases for case in quick)
    return [
        pytest.param(
            *(case if isinstance(case, tuple) else [case]), marks=[] if case in quick else [pytest.mark.slow]
        )
        for case in cases
    ]
