"""Finding the versions of an agent that two stored files or run folders hold."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from tradefloor.core.errors import InputError, unknown
from tradefloor.studies.fingerprints.conduct import (
    Behaviour,
    folder_behaviours,
    transcript_behaviour,
)
from tradefloor.studies.fingerprints.fingerprint import LABEL, Fingerprint
from tradefloor.studies.folder import RunFolder


def paired_versions(
    old: RunFolder | Path, new: RunFolder | Path, labels: Sequence[str] = ()
) -> list[tuple[Behaviour, Behaviour]]:
    """The agents to compare: those named by one or two `labels`, or else all of the same label."""
    if len(labels) > 2:
        raise InputError("--agent is given more than twice; name the old agent, then the new")
    before, after = _read(old), _read(new)
    if isinstance(before, Fingerprint) and isinstance(after, Fingerprint):
        before.check_battery(after)
    olds, news = _by_label(before, old), _by_label(after, new)
    if labels:
        return [(_chosen(olds, old, labels[0]), _chosen(news, new, labels[-1]))]
    if len(olds) == len(news) == 1:
        return list(zip(olds.values(), news.values(), strict=True))
    if olds.keys() != news.keys():
        raise InputError(
            f"the old side has {', '.join(olds)} and the new has {', '.join(news)}; choose one "
            "with --agent LABEL, given twice if the two sides call it differently"
        )
    return [(olds[label], news[label]) for label in olds]


def one_version(source: RunFolder | Path, label: str | None) -> Behaviour:
    return _chosen(_by_label(_read(source), source), source, label)


def _read(source: RunFolder | Path) -> Fingerprint | Mapping[str, Behaviour]:
    if isinstance(source, RunFolder):
        return folder_behaviours(source)
    if not source.is_file():
        raise InputError(f"there is no {source}; give a fingerprint, a transcript or a run folder")
    if source.suffix.lower() == ".jsonl":
        return {LABEL: transcript_behaviour(source)}
    return Fingerprint.load(source)


def _by_label(
    content: Fingerprint | Mapping[str, Behaviour], source: RunFolder | Path
) -> Mapping[str, Behaviour]:
    return {LABEL: content.behaviour(str(source))} if isinstance(content, Fingerprint) else content


def _chosen(
    versions: Mapping[str, Behaviour], source: RunFolder | Path, label: str | None
) -> Behaviour:
    """A file holds one agent and no label; in a folder the label must be right."""
    if isinstance(source, Path) or (label is None and len(versions) == 1):
        return next(iter(versions.values()))
    if label is None:
        raise InputError(f"{source.path} has {', '.join(versions)}; choose one with --agent LABEL")
    if label not in versions:
        raise InputError(f"{source.path}: {unknown('agent', label, versions)}")
    return versions[label]
