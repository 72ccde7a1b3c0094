"""English word lists. They are model-written, and not derived from any one corpus."""

from pathlib import Path

_DIRECTORY = Path(__file__).parent


def read_lines(name: str, directory: Path = _DIRECTORY) -> list[str]:
    """Return the lines of the file `name`.txt in `directory`, without blank lines and comments."""
    text = (directory / f"{name}.txt").read_text("utf-8")
    return [line for line in text.splitlines() if line and not line.startswith("#")]


def load_words(name: str, directory: Path = _DIRECTORY) -> frozenset[str]:
    """Return the whitespace-separated words of the file `name`.txt in `directory`."""
    return frozenset(" ".join(read_lines(name, directory)).split())
