"""The inputs of both sides: public data shuffled by a seed, and a scratch directory."""

import compileall
import json
import multiprocessing
import os
import random
import subprocess
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from unittest import mock

import fedbridge as package
from fedbridge.models import hub
from fedbridge.training.trainer import MALLOC_ENVIRONMENT

Record = dict[str, Any]
COMMAND = [sys.executable, "-u", "-m", "fedbridge"]


@dataclass(frozen=True)
class Workload:
    data: Path
    scratch: Path
    seed: int
    scale: float
    model: str

    def __post_init__(self) -> None:
        compileall.compile_dir(package.__path__[0], quiet=1)  # As pip does, except for a checkout.

    @cached_property
    def consultations(self) -> list[Record]:
        return self._read_shuffled("consultations")

    @cached_property
    def documents(self) -> list[Record]:
        return self._read_shuffled("knowledge")

    @cached_property
    def questions(self) -> list[str]:
        """The questions that the documents answer. The demo isn't trained on them."""
        return [case["question"] for case in self.consultations if case["knowledge_covers"] == "question"]

    @property
    def model_directory(self) -> Path:
        return hub.DEFAULT_SOURCE.fetch_language_model(hub.DEFAULT_SOURCE.pin_model(self.model))

    def scale_count(self, count: int) -> int:
        return max(1, round(count * self.scale))

    def write_jsonl(self, name: str, records: Iterable[Record]) -> Path:
        path = self.scratch / f"{name}.jsonl"
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
        return path

    def _read_shuffled(self, name: str) -> list[Record]:
        records = list(map(json.loads, (self.data / "medquad" / f"{name}.jsonl").read_bytes().splitlines()))
        random.Random(self.seed).shuffle(records)
        return records


def run_fedbridge(*arguments: object) -> str:
    return subprocess.run([*COMMAND, *map(str, arguments)], stdout=subprocess.PIPE, check=True, text=True).stdout


def run_in_subprocess(function: Callable, *arguments: object) -> Any:
    """Call `function` in a new process, with the same allocator settings as FedBridge's trainer."""
    spawn = multiprocessing.get_context("spawn")
    with mock.patch.dict(os.environ, MALLOC_ENVIRONMENT), ProcessPoolExecutor(1, spawn) as process:
        return process.submit(function, *arguments).result()
