"""Looking into calls that were made or might be: replays, statistics of logs, and splitting oversized inputs."""

from assembler.debug.logs import Log
from assembler.debug.replay import Replay, Turn, replay
from assembler.debug.stats import stats
from assembler.decomposition import decompose

__all__ = ["Log", "Replay", "Turn", "decompose", "replay", "stats"]
