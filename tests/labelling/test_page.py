"""The page of `rayem label`, served by the real command, over HTTP and in a browser."""

import io
import re
import resource

import polars as pl
import psutil
import pytest
import requests
from PIL import Image
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

from tests.cases.people import pairwise_f1
from tests.cluster.servers import until
from tests.labelling.serving import served
from tests.labelling.sessions import PEOPLE, UNLABELLED, Simulated, answers_in, pairs_of
from tests.reporting.browser import shown

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'
LABEL = ("label", "records.parquet", "--out", "out")


@pytest.fixture(scope="module")
def asking(tmp_path_factory):
    """A page whose records have pictures, and a column of markup."""
    folder, picture = tmp_path_factory.mktemp("page"), io.BytesIO()
    Image.new("RGB", (40, 30), "teal").save(picture, "PNG")
    note = pl.lit(MARKUP + "w" * 200) + pl.col("country")
    UNLABELLED.with_columns(note=note, image=pl.lit(picture.getvalue())).write_parquet(folder / "records.parquet")
    with served(folder, *LABEL) as page:
        yield page, folder / "out"


def press(browser, *keys):
    ActionChains(browser).send_keys(*keys).perform()


def wait(browser, condition):
    return WebDriverWait(browser, 300, 0.05).until(lambda _: condition())


def asked(browser, after=""):
    """Wait for a question other than `after`, and return its id."""
    script = "return document.getElementById('pair').dataset.question"
    return wait(browser, lambda: (name := browser.execute_script(script)) != after and name)


def ids_shown(browser):
    row = "[...document.querySelectorAll('#pair tr')].find(row => row.cells[0].textContent == 'record_id')"
    return browser.execute_script(f"return [...{row}.cells].slice(1).map(cell => cell.textContent)")


def test_only_loopback_with_the_token_and_its_own_origin_is_served(asking):
    page, _ = asking
    root = page.address.rsplit("/", 2)[0]
    listening = [each.laddr.ip for each in psutil.Process(page.process.pid).net_connections() if not each.raddr]
    assert listening == ["127.0.0.1"]
    assert requests.get(page.address).status_code == 200
    for path in ("/", "/state", "/wrong/state", "/wrong/picture/0"):
        assert requests.get(root + path).status_code == 403
    assert requests.get(page.address, headers={"Host": "example.com"}).status_code == 400
    assert requests.post(f"{page.address}finish", headers={"Origin": "http://example.com"}).status_code == 403
    pictures = [requests.get(f"{page.address}picture/{row}").status_code for row in (0, -1, 500, "labels.csv")]
    assert pictures == [200, 404, 404, 422]


def test_a_second_tab_doubles_nothing(asking):
    page, out = asking
    before = page.state()
    assert set(before["question"]) == {"id", "fields", "pictures", "again"}
    assert "problem" not in page.post("answer", question=before["question"]["id"], label="no")
    assert "Another tab" in page.post("answer", question=before["question"]["id"], label="yes")["problem"]
    assert answers_in(out)["label"].to_list()[before["answered"] :] == ["no"]


