"""Terminal output. Results go to standard output, and progress to standard error."""

import sys


def log_progress(line: str) -> None:
    """Print `line` to standard error."""
    print(strip_control_characters(line), file=sys.stderr, flush=True)


def strip_control_characters(text: str) -> str:
    """Replace each unprintable character but newline with a space, so that `text` cannot inject escape sequences."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() or character == "\n" else " " for character in text)
