"""A running `fedbridge demo`, with the time of each line that it prints. Its memory needs Linux, for PSS."""

import json
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil
from openai import OpenAI

from speed.workload import COMMAND, run_fedbridge

_PORT = 18_700  # Not the default, where a user's own demo may be.


class Demo:
    def __init__(self, home: Path, *options: object) -> None:
        self.home, self.peak_gigabytes = home, 0.0
        self._started = time.monotonic()
        command = [*COMMAND, "demo", "--home", home, "--port", _PORT, *options]
        self._process = subprocess.Popen(
            list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.send_signal(signal.SIGINT)
        self._process.wait()

    def wait_for_line(self, text: str) -> float:
        """Return the seconds from the start to the next line with these words."""
        for line in self._process.stdout:
            seconds = time.monotonic() - self._started
            print(f"{seconds:5.0f} s  {line}", end="", file=sys.stderr, flush=True)
            if text in line:
                return seconds
        sys.exit("the demo stopped early")

    @property
    def directory(self) -> dict:
        return json.loads((self.home / "demo.json").read_text())

    def create_gateway_client(self) -> OpenAI:
        gateway = self.directory["gateway"]
        return OpenAI(base_url=gateway["url"] + "/v1", api_key=gateway["api_key"], max_retries=0)

    def get_status(self) -> dict:
        return json.loads(run_fedbridge("status", "--home", self.home, "--json"))

    def watch_memory(self) -> None:
        def track_peak() -> None:
            while gigabytes := self.measure_gigabytes():
                self.peak_gigabytes = max(self.peak_gigabytes, gigabytes)
                time.sleep(10)

        threading.Thread(target=track_peak, daemon=True).start()

    def measure_gigabytes(self) -> float:
        """Summed PSS, which counts each shared page once."""
        return self._sum_over_processes(lambda process: process.memory_full_info().pss) / 1e9

    def measure_cpu_seconds(self) -> float:
        return self._sum_over_processes(lambda process: sum(process.cpu_times()[:2]))

    def _sum_over_processes(self, measure) -> float:
        total = 0
        with suppress(psutil.NoSuchProcess):
            root = psutil.Process(self._process.pid)
            for process in (root, *root.children(recursive=True)):
                with suppress(psutil.Error):
                    total += measure(process)
        return total
