import shutil

import pytest

from tests.conftest import lacking
from tests.reporting.browser import chromium


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromedriver"):
        lacking("chromedriver is not on PATH")
    with chromium() as driver:
        yield driver
