"""Companies, invented or read from files."""

import json
from pathlib import Path

import pytest

import tradefloor as tf

EXPECTED = tf.Universe(
    [
        tf.Instrument("ACME", "technology", initial_price=1250.5, avg_volume=2e6, beta=1.3),
        tf.Instrument("NA", "financial_services", initial_price=40, avg_volume=350_000, eps=-1.5),
    ]
)
PLAIN = (Path(__file__).parents[1] / "fixtures/formats/universe.csv").read_text()
FILES = {
    "plain.csv": PLAIN,
    "vendor.csv": "\ufeffMy watchlist\r\n\r\n"
    "Symbol,Name,GICS Sector,Price,Average Volume,Beta,EPS\r\n"
    'acme,"Acme, Inc.",Information Technology,"$1,250.50","2,000,000",1.3,N/A\r\n'
    "NA,National,Financials,$40.00,350000,,-1.5\r\n",
    "german.csv": PLAIN.replace(",", ";").replace(".", ","),
    "saved.json": json.dumps(EXPECTED.as_list()),
    "typed.yml": "- {Symbol: ACME, sector: Technology, price: 1250.5, volume: 2000000, beta: 1.3}\n"
    "- {ticker: NA, sector: Financial Services, price: 40, volume: 350000, eps: -1.5}\n",
}


@pytest.mark.parametrize("name", FILES)
def test_every_spelling_gives_the_same_universe(tmp_path, name):
    (tmp_path / name).write_bytes(FILES[name].encode())
    assert tf.Universe.load(tmp_path / name).fingerprint == EXPECTED.fingerprint
    assert tf.Universe.load(tmp_path / name, bonds=True).tickers()[2] == "UST2Y"


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", PLAIN.replace("technology", "technolgy"), "line 2: .*mean 'technology'"),
        ("a.csv", PLAIN.replace("avg_volume", "avg_volum"), "mean 'avg_volume'"),
        ("a.csv", PLAIN.replace("beta", "volatility"), "relative_volatility"),
        ("a.csv", PLAIN.replace("sector", "name"), "sector is missing"),
        ("a.csv", PLAIN.replace(",40,", ",,"), "line 3: initial_price is missing"),
        ("a.csv", PLAIN.replace(",40,", ",-40,"), "line 3: NA: initial_price is -40"),
        ("a.csv", PLAIN.replace(",40,", ",forty,"), "line 3: 'forty'"),
        ("a.csv", PLAIN.replace("NA,", "ACME,"), "line 3: ACME is listed twice"),
        ("a.csv", PLAIN.replace("2000000", "2000000000"), "line 2: .*in shares, not dollars"),
        ("a.csv", PLAIN.splitlines()[0], "lists no companies"),
        ("a.json", '{"ticker": "ACME"}', "is not a list"),
        ("a.json", '[\n"ACME"]', "line 2: 'ACME' is not a company"),
        ("a.json", '[{"ticker": 7203, "sector": "energy", "price": 5}]', "put it in quotes"),
        ("a.json", '[{"ticker": "A", "sector": "energy", "price": true}]', "give a number"),
    ],
)
def test_a_mistake_gets_its_place_and_a_remedy(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(tf.InputError, match=message):
        tf.Universe.load(tmp_path / name)


def test_a_market_starts_from_the_given_prices_and_earnings():
    engine = tf.Engine(seed=0, universe=EXPECTED)
    assert engine.prices().tolist() == [1250.5, 40]
    assert engine.fundamentals("NA")["eps"] == pytest.approx(-1.5)


def test_a_larger_random_universe_extends_a_smaller_one():
    small, large = tf.Universe.random(5, seed=3), tf.Universe.random(3_000, seed=3)
    assert list(large)[:5] == list(small) != list(tf.Universe.random(5, seed=4))
