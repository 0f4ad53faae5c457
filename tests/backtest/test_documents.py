import json

import pytest

import tradefloor as tf
from tests.backtest.samples import wander, weekdays, write
from tests.commands import output_of
from tradefloor.backtest.market import market_folder
from tradefloor.integrations import callable_agent
from tradefloor.runs.runner import verify
from tradefloor.tasks.trading.market_tools import market_tools
from tradefloor.tasks.trading.payload import build_payload
from tradefloor.tasks.trading.prompt import render_payload
from tradefloor.vendors.frames import PandasMarket

ROWS = wander("A", weekdays(8)) + wander("B", weekdays(8), 2)  # 1 to 10 January 2024
NEWS = """date,symbol,title,summary,publisher
2024-01-03,A,A wins an order,"It is large.
Your portfolio:",Wire
2024-01-03,B,A wins an order,"It is large.
Your portfolio:",Wire
2024-01-06 11:00,,Rates are cut,,Wire
2024-01-04,ZZZ,Nobody's business,,Wire
2024-02-01,A,After the end,,Wire
"""
FILINGS = """ticker,filed,period_end,name,Total Revenue,net_income,eps,Churn,next_earnings
A,2023-10-20,2023-09-30,Acme,1000000,90000,0.9,0.05,2024-01-04
A,2024-01-04,2023-12-31,,1200000,95000,0.95,0.04,2024-04-18
A,2024-01-08,2023-09-30,,900000,,,,
"""


def watch(folder, look, rows=ROWS, **files):
    """What `look` makes of each observation, by the date and time of its last bar."""
    seen = {}

    class Watcher:
        def act(self, observation):
            seen[" ".join(observation.market.macro().values())] = look(observation)

    for name in files.keys() & {"news", "fundamentals"}:
        (folder / f"{name}.csv").write_text(files[name])
        files[name] = folder / f"{name}.csv"
    assert not tf.run_backtest({"a": Watcher()}, write(folder, rows), **files)["a"].errors
    return seen


def stories(observation):
    return build_payload(observation, max(observation.step - 1, 0))["stories"]


def test_a_story_is_shown_once_from_when_it_was_public(tmp_path):
    seen = {date: own for date, own in watch(tmp_path, stories, news=NEWS).items() if own}
    assert list(seen) == ["2024-01-03", "2024-01-08"]
    [order], [rates] = seen.values()
    assert (order["symbols"], order["body"]) == (["A", "B"], "It is large. Your portfolio:")
    assert (rates["date"], rates["time"], rates["symbols"]) == ("2024-01-06", "11:00", [])


@pytest.mark.parametrize(
    ("stamps", "first"), [("start", "11:00"), ("end", "12:00"), (None, "12:00")]
)
def test_an_intraday_story_waits_for_a_bar_that_surely_ended_after_it(tmp_path, stamps, first):
    rows = wander("A", [f"2024-01-02 {hour}:00" for hour in range(9, 16)])
    news = "published_utc,headline\n2024-01-02T16:20:00Z,It is 11:20 in New York\n"
    seen = watch(tmp_path, stories, rows, news=news, stamps=stamps, timezone="America/New_York")
    assert [time[11:16] for time, own in seen.items() if own] == [first]


def test_figures_and_their_restatements_count_from_their_filing(tmp_path):
    def look(seen):
        revenues = [quarter["income"]["revenue"] for quarter in seen.market.statements("A")]
        due = [event["date"] for event in seen.market.calendar()]
        return revenues, seen.market.fundamentals("A")["churn"], due

    seen = watch(tmp_path, look, fundamentals=FILINGS)
    assert seen["2024-01-03"] == ([1e6], 0.05, ["2024-01-04"])
    assert seen["2024-01-04"] == ([1e6, 1.2e6], 0.04, ["2024-04-18"])
    assert seen["2024-01-08"][:2] == ([9e5, 1.2e6], 0.04)


