"""Looking into calls that were made or might be: replays, statistics of logs, and splitting oversized inputs."""

from assembler.inspect.logs import Log
from assembler.inspect.replaying import Replay, Turn, replay
from assembler.inspect.splitting import decompose
from assembler.inspect.statistics import stats

__all__ = ["Log", "Replay", "Turn", "decompose", "replay", "stats"]
