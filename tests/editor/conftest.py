from tests.formats.writing.browser import browser  # noqa: F401