def test_an_answer_that_finds_no_room_on_disk_is_asked_again(asking):
    page, out = asking
    page.post("answer", question=page.state()["question"]["id"], label="no")
    question, stored = page.state()["question"]["id"], (out / "labels.csv").read_bytes()
    limits = resource.prlimit(page.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(page.process.pid, resource.RLIMIT_FSIZE, (len(stored), limits[1]))
    refused = page.post("answer", question=question, label="no")
    resource.prlimit(page.process.pid, resource.RLIMIT_FSIZE, limits)
    assert "not stored" in refused["problem"]
    assert (out / "labels.csv").read_bytes() == stored
    assert page.post("answer", question=question, label="no")["answered"] == refused["answered"] + 1


def test_answers_that_are_edited_while_the_page_is_open_are_not_overwritten(asking):
    page, out = asking
    file = out / "labels.csv"
    page.post("answer", question=page.state()["question"]["id"], label="no")
    edited = file.read_bytes().replace(b",no,", b",unsure,")
    page.post("answer", question=page.state()["question"]["id"], label="no")
    state, latest = page.state(), file.read_bytes()

    file.write_bytes(edited)
    for refused in (
        page.post("answer", question=state["question"]["id"], label="no"),
        page.post("undo", question=state["last"]),
    ):
        assert "was changed while this command ran" in refused["problem"]
        assert refused["answered"] == state["answered"]
    assert file.read_bytes() == edited
    assert [copy.read_bytes() for copy in out.glob("labels-*.csv")] == [latest]

    file.write_bytes(latest)
    assert page.post("answer", question=state["question"]["id"], label="no")["answered"] == state["answered"] + 1


def test_keys_answer_undo_and_change_and_a_reload_loses_nothing(asking, browser):
    page, out = asking
    browser.get(page.address)
    first, count = asked(browser), page.state()["answered"]
    press(browser, "u")
    second = asked(browser, first)
    browser.refresh()
    assert asked(browser) == second
    press(browser, "z")
    assert asked(browser, second) == first
    press(browser, "y")
    asked(browser, first)
    assert answers_in(out)["label"].to_list()[count:] == ["yes"]
    press(browser, "e")
    wait(browser, lambda: shown(browser, "#earlier button"))
    browser.find_elements("css selector", "#earlier button")[1].send_keys(Keys.ENTER)
    until(lambda: answers_in(out)["label"].to_list()[count:] == ["no"], "the changed answer")


@pytest.mark.parametrize(("scheme", "ink"), [("light", "rgb(0, 0, 0)"), ("dark", "rgb(255, 255, 255)")])
def test_records_stay_text_and_fit_a_phone(asking, browser, scheme, ink):
    metrics = {"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": True}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    features = [{"name": "prefers-color-scheme", "value": scheme}]
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
    browser.get(asking[0].address)
    asked(browser)
    widths = "return [...document.images].map(each => each.naturalWidth)"
    wait(browser, lambda: browser.execute_script(widths) == [480, 480])
    assert sum(text.startswith(MARKUP) for text in shown(browser, "#pair td")) == 2
    assert browser.title == "rayem label"
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 360
    assert browser.execute_script("return getComputedStyle(document.body).color") == ink
    assert [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"] == []
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


@pytest.mark.slow
def test_a_session_outlives_a_kill_and_ends_with_the_report(tmp_path, browser):
    UNLABELLED.write_parquet(tmp_path / "records.parquet")
    entities, flags = Simulated().entities, ("--teach", 50, "--check", 25, "--entities", 1, "--neighbours", 3)

    def answer(count, last=""):
        for _ in range(count):
            last = asked(browser, last)
            left, right = ids_shown(browser)
            press(browser, "y" if entities[left] == entities[right] else "n")
        return asked(browser, last)

    with served(tmp_path, *LABEL, *flags) as page:
        browser.get(page.address)
        answer(7)
    press(browser, "y")
    assert "Every earlier answer is kept" in wait(browser, lambda: shown(browser, "#problem"))[0]
    with served(tmp_path, *LABEL, *flags) as page:
        browser.get(page.address)
        answer(68)
        wait(browser, lambda: re.match(r"After \d+ checks, F1 is .* more would halve", shown(browser, "#estimate")[0]))
        while shown(browser, "#pair table"):
            answer(1)
        assert shown(browser, "h1") == ["Is this entity complete?"]
        far = PEOPLE.drop_nulls().row(-1, named=True)
        press(browser, "/", f"{far['name']} {far['street']}".upper(), Keys.ENTER)
        wait(browser, lambda: far["record_id"] in shown(browser, "#found td"))
        press(browser, Keys.ESCAPE, "y")
        wait(browser, lambda: shown(browser, "h1") == ["All questions are answered."])
        browser.find_element("id", "finish").send_keys(Keys.ENTER)
        assert wait(browser, lambda: shown(browser, "#next"))[0].startswith("rayem resolve ")
        assert page.process.wait(60) == 0
    browser.switch_to.frame("report")
    wait(browser, lambda: "F1" in browser.find_element("tag name", "body").text)
    answers = answers_in(tmp_path / "out").filter(pl.col("purpose") != "entity")
    assert len(pairs_of(answers)) == answers.height == 75
    assert pairwise_f1(PEOPLE, pl.read_parquet(tmp_path / "out" / "clusters.parquet")) > 0.8
