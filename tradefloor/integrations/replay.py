"""Replay at the depth of answers: no framework is needed and none of the agent's code runs."""

from contextlib import ExitStack
from os import PathLike

from tradefloor.core.clock import ReplayClock
from tradefloor.core.episode import Episode
from tradefloor.integrations.assignment import Assignment
from tradefloor.integrations.trader import Trader
from tradefloor.recording.take import Reel
from tradefloor.recording.transcript import Transcript


class ReplayAgent:
    """Serves a transcript's answers, as long as it is shown what the recorded agent was."""

    def __init__(self, transcript: Transcript) -> None:
        self.transcript = transcript

    def assign(self, episode: Episode) -> Assignment:
        reel = Reel(self.transcript, self.transcript.header, episode, False, ReplayClock())
        return Assignment(reel, None, None, ExitStack())

    def join(self, episode: Episode) -> Trader:
        return Trader(self.assign(episode), self.transcript.header["every"], tools=False)


def replay_agent(transcript: str | PathLike[str]) -> ReplayAgent:
    """An agent that gives the answers recorded in a transcript."""
    return ReplayAgent(Transcript.load(transcript))
