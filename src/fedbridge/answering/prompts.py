"""The prompts that training and serving share. Changing one means raising `protocol.releases.PROMPT_VERSION`."""

from collections.abc import Sequence

NO_ANSWER = "The sources don't say."

_MINED_CHARACTERS = 1_000


def build_mining_prompt(question: str) -> str:
    """Return the prompt that asks for the medical terms in `question`."""
    return f"{question[:_MINED_CHARACTERS]}\n\nList the medical conditions and terms that this is about."


def build_answer_prompt(question: str, sources: Sequence[str] = (), cases: Sequence[str] = ()) -> str:
    """Return the prompt for answering `question`. With neither `sources` nor `cases`, it is the question alone."""
    sections = [
        "\n".join([heading, *lines]) for heading, lines in (("Sources:", sources), ("Similar cases:", cases)) if lines
    ]
    instruction = ["Answer with the sentences of the sources, word for word."] if sources else []
    return "\n\n".join([question, *sections, *instruction])
