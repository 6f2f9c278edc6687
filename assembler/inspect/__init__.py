"""Looking into calls that were made or might be: replays, statistics of logs, and splitting oversized inputs."""
