"""Headless Chromium, with its own background traffic off."""

import json
import os
import shutil

from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

_QUIET = ["background-networking", "component-update", "sync", "quic", "gpu", "dev-shm-usage"]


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
        return errors or not browser.find_elements("css selector", ".chart:not([data-drawn])")

    WebDriverWait(browser, 120, 0.05).until(settled)
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    asked = [each["params"]["request"]["url"] for each in events if each["method"] == "Network.requestWillBeSent"]
    return errors, [url for url in asked if not url.startswith(("data:", "chrome:", f"file://{file}"))]