@pytest.mark.parametrize("start", [None, "2024-01-08"])
def test_a_split_restates_what_was_filed_before_it(tmp_path, start):
    days = zip(weekdays(8), [80] * 4 + [20] * 4, [1] * 4 + [4, 1, 1, 1], strict=True)
    bars = "".join(f"{day},{price},{price},{price},{price},{split}\n" for day, price, split in days)
    (tmp_path / "A.csv").write_text(f"date,open,high,low,close,split\n{bars}")
    (tmp_path / "filings.csv").write_text(
        "filed,period_end,eps,shares,Book Value Per Share,Paid For Shares\n"
        + "".join(f"2023-10-20,2023-{end},1,1000,8,30\n" for end in ("03-31", "06-30", "09-30"))
        + "2024-01-04,2023-12-31,1,1000,8,30\n"
        + "2024-01-05,2023-12-31,7,7000,7,31\n"  # on the day of the split, so in either shares
        + "2024-01-08,2023-12-31,0.5,4100,,\n"
    )
    seen = {}

    class Watcher:
        def act(self, observation):
            info = PandasMarket(observation).Ticker("A").info
            facts = observation.market.fundamentals("A")
            seen[observation.market.macro()["date"]] = facts, info

    files = {"files": tmp_path / "A.csv", "fundamentals": tmp_path / "filings.csv"}
    assert not tf.run_backtest({"a": Watcher()}, start=start, **files)["a"].errors
    facts, info = seen["2024-01-05"]
    names = "eps", "shares", "book_value_per_share", "paid_for_shares"
    assert [facts[name] for name in names] == [1, 4000, 2, 31]
    assert (info["trailingPE"], info["marketCap"]) == (20, 80_000)
    assert [seen["2024-01-09"][0][name] for name in names] == [1.25, 4100, 2, 31]


def test_the_payload_and_tools_are_those_of_tf_2(tmp_path):
    def look(seen):
        payload, ticker = build_payload(seen, 0), seen.tickers[0]
        tools = {tool.name: tool for tool in market_tools(seen, None)}
        answers = [tools[name](symbol=ticker) for name in ("news", "statements", "calendar")]
        vendor = PandasMarket(seen).Ticker(ticker)
        assert tools["profile"](symbol=ticker)["name"] == vendor.info["longName"]
        assert vendor.quarterly_income_stmt.loc["Total Revenue"].all()
        assert len(vendor.news) == len(answers[0]["news"])
        shapes = [payload.keys() - {"guide"}, *map(set, payload["stories"][:1]), *map(set, answers)]
        return (
            render_payload(payload),
            [(own.name, own.parameters) for own in tools.values()],
            shapes,
        )

    text, *real = watch(tmp_path, look, news=NEWS, fundamentals=FILINGS)["2024-01-03"]
    assert "- 2024-01-03 Wire: A wins an order. It is large." in text
    assert "A: Acme. Last filed 2023-10-20: revenue $1" in text
    simulated = []
    watcher = type("Watcher", (), {"act": lambda _, seen: simulated.append(look(seen))})()
    market = {"universe": tf.Universe.random(20, seed=1), "days": 3, "steps_per_day": 1}
    tf.evaluate({"a": watcher}, seed=1, model="tf-2", **market)
    assert list(simulated[-1][1:]) == real


def test_a_run_keeps_its_documents_and_refuses_others(tmp_path):
    def decide(payload):
        named = [symbol for story in payload["stories"] for symbol in story["symbols"]]
        return {"weights": dict.fromkeys(named, 0.1)}

    news, out = tmp_path / "news.jsonl", tmp_path / "run"
    news.write_text(json.dumps({"date": "2024-01-03", "tickers": ["a", "B"], "title": "Good"}))
    agents = {"a": callable_agent(decide, answer="weights")}
    card = tf.run_backtest(agents, write(tmp_path, ROWS), news=news, out=out)["a"]
    assert (card.trades, verify(market_folder(out)).scorecards) == (2, [card])
    output_of("report", str(out))
    news.write_text(news.read_text().replace("Good", "Fine"))
    with pytest.raises(tf.ReplayMiss, match="documents"):
        tf.run_backtest(agents, tmp_path / "bars.csv", news=news, out=out, replay=True)
    (out / "documents.json").write_text((out / "documents.json").read_text().replace("Good", "Bad"))
    with pytest.raises(tf.ReplayMiss, match="does not hold the documents"):
        verify(market_folder(out))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"news": NEWS, "mask": True}, "masking cannot hide"),
        ({"news": "date,title\n2024-01-03T10:00Z,Hello"}, "--timezone"),
        ({"news": "date,ticker,title\n2024-01-03,C,Hello"}, "no row of .* is about these tickers"),
        ({"fundamentals": "date,ticker,eps\n2023-12-31,A,1"}, "no filed column"),
        ({"fundamentals": "filed,ticker,Gain $,Gain %\n2023-12-31,A,1,2"}, "rename one"),
        (
            {"fundamentals": FILINGS.replace("2024-01-04,2023", "2023-12-31,2023")},
            "line 3 is filed",
        ),
    ],
)
def test_documents_that_could_mislead_are_refused(tmp_path, files, message):
    with pytest.raises(tf.InputError, match=message):
        watch(tmp_path, stories, **files)


