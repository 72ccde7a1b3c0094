"""The request of the OpenAI chat completions API, and the extraction of the question from it."""

from pydantic import BaseModel

from fedbridge.errors import InvalidRequestError
from fedbridge.protocol.answers import AUTO, MAX_QUESTION_CHARACTERS, QuestionRequest
from fedbridge.text.subjects import is_follow_up

_MAX_HISTORY_TURNS = 10


class ContentPart(BaseModel):
    type: str
    text: str = ""


class ChatMessage(BaseModel):
    role: str
    content: str | list[ContentPart] | None = None

    @property
    def text(self) -> str:
        raw_text = (
            self.content if isinstance(self.content, str) else "\n".join(part.text for part in self.content or ())
        )
        return raw_text.encode(errors="replace").decode().strip()  # JSON can contain an unpaired surrogate.


class StreamOptions(BaseModel):
    include_usage: bool | None = False


class ChatRequest(BaseModel):
    model: str = AUTO
    messages: list[ChatMessage]
    stream: bool | None = False
    stream_options: StreamOptions | None = None

    def get_user_texts(self) -> tuple[str, str]:
        """Return the latest user message and the question that it follows up (or ""), without validating them."""
        latest, *previous = [message.text for message in self._list_user_messages()[:_MAX_HISTORY_TURNS]] or [""]
        earlier = (
            next((text for text in previous if text and not is_follow_up(text)), "") if is_follow_up(latest) else ""
        )
        return latest, earlier

    def parse_question(self) -> QuestionRequest:
        """Return the question, or raise `InvalidRequestError` if it is empty, too long or has attachments."""
        text, earlier = self.get_user_texts()
        content = next((message.content for message in self._list_user_messages()), None)
        if isinstance(content, list) and any(part.type != "text" for part in content):
            raise InvalidRequestError("only text can be read; send the question without attachments")
        if not text:
            raise InvalidRequestError("the question is empty; send it as the last message with the role 'user'")
        if len(text) > MAX_QUESTION_CHARACTERS:
            raise InvalidRequestError(f"the question is longer than {MAX_QUESTION_CHARACTERS} characters; shorten it")
        return QuestionRequest(text=text, earlier=earlier[:MAX_QUESTION_CHARACTERS])

    def _list_user_messages(self) -> list[ChatMessage]:
        """Return the user messages, latest first. Other roles are ignored, so they cannot override any safeguard."""
        return [message for message in reversed(self.messages) if message.role == "user"]
