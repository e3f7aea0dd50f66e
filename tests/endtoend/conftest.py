from tests.training.graphs import quick_graphs  # noqa: F401
