import pytest

from tests.editor.running import project
from tests.formats.writing.browser import chromium, firefox, resize


@pytest.fixture(scope="package", params=[chromium, pytest.param(firefox, marks=pytest.mark.slow)])
def started_browser(request):
    with request.param() as started:
        yield started


@pytest.fixture
def browser(started_browser):
    """With one tab, of a desktop's size."""
    resize(started_browser, "desktop")
    yield started_browser
    kept, *others = started_browser.window_handles
    for tab in others:
        started_browser.switch_to.window(tab)
        started_browser.close()
    started_browser.switch_to.window(kept)
    started_browser.get("about:blank")


@pytest.fixture
def draft(tmp_path):
    project(tmp_path)
    return tmp_path / "draft.json"