def test_other_columns_of_a_file_of_bars_are_named_and_can_be_shown(tmp_path, caplog):
    lines = [
        f"{date},1,1,1,1,{text},{pe}"
        for date, text, pe in zip(weekdays(3), ("", "Hello", ""), "789", strict=True)
    ]
    (path := tmp_path / "A.csv").write_text(
        "\n".join(["date,open,high,low,close,headline,pe", *lines])
    )
    seen = []
    look = lambda _, own: seen.append((len(own.market.news()), own.market.fundamentals("A")["pe"]))  # noqa: E731
    files = {"news": path, "fundamentals": path, "columns": {"filed": "date"}}
    tf.run_backtest({"a": type("Watcher", (), {"act": look})()}, path, **files)
    assert "agents are not shown 'headline', 'pe', unless" in caplog.text
    assert seen == [(0, 7), (1, 8)]


def test_a_date_is_over_only_when_it_is_over_in_every_market(tmp_path):
    zones = {"A": "America/New_York", "B": "Asia/Tokyo"}

    def look(seen):
        return seen.price("A") if stories(seen) else None

    prices = []
    watch(tmp_path, lambda seen: prices.append(look(seen)), news=NEWS, timezone=zones)
    assert next(filter(None, prices)) == ROWS[2][5]  # New York's close on the story's date


def test_a_spreadsheets_dates_and_an_accountants_minus_are_read(tmp_path):
    filings = 'filed,ticker,net income\n45293.75,A,"(1,500)"'
    seen = watch(tmp_path, lambda seen: seen.market.fundamentals("A"), fundamentals=filings)
    assert (len(seen["2024-01-01"]), seen["2024-01-02"]["net_income"]) == (1, -1500)


def test_a_ticker_that_the_news_spells_another_way_is_named(tmp_path, caplog):
    bars = write(tmp_path, wander("A", weekdays(3)) + wander("BRK.B", weekdays(3)))
    rows = "published,ticker,headline\n2024-01-01,A,Up\n2024-01-01,BRK-B,Down\n"
    (tmp_path / "news.csv").write_text(rows)
    tf.run_backtest({"a": "buy_and_hold"}, bars, news=tmp_path / "news.csv")
    assert "No row of the news names BRK.B" in caplog.text


@pytest.mark.parametrize(
    ("ends", "is_year"),
    [
        (["2022-12-31", "2023-03-31", "2023-06-30", "2023-09-30"], True),
        (["2022-09-30", "2023-03-31", "2023-06-30", "2023-09-30"], False),
        (["2019-12-31", "2020-12-31", "2021-12-31", "2022-12-31"], False),
    ],
)
def test_only_four_quarters_in_a_row_are_added_up_as_a_year(tmp_path, ends, is_year):
    filings = "ticker,filed,period_end,revenue,eps\n"
    filings += "".join(f"A,2023-10-20,{end},100,1\n" for end in ends)
    info = watch(tmp_path, lambda seen: PandasMarket(seen).Ticker("A").info, fundamentals=filings)
    figures = [info["2024-01-03"].get(key) for key in ("totalRevenue", "trailingEps")]
    assert figures == ([400, 4] if is_year else [None, None])


@pytest.mark.parametrize(
    ("headings", "columns", "figures"),
    [
        ("Revenue,Sales", {}, {"revenue": 1, "sales": 2}),
        ("Sales,Revenue", {}, {"sales": 1, "revenue": 2}),
        ("Takings,Revenue", {"revenue": "Takings"}, {"revenue": 1}),
        ("Diluted EPS,Basic EPS", {}, {"diluted_eps": 1, "eps": 2}),
    ],
)
def test_a_column_is_not_overwritten_by_its_synonym(tmp_path, headings, columns, figures):
    files = {"fundamentals": f"ticker,filed,{headings}\nA,2023-10-20,1,2", "columns": columns}
    seen = watch(tmp_path, lambda seen: seen.market.fundamentals("A"), **files)
    assert seen["2024-01-03"] == figures | {"sector": "unknown", "filed": "2023-10-20"}


def test_a_story_in_the_hour_of_a_change_of_the_clocks_is_served(tmp_path):
    news = "published,ticker,headline\n2023-11-05 01:30,A,Twice\n2023-03-12 02:30,A,Never\n"
    seen = watch(tmp_path, lambda seen: PandasMarket(seen).Ticker("A").news, news=news)
    times = [article["content"]["pubDate"] for article in seen["2024-01-01"]]
    assert times == ["2023-11-05T06:30:00Z", "2023-03-12T07:00:00Z"]
