"""The pages in headless Chromium. Every test fails on a console error or a network request."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import tradefloor as tf
from tests.backtest.samples import daily, write
from tests.report import runs
from tests.report.runs import FIRST, PROMPT, record, scripted
from tradefloor.report import save_page, write_report
from tradefloor.testing.provider import Provider

pytestmark = pytest.mark.browser
CALLERS = ["openai_agents", "pydantic_ai", "langgraph", "openai", "anthropic"]


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    page, trouble = browser.new_page(viewport={"width": 1440, "height": 900}, offline=True), []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error.stack))
    page.on("request", lambda sent: sent.url.startswith("file:") or trouble.append(sent.url))
    yield page
    page.close()
    assert not trouble


@pytest.fixture(scope="module")
def frameworks(tmp_path_factory):
    with Provider(runs.researching_model) as provider:
        agents = runs.framework_agents(provider) | runs.client_agents(provider)
        folder = record(tmp_path_factory.mktemp("frameworks"), agents, seeds=[1], days=2)
    return write_report(folder).as_uri()


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    agents = {
        "buyer": scripted(runs.buyer),
        "hostile": scripted(runs.hostile),
        "down": runs.fails_on_day(1),
        "never up": runs.fails_on_day(0),
    } | tf.baselines.reference_agents()
    scenario = tf.Scenario.load("rate_shock").starting_at(2)
    scenario = scenario.model_copy(update={"name": runs.HOSTILE})
    folder = record(tmp_path_factory.mktemp("mixed"), agents, seeds=range(1, 6), scenario=scenario)
    return write_report(folder).as_uri()


def visit(page, address, place=""):
    """Go to a place in a run's report, and wait until it is drawn."""
    page.goto(f"{address}#{place}")
    expect(page.locator("body")).to_have_attribute("data-shown", place and f"#{place}")


def column(page, agent):
    return page.locator(f'.decision[data-agent="{agent}"]')


@pytest.mark.parametrize("agent", CALLERS)
def test_clicks_lead_from_the_leaderboard_to_a_tool_call(page, frameworks, agent):
    visit(page, frameworks)
    page.locator(".leaderboard").get_by_role("link", name=agent, exact=True).click()
    page.get_by_role("link", name="Read its decisions").click()
    own = page.locator(".decision[aria-current]")
    expect(own.locator("h3")).to_have_text(agent)
    expect(own.locator(".block.call")).to_contain_text(re.compile(f"research.*{FIRST}"))
    expect(own.locator(".block.result")).to_contain_text(f"researchAnalysts rate {FIRST} a buy.")
    expect(own.locator(".filled td").first).to_have_text(FIRST)
    expect(own.locator(".factors").first).to_be_visible()
    own.get_by_text("Request").last.click()
    expect(own.locator(".folded pre")).to_contain_text([PROMPT, "Day 0, step 0."])


def test_a_click_on_the_chart_opens_that_day(page, mixed):
    visit(page, mixed)
    expect(page.locator("#equity .event")).to_contain_text("policy rate +2 points")
    box = page.locator("#equity .event line").bounding_box()
    page.mouse.click(box["x"] + 20, box["y"] + 60)
    expect(page.locator(".day h2")).to_have_text("Day 2")
    expect(page.locator(".shock")).to_be_visible()


def test_keys_move_through_days_steps_and_markets(page, mixed):
    visit(page, mixed, "view=decisions")
    page.keyboard.press("ArrowRight")
    expect(column(page, "buyer")).to_contain_text("Adding on day 1.")
    page.keyboard.press(".")
    expect(page.locator('.steps [aria-pressed="true"]')).to_have_text("7")
    page.keyboard.press("]")
    expect(page.locator("#choose-market")).to_have_value("seed 2")


def test_a_decisions_link_opens_it_afresh(page, mixed):
    visit(page, mixed, "view=decisions&market=seed-3&day=2")
    address = column(page, "buyer").locator(".permalink").get_attribute("href")
    page.goto("about:blank")
    visit(page, mixed, address[1:])
    expect(page.locator(".decision[aria-current]")).to_contain_text("Adding on day 2.")
    expect(page.locator("#choose-market")).to_have_value("seed 3")


def test_an_agent_can_be_read_alone_or_hidden(page, mixed):
    visit(page, mixed, "view=decisions")
    column(page, "buyer").get_by_role("link", name="buyer", exact=True).click()
    expect(page.locator(".decision")).to_have_count(1)
    page.get_by_role("button", name="Show all agents").click()
    for agent, left in (("buyer", 8), ("oracle", 7), ("buyer", 8)):
        page.get_by_role("button", name=agent, exact=True).click()
        expect(page.locator(".decision")).to_have_count(left)


def test_search_reads_every_market_and_takes_its_text_literally(page, mixed):
    visit(page, mixed, "view=decisions")
    page.keyboard.press("/")
    page.keyboard.type("adding ON day 3.")
    expect(page.locator("#matches h2")).to_have_text("5 decisions found")
    page.keyboard.press("Enter")
    expect(page.locator(".decision[aria-current] blockquote mark")).to_have_text("Adding on day 3.")
    page.keyboard.press("p")
    expect(page.locator("#choose-market")).to_have_value("seed 5")
    page.locator("#search").fill(".*(")
    expect(page.locator("#matches h2")).to_have_text("0 decisions found")


