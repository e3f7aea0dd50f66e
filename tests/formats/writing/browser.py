"""Browsers for the tests of the page and of the editor."""

import contextlib
import json
import os
import shutil

import numpy as np
import pytest

from tests.media.films import number_of

SIZES = {"desktop": (1200, 800), "phone": (390, 760)}
NO_TRAFFIC = {
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "browser.region.update.enabled": False,
    "browser.safebrowsing.provider.mozilla.updateURL": "",
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "toolkit.telemetry.enabled": False,
}


def _programs(driver, *browsers):
    """Both are named to Selenium, so that it never goes to download one."""
    program = next(filter(None, map(shutil.which, browsers)), None)
    if not program or not shutil.which(driver):
        pytest.skip(f"needs {browsers[0]} and {driver} on PATH")
    return pytest.importorskip("selenium.webdriver"), program, shutil.which(driver)


@contextlib.contextmanager
def chromium():
    webdriver, program, driver = _programs("chromedriver", "chromium", "chromium-browser", "google-chrome")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-sync"
    flags += " disable-component-update disable-dev-shm-usage no-proxy-server window-size=1200,900"
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags += " no-sandbox"
    for flag in [*flags.split(), "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"]:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as started:
        yield started


@contextlib.contextmanager
def firefox():
    webdriver, program, driver = _programs("geckodriver", "firefox", "firefox-esr")
    options = webdriver.FirefoxOptions()
    options.binary_location = program
    options.add_argument("-headless")
    options.enable_bidi = True  # For a page narrower than any window
    options.set_capability("unhandledPromptBehavior", {"beforeUnload": "accept"})
    for name, value in NO_TRAFFIC.items():
        options.set_preference(name, value)
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as started:
        yield started


@pytest.fixture(scope="package")
def browser():
    with chromium() as started:
        yield started


def resize(browser, size):
    """To one of SIZES, or to a width and a height."""
    width, height = SIZES.get(size, size)
    if browser.name == "firefox":
        viewport = {"width": width, "height": height}
        browser.browsing_context.set_viewport(context=browser.current_window_handle, viewport=viewport)
        return
    metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 900}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)


def press(browser, *keys):
    from selenium.webdriver import ActionChains, Keys

    ActionChains(browser, 0).send_keys(*(getattr(Keys, key, key) for key in keys)).perform()


def run(browser, script):
    """Among the page's own names, which Firefox's plain scripts do not see."""
    if browser.name != "firefox":
        return browser.execute_script(script)
    expression = f"JSON.stringify((() => {{ {script} }})() ?? null)"
    target = {"context": browser.current_window_handle}
    answer = browser.script.evaluate(expression=expression, target=target, await_promise=False)
    assert answer["type"] == "success", answer
    return json.loads(answer["result"]["value"])


def in_sight(browser, element):
    """Whether nothing hides the element's top and bottom edge."""
    script = """const box = arguments[0].getBoundingClientRect(), x = box.left + box.width / 2;
        const shown = (y) => arguments[0].contains(document.elementFromPoint(x, y));
        return shown(box.top + 2) && shown(box.bottom - 2)"""
    return browser.execute_script(script, element)


def find(browser, selector):
    return browser.find_elements("css selector", selector)


def wait_for(browser, condition):
    """The condition is a function, or an expression of the page's script."""
    from selenium.webdriver.support.wait import WebDriverWait

    holds = condition if callable(condition) else lambda: run(browser, f"return {condition}")
    WebDriverWait(browser, 30, 0.1).until(lambda _: holds(), str(condition))


def frame_shown(browser):
    """The number in the picture of a test film."""
    script = """const canvas = document.createElement("canvas").getContext("2d");
        canvas.drawImage(video, 0, 0, 96, 32);
        return [...canvas.getImageData(0, 16, 96, 1).data]"""
    return number_of(np.reshape(run(browser, script), (1, 96, 4)))
