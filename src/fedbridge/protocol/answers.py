"""The messages that carry a question to a hospital and stream its answer back."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, TypeAdapter

from fedbridge.protocol.members import NodeState, PersonalModelVerdict, ServerState
from fedbridge.protocol.wire import Digest, WireMessage

MAX_QUESTION_CHARACTERS = 8_000
AUTO, GLOBAL = "auto", "global"

AnswerOutcome = Literal["answered", "quoted", "abstained"]


class QuestionRequest(BaseModel):
    """A validated question."""

    text: str = Field(max_length=MAX_QUESTION_CHARACTERS)
    earlier: str = Field("", max_length=MAX_QUESTION_CHARACTERS)
    """The previous question if this one is a follow-up, and otherwise empty."""


class AnswerRoute(BaseModel):
    """The hospital and model that answer a question, with the reason that the user is shown."""

    model: str
    """`GLOBAL`, or the name of the hospital whose personal model answers."""
    hospital: str
    reason: str

    @classmethod
    def choose_model(
        cls, hospital: str, verdict: PersonalModelVerdict, requested_model: str, hospital_reason: str
    ) -> Self:
        """Return the route to the personal or the global model at `hospital`.

        The personal model answers only if it was requested by name or beats the global one.

        Args:
            hospital: The hospital that answers.
            verdict: How its personal model compares with the global one.
            requested_model: The request's model: `AUTO`, `GLOBAL` or a hospital's name.
            hospital_reason: Why that hospital was chosen, as a phrase that follows its name.
        """
        if requested_model == GLOBAL:
            model, model_reason = GLOBAL, "the global model was asked for"
        elif verdict == "none":
            model, model_reason = GLOBAL, "it has no personal model yet"
        elif requested_model == hospital:
            model, model_reason = hospital, "its personal model was asked for"
        elif verdict == "better":
            model, model_reason = hospital, "its personal model beats the global one on its validation cases"
        else:
            model, model_reason = GLOBAL, "its personal model doesn't beat the global one on its validation cases"
        return cls(model=model, hospital=hospital, reason=f"{hospital} {hospital_reason}; {model_reason}")


class Citation(BaseModel):
    """A passage that an answer cites as `[n]`."""

    n: int
    kind: Literal["knowledge", "case"]
    document_id: str
    title: str
    source: str
    url: str
    text: str
    date: str = ""
    version: str = ""
    page: int | None = None
    supporting: list[str] = []
    """The spans of `text` that entail the answer, in order."""


class SentenceEvent(BaseModel):
    """The next chunk of an answer's text."""

    type: Literal["sentence"] = "sentence"
    text: str


class ResultEvent(BaseModel):
    """The last event of a successful answer."""

    type: Literal["result"] = "result"
    outcome: AnswerOutcome
    release: Digest
    retrieved: list[str]
    citations: list[Citation]
    prompt_tokens: int
    completion_tokens: int


class FailureEvent(BaseModel):
    """The last event of a failed answer. It carries only a code, because an exception's text could quote a case."""

    type: Literal["failure"] = "failure"
    code: Literal["busy", "unavailable", "internal"]


AnswerEvent = SentenceEvent | ResultEvent | FailureEvent


class AskMessage(WireMessage):
    """Asks a node to answer a question. Later messages refer to it by `id`."""

    type: Literal["ask"] = "ask"
    id: str
    route: AnswerRoute
    question: QuestionRequest


class CancelMessage(WireMessage):
    """Tells a node to stop answering the question with this `id`."""

    type: Literal["cancel"] = "cancel"
    id: str


class AnswerMessage(WireMessage):
    """One event of the answer to the question with this `id`."""

    type: Literal["answering"] = "answering"
    id: str
    event: AnswerEvent = Field(discriminator="type")


SERVER_MESSAGE_ADAPTER: TypeAdapter[ServerState | AskMessage | CancelMessage] = TypeAdapter(
    Annotated[ServerState | AskMessage | CancelMessage, Field(discriminator="type")]
)
NODE_MESSAGE_ADAPTER: TypeAdapter[NodeState | AnswerMessage] = TypeAdapter(
    Annotated[NodeState | AnswerMessage, Field(discriminator="type")]
)
