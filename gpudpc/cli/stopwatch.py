"""Time the stages of a command."""

import time


class Stopwatch:
    """Collects the seconds that each stage took."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}
        self._start = time.perf_counter()

    def lap(self, stage: str) -> None:
        """End a stage, and start the next."""
        now = time.perf_counter()
        self.seconds[stage], self._start = now - self._start, now
