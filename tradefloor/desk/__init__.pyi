from .results import DeskRun as DeskRun
from .runner import replay as replay
from .runner import run as run
from .runner import verify as verify
