"""The ways in which a failing disk or an interrupted copy damages a file."""

import os


def truncate_file(path):
    os.truncate(path, path.stat().st_size // 2)


def empty_file(path):
    os.truncate(path, 0)


def zero_file(path, kept_bytes=0):
    """Replace everything after `kept_bytes` with zeros, and keep the size."""
    size = path.stat().st_size
    os.truncate(path, kept_bytes)
    os.truncate(path, size)


def zero_last_bytes(path):
    zero_file(path, path.stat().st_size - 8)


DAMAGES = (truncate_file, empty_file, zero_last_bytes)
