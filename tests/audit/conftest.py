from tests.experiments.conftest import command

__all__ = ["command"]
