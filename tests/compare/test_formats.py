"""What has been released never changes: stored files open, and batteries stay as they were."""

from pathlib import Path

import pytest

import tradefloor as tf
from tests.compare.agents import FIRST, Daily
from tradefloor.fingerprint import Fingerprint, fingerprint

FORMATS = Path(__file__).parents[1] / "fixtures" / "formats"


def test_a_stored_fingerprint_is_what_its_agent_gives_today():
    stored = Fingerprint.load(FORMATS / "fingerprint-1.json")
    today = fingerprint(Daily(day1={FIRST: tf.Limit(-5, 900.0)}), stored.battery)
    assert today.digest == stored.digest
    assert stored.compare(today).identical


def test_a_stored_manifest_reproduces():
    manifest = tf.RunManifest.load(FORMATS / "manifest-1.json")
    assert [card.trades for card in manifest.reproduce().values()] == [2, 3]


def test_a_battery_file_opens():
    battery = tf.Battery.load(FORMATS / "battery-1.yaml")
    assert (battery.name, list(battery.markets), battery.days) == ("mine", ["calm", "slump"], 20)


@pytest.mark.parametrize(
    ("version", "digest"),
    [(1, "072b9710ef2cfb1d"), (2, "a87e617966e0f0f8"), ("quick", "f46064a2f73ec15e")],
)
def test_the_packaged_batteries_never_change(version, digest):
    assert tf.battery(version).digest.startswith(digest)


def test_commitments_and_sealed_batteries_never_change():
    seeds, salt = range(7), bytes(range(32))
    assert tf.commit(seeds, salt).startswith("643ec43f1bf2f130")
    assert tf.sealed_battery(seeds, salt).digest.startswith("624b02c604bb9bc2")
