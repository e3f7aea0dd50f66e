from tests.writers.browser import browser  # noqa: F401
