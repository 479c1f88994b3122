"""Headless Chromium, with its own background traffic off."""

import json
import os
import shutil

from selenium import webdriver
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

_QUIET = ["background-networking", "component-update", "sync", "quic", "gpu", "dev-shm-usage"]
_DRAWING = ".chart[data-started]:not([data-drawn])"
_CUT_OFF = """
    document.querySelectorAll("details").forEach(each => each.open = true);
    const edge = document.documentElement.clientWidth + 1, faults = [];
    for (const each of document.querySelectorAll("h1, p, dd, li, td, th, select, svg, img")) {
        if (each.getBoundingClientRect().right > edge) faults.push(`${each.tagName} ${each.textContent.slice(0, 60)}`);
    }
    for (const svg of document.querySelectorAll(".chart svg")) {
        const width = svg.getBoundingClientRect().width;
        if (width && width < 0.7 * svg.getAttribute("width")) faults.push(`${svg.parentElement.id} is shrunk`);
    }
    return faults;
"""


def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or ""
    flags = ["--headless", "--no-first-run", "--window-size=1100,900", *(f"--disable-{name}" for name in _QUIET)]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    for flag in flags + ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))


def open_report(browser, file):
    """Waits for every chart. Returns the console's errors, and the addresses that the page asked for."""
    browser.get_log("performance")
    browser.get(f"file://{file}")
    errors = []

    def settled(_):
        errors.extend(entry["message"] for entry in browser.get_log("browser") if entry["level"] == "SEVERE")
        return errors or not browser.find_elements("css selector", _DRAWING)

    WebDriverWait(browser, 120, 0.05).until(settled)
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    asked = [each["params"]["request"]["url"] for each in events if each["method"] == "Network.requestWillBeSent"]
    return errors, [url for url in asked if not url.startswith(("data:", "chrome:", f"file://{file}"))]


def shown(browser, selector):
    """The text of each element that a reader can see."""
    visible = "[...document.querySelectorAll(arguments[0])].filter(each => each.checkVisibility())"
    return browser.execute_script(f"return {visible}.map(each => each.innerText ?? each.textContent)", selector)


def choose(browser, menu, text):
    Select(browser.find_element("id", menu)).select_by_visible_text(text)
    WebDriverWait(browser, 60, 0.05).until_not(lambda _: browser.find_elements("css selector", _DRAWING))


def cut_off(browser, file, width, medium="screen"):
    """What reaches past a page of this width with every table open, and each chart's text that is too small to read."""
    metrics = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    try:
        assert open_report(browser, file) == ([], [])
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": medium})
        return browser.execute_script(_CUT_OFF)
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": ""})
