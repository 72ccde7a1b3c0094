"""Flower's SuperLink, as a child process of the server. It persists nothing, so it can be restarted at any time."""

import sys
from multiprocessing.connection import Connection

from flwr.superlink.cli import flower_superlink


def main(_: Connection, *options: str) -> None:
    sys.argv = ["flower-superlink", *options]
    flower_superlink()
