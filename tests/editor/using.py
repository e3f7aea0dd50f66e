"""The editor as a user works it."""

from urllib.parse import urlsplit

from tests.editor.running import serving
from tests.formats.writing.browser import find, run, wait_for


def saves(browser):
    wait_for(browser, "$('#status').textContent == 'Saved'")


def settle(browser):
    saves(browser)
    wait_for(browser, "offset !== null && !video.seeking")


def tap(browser, selector, index=0):
    element = find(browser, selector)[index]
    script = "arguments[0].closest('.stage, header') || arguments[0].scrollIntoView(false)"
    browser.execute_script(script, element)
    element.click()


def with_control(browser, key):
    from selenium.webdriver import ActionChains, Keys

    ActionChains(browser, 0).key_down(Keys.CONTROL).send_keys(key).key_up(Keys.CONTROL).perform()


def text(browser, selector):
    return run(browser, f"return $({selector!r})?.textContent")


def sentences(browser):
    return run(browser, "return [...document.querySelectorAll('#found .sentence')].map((s) => s.textContent)")


def place(browser):
    """The video that is shown, and the selected sentence."""
    return text(browser, "h1"), text(browser, ".event.selected .sentence")


def new_tab(browser, address):
    browser.switch_to.new_window("tab")
    browser.get(address)
    return browser.current_window_handle


def admit(browser, address):
    """Open a restarted server's address in another tab, and come back."""
    tab = browser.current_window_handle
    new_tab(browser, address)
    browser.close()
    browser.switch_to.window(tab)


def restarted(folder, address, captions="draft.json"):
    return serving(folder, captions, port=urlsplit(address).port)
