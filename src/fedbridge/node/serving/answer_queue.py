"""A bounded queue of questions, and the worker threads that answer them."""

import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from fedbridge.answering.answer import CaseAccessCallback, answer_question
from fedbridge.answering.context import RetrievalContext
from fedbridge.answering.model import DomainModel
from fedbridge.client.search_indexes import SearchIndexes
from fedbridge.node.approval_store import ApprovalStore
from fedbridge.node.connection.server_connection import EventCallback
from fedbridge.node.sync.release_sync import ReleaseSync
from fedbridge.protocol.answers import GLOBAL, AskMessage, FailureEvent, QuestionRequest

log = logging.getLogger(__name__)

_MAX_PENDING_QUESTIONS = 32


class AnswerQueue:
    """Answers up to `max_concurrency` questions at a time, each with the release that is serving when it starts."""

    def __init__(
        self, release_sync: ReleaseSync, indexes: SearchIndexes, approvals: ApprovalStore, max_concurrency: int
    ) -> None:
        self._release_sync = release_sync
        self._indexes = indexes
        self._approvals = approvals
        self._capacity = threading.Semaphore(_MAX_PENDING_QUESTIONS)
        self._executor = ThreadPoolExecutor(max_concurrency, "answers")

    def submit_question(
        self, question: QuestionRequest, on_case_access: CaseAccessCallback | None, personal: bool, emit: EventCallback
    ) -> threading.Event:
        """Queue `question`, and return an event that cancels its answer.

        Args:
            question: What to answer.
            on_case_access: Records each case that a clinician is shown. None for the public, who are shown no case.
            personal: Whether to use the hospital's personal model, not the global one.
            emit: Receives each of the answer's events, on a worker thread. A full queue emits a failure immediately.
        """
        cancelled = threading.Event()

        def run_answer() -> None:
            try:
                if cancelled.is_set():
                    return
                if not (inputs := self._get_inputs(personal)):
                    emit(FailureEvent(code="unavailable"))
                    return
                for event in answer_question(question, on_case_access, *inputs):
                    if cancelled.is_set():
                        return
                    emit(event)
            except Exception:
                log.exception("an answer failed")
                emit(FailureEvent(code="internal"))
            finally:
                self._capacity.release()

        if self._capacity.acquire(blocking=False):
            self._executor.submit(run_answer)
        else:
            emit(FailureEvent(code="busy"))
        return cancelled

    def submit_gateway_question(self, ask: AskMessage, emit: EventCallback) -> threading.Event:
        """Submit `ask` as a public question. Unless the gateway's questions are approved, `emit` a failure."""
        if not self._approvals.answers_gateway:
            emit(FailureEvent(code="unavailable"))
            return threading.Event()
        return self.submit_question(ask.question, None, ask.route.model != GLOBAL, emit)

    def _get_inputs(self, personal: bool) -> tuple[DomainModel, RetrievalContext] | None:
        """Return the model and the context to answer with, or None while the node isn't ready."""
        models, context = self._release_sync.models, self._indexes.context
        if not (models and context):
            return None
        if self._approvals.current.restored:  # The cases and the personal model may include erased patients.
            personal = False
            context = replace(context, cases=replace(context.cases, load_passages=lambda _: []))
        return models.get_model(personal), replace(context, retriever=models.get_retriever(self._indexes.encoder))
