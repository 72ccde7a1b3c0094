"""Parse lists of turns: chat `messages`, ShareGPT's `conversations`, and transcripts."""

import json
import re
from contextlib import suppress
from typing import Any, NamedTuple

from fedbridge.ingest.formatting import join_nonempty
from fedbridge.ingest.parse_results import ParseError

_SPEAKERS_BY_ROLE = {
    **dict.fromkeys(("user", "human", "patient"), "Patient"),
    **dict.fromkeys(("assistant", "gpt", "chatgpt", "model", "bot", "doctor", "clinician"), "Doctor"),
}
_INSTRUCTION_ROLES = ("system", "developer")
_WEIGHT_KEYS = ("weight", "train", "training")
_REASONING_TAG = "(?:think|thinking|thought|reasoning)"
_REASONING_BLOCK = re.compile(rf"<({_REASONING_TAG})>.*?(?:</\1>|\Z)", re.DOTALL | re.IGNORECASE)
_REASONING_END = re.compile(rf"</{_REASONING_TAG}>", re.IGNORECASE)
_REASONING_PART_TYPES = ("thinking", "redacted_thinking", "reasoning", "reasoning_text")
_QUESTIONS_ONLY = re.compile(r"[^.!\n]*\?")


class ChatTurn(NamedTuple):
    speaker: str
    """Empty if the input names no speaker."""
    text: str
    is_trainable: bool = True
    """False if the message's weight is 0, so that it must not become the answer."""


def strip_reasoning(reply: str) -> str:
    """Return `reply` without a model's reasoning, whose opening tag may be in the prompt, or which may be unclosed."""
    answer = _REASONING_END.split(_REASONING_BLOCK.sub("", reply))[-1]
    return reply if answer == reply else re.sub(r"</?answer>", "", answer).strip()


def decode_json_list(value: Any) -> Any:
    """Return the list that `value` encodes, if it is a JSON array of objects or arrays in a string, or else `value`."""
    if isinstance(value, str) and re.match(r"\s*\[\s*[][{]", value):
        with suppress(ValueError):
            return json.loads(value)
    return value


def parse_history(value: Any) -> list[ChatTurn] | None:
    """Return the turns in Alpaca's `history`, or None unless it is a list of [prompt, reply] pairs or messages."""
    items = decode_json_list(value)
    if not isinstance(items, list):
        return None
    if all(isinstance(item, list) and len(item) == 2 for item in items):
        roles = ("user", "assistant")
        return parse_turns(
            [{"role": role, "content": text} for pair in items for role, text in zip(roles, pair, strict=True)]
        )
    return (
        parse_turns(items) if all(isinstance(item, dict) and item.keys() & {"role", "from"} for item in items) else None
    )


def parse_turns(messages: list[Any]) -> list[ChatTurn]:
    """Return `messages` as turns, dropping system prompts and merging consecutive messages of one speaker.

    A reply with weight 0 may be an example of bad advice, so it is dropped unless it only asks questions.

    Raises:
        ParseError: A message has no text field.
    """
    turns: list[ChatTurn] = []
    for speaker, text, is_trainable in map(_parse_message, messages):
        if speaker.lower() in _INSTRUCTION_ROLES or not text or not (is_trainable or _QUESTIONS_ONLY.fullmatch(text)):
            continue
        if turns and (turns[-1].speaker, turns[-1].is_trainable) == (speaker, is_trainable):
            text = join_nonempty(turns.pop().text, text, separator="\n")
        turns.append(ChatTurn(speaker, text, is_trainable))
    return turns


def split_consultation(turns: list[ChatTurn]) -> tuple[str, str, list[ChatTurn]]:
    """Split `turns` at the doctor's longest trainable reply.

    Returns:
        The text before that reply, the reply, and the turns after it.

    Raises:
        ParseError: The doctor never replies.
    """
    reply_indexes = [
        index for index, turn in enumerate(turns) if index and turn.speaker == "Doctor" and turn.is_trainable
    ]
    if not reply_indexes:
        raise ParseError("the conversation has no reply from an assistant or a doctor, or only ones with weight 0")
    answer_index = max(reply_indexes, key=lambda index: len(turns[index].text))
    question = turns[0].text if answer_index == 1 else format_transcript(turns[:answer_index])
    return question, turns[answer_index].text, turns[answer_index + 1 :]


def format_transcript(turns: list[ChatTurn]) -> str:
    """Return `turns` as lines of "Speaker: text"."""
    return "\n".join(join_nonempty(speaker, text, separator=": ") for speaker, text, _ in turns)


def _parse_message(message: Any) -> ChatTurn:
    if isinstance(message, str):
        return ChatTurn("", message.strip())
    if isinstance(message, dict):
        if message.get("type") in _REASONING_PART_TYPES:
            return ChatTurn("", "")
        role = str(message.get("role") or message.get("from") or message.get("speaker") or "")
        text_keys = [key for key in ("content", "value", "text", "utterance") if key in message]
        content = next((message[key] for key in text_keys if message[key]), "")
        if isinstance(content, list):
            content = join_nonempty(*(_parse_message(part).text for part in content), separator="\n")
        if text_keys and isinstance(content, str):
            if (speaker := _SPEAKERS_BY_ROLE.get(role.lower(), role)) != "Doctor":
                return ChatTurn(speaker, content.strip())
            is_trainable = not any(message.get(key) in (0, "0") for key in _WEIGHT_KEYS)
            return ChatTurn(speaker, strip_reasoning(content.strip()), is_trainable)
    raise ParseError('each message needs text, as "role" and "content", or "from" and "value"')
