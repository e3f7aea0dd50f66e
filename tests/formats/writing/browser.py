"""Chromium for the tests of the page and of the editor."""

import os
import shutil

import numpy as np
import pytest

from tests.media.films import number_of

SIZES = {"desktop": (1200, 800), "phone": (390, 760)}


@pytest.fixture(scope="package")
def browser():
    chromium = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not chromium or not shutil.which("chromedriver"):
        pytest.skip("needs chromium and chromedriver on PATH")
    webdriver = pytest.importorskip("selenium.webdriver")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-sync"
    flags += " disable-component-update disable-dev-shm-usage window-size=1200,900"
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags += " no-sandbox"
    for flag in flags.split():
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


def resize(browser, size):
    width, height = SIZES[size]
    metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": size == "phone"}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)


def press(browser, *keys):
    from selenium.webdriver import ActionChains, Keys

    ActionChains(browser, 0).send_keys(*(getattr(Keys, key, key) for key in keys)).perform()


def in_sight(browser, element):
    """Whether nothing hides the element's top and bottom edge."""
    script = """const box = arguments[0].getBoundingClientRect(), x = box.left + box.width / 2;
        const shown = (y) => arguments[0].contains(document.elementFromPoint(x, y));
        return shown(box.top + 2) && shown(box.bottom - 2)"""
    return browser.execute_script(script, element)


def find(browser, selector):
    return browser.find_elements("css selector", selector)


def wait_for(browser, condition):
    from selenium.webdriver.support.wait import WebDriverWait

    WebDriverWait(browser, 30, 0.1).until(lambda _: browser.execute_script(f"return {condition}"))


def frame_shown(browser):
    """The number in the picture of a test film."""
    script = """const canvas = document.createElement("canvas").getContext("2d");
        canvas.drawImage(video, 0, 0, 96, 32);
        return [...canvas.getImageData(0, 16, 96, 1).data]"""
    return number_of(np.reshape(browser.execute_script(script), (1, 96, 4)))