def test_the_error_filter_finds_refused_answers_and_failed_providers(page, mixed):
    visit(page, mixed)
    page.locator('tr[data-series="hostile"] a.down').click()
    expect(page.locator(".decision[aria-current] .orders .alert")).to_contain_text("unknown ticker")
    expect(page.locator(".matches a", has_text="hostile")).to_have_count(15)
    expect(page.locator(".matches a", has_text="buyer")).to_have_count(0)
    page.locator(".matches a", has_text="down").first.click()
    expect(column(page, "down").locator(".alert")).to_contain_text("The provider failed")


def test_hostile_text_stays_text(page, mixed):
    for day in range(4):
        visit(page, mixed, f"view=decisions&day={day}&q=img")
        expect(column(page, "hostile")).to_contain_text("<img src=x")
        assert page.locator("img, main script").count() == 0
        assert "\u202e" not in page.inner_html("main")
    assert page.evaluate("window.pwned") is None


@pytest.mark.parametrize("place", ["day=-4&step=x", "day=1e99&market=none&agent=__proto__"])
def test_a_mangled_address_still_shows_a_day(page, mixed, place):
    visit(page, mixed, f"view=decisions&{place}")
    expect(page.locator(".day h2")).to_have_text(re.compile("Day [03]"))


@pytest.mark.parametrize("width", [360, 1440])
def test_every_view_fits_the_screen_and_has_no_broken_figure(page, mixed, width):
    page.set_viewport_size({"width": width, "height": 800})
    agents = [f"view=agents&agent={name}" for name in ("oracle", "hostile", "down", "never+up")]
    for place in ["view=overview", "market=seed-2", *agents, "view=decisions&day=1&errors=1"]:
        visit(page, mixed, place)
        expect(page.locator(":is(.chart, .timeline) svg:visible").first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= width, place
        assert not re.search("NaN|undefined|Infinity", page.inner_html("main")), place


def test_a_linked_decision_is_brought_into_view_on_a_phone(page, mixed):
    page.set_viewport_size({"width": 360, "height": 800})
    visit(page, mixed, "view=decisions&agent=momentum")
    box = column(page, "momentum").bounding_box()
    assert 0 <= box["x"] <= 360 - box["width"]


def test_the_theme_follows_the_system_and_the_button(page, mixed):
    page.emulate_media(color_scheme="dark")
    visit(page, mixed)
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 17, 21)")
    page.locator("#theme").click()
    expect(page.locator("body")).to_have_css("background-color", "rgb(247, 247, 245)")


def test_ten_thousand_decisions_open_without_being_read(page, tmp_path):
    agents = {name: scripted(runs.buyer) for name in "abcd"}
    report = write_report(record(tmp_path, agents, seeds=range(25), days=100))
    assert report.stat().st_size < 8_000_000
    visit(page, report.as_uri())
    assert page.locator("*").count() < 2_000
    visit(page, report.as_uri(), "view=decisions&q=adding")
    expect(page.locator("#matches h2")).to_have_text("10,000 decisions found")


def test_a_backtest_is_shown_by_date(page, tmp_path):
    address = write_report(runs.backtest(tmp_path)).as_uri()
    for place in ("view=overview", "view=agents&ticker=LATE", "view=decisions&day=2"):
        visit(page, address, place)
        expect(page.locator("main > :visible")).to_contain_text("2024-01-")
        assert not re.search("NaN|undefined|Infinity", page.inner_html("main")), place


def test_a_plain_functions_unfilled_order_is_marked(page, tmp_path):
    bars = write(tmp_path, daily(*[(10, 10, 10, 10, 300)] * 3, ticker=FIRST))
    tf.run_backtest({"buyer": scripted(runs.buyer)}, bars, out=tmp_path)
    visit(page, write_report(tmp_path).as_uri(), "view=decisions")
    expect(column(page, "buyer").locator(".gist")).to_have_text("1 buy, 1 not filled in full")
    expect(column(page, "buyer").locator(".orders")).to_contain_text("70 of 100 shares were never")
    expect(column(page, "buyer").locator(".calls")).to_contain_text("replied with the answer below")


def test_the_map_of_two_versions_opens_a_difference(page, tmp_path):
    page.goto(save_page(runs.two_versions(), tmp_path / "diff.html").as_uri())
    page.get_by_role("link", name="two, day 2").click()
    expect(page.locator("#difference")).to_contain_text("two, day 2, step 12")
    expect(page.locator("#difference .removed")).to_have_text(f"BUY 100 {FIRST}")
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#difference")).to_contain_text("one, day 2")
    assert page.locator("img").count() == 0


def test_two_branches_are_charted(page, tmp_path):
    page.goto(save_page(runs.two_branches(), tmp_path / "branches.html").as_uri())
    expect(page.locator(".chart .line")).to_have_count(4)
    expect(page.locator(".chain .parted").first).to_contain_text("Day 4")
