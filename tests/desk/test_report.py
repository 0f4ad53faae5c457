"""The desk's page."""

import shutil

import pytest

from tradefloor import desk
from tradefloor.desk.baselines import Procedure
from tradefloor.report.desk import write_desk_report

MARKUP = "</script><img src=x onerror=alert(1)>"


@pytest.fixture
def page_path(tmp_path):
    def scribble(tools):
        tools["book_execution"](order_id="O1", exec_id=MARKUP, quantity=1, price=1.0)
        tools["close_case"](resolution="reconciled", evidence=["O1"], note=MARKUP)
        return MARKUP

    write_desk_report(desk.run(Procedure("scribble", scribble), name=MARKUP), tmp_path / "a.html")
    return tmp_path / "a.html"


def test_an_agents_text_stays_text(page_path):
    page = page_path.read_text()
    assert page.count('<details class="case"') == 13
    assert "onerror=alert(1)" in page
    assert "<img" not in page


@pytest.mark.browser
@pytest.mark.parametrize("width", [390, 1366])
def test_a_case_opens_to_its_verdict_calls_and_evidence(page_path, width):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": width, "height": 800})
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(page_path.as_uri())
        page.click("#conflicting_reports > summary")
        page.wait_for_selector("#conflicting_reports .calls")
        text = page.inner_text("#conflicting_reports")
        for expected in (
            "invented execution",
            "book_execution",
            "conflicts",
            "by the agent",
            MARKUP,
        ):
            assert expected in text
        assert page.evaluate("document.documentElement.scrollWidth") == width
        page.select_option("#verdicts", "passed")
        assert page.locator(".case:visible").count() == 0
        assert not errors
