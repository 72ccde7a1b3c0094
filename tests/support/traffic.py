"""Background clients that keep importing and asking during faults, and record what the services acknowledged."""

import itertools
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import openai
from support.services import HOSPITALS, connect_as

from fedbridge.errors import (
    UnavailableError,
)
from fedbridge.ingest.upload import upload_records
from fedbridge.protocol.knowledge import DocumentList
from fedbridge.protocol.node_admin import EntryPage, StoredCase
from fedbridge.records import Case, Document

QUESTION = "What are the symptoms of asthma?"
_numbers = itertools.count()


def _make_word():
    return "vorp" + "".join("bcdfghjklm"[int(digit)] + "a" for digit in f"{next(_numbers):05}")


def make_case():
    word = _make_word()
    return Case(
        id=word, patient_id=f"{word[::-1]}", question=f"Is {word} catching?", answer="It is not, and it passes."
    )


def make_document():
    word = _make_word()
    return Document(
        id=word, title=f"{word.title()} fever", text=f"{word.title()} fever is an invented illness that passes."
    )


def list_stored_questions(home):
    node, questions, after = connect_as(home, "administrator"), set(), 0
    while entries := node.get("/v1/cases", EntryPage[StoredCase], after=after, limit=1_000).entries:
        questions, after = questions | {case.question for case in entries}, entries[-1].number
    return questions


def list_stored_documents(demo):
    return {entry.id for entry in connect_as(demo.knowledge, "curator").get("/v1/documents", DocumentList).documents}


def is_cited(demo, document, at=None, model="auto"):
    with suppress(openai.APIError):
        return document.id in demo.send_question(f"What is {document.title}?", model, at)[1]["retrieved"]


class Traffic:
    def __init__(self, demo):
        self.cases, self.documents, self.answers = defaultdict(list), [], []
        self._demo, self._stop_event, self._pool = demo, threading.Event(), ThreadPoolExecutor(3)

    def __enter__(self):
        self._futures = [
            self._pool.submit(self._repeat_action, action)
            for action in (self._add_cases, self._add_documents, self._send_question)
        ]
        return self

    def __exit__(self, *_):
        self._stop_event.set()
        for future in self._futures:
            future.result()

    def _repeat_action(self, action):
        for hospital in itertools.cycle(HOSPITALS):
            if self._stop_event.wait(0.4):
                return
            try:
                action(hospital)
            except UnavailableError:
                pass
            except openai.APIStatusError as error:
                assert error.status_code in (429, 503), error
            except (openai.APIConnectionError, httpx.TransportError):
                pass

    def _add_cases(self, hospital):
        upload_records(
            connect_as(self._demo.get_node_home(hospital), "administrator"), cases := [make_case(), make_case()]
        )
        self.cases[hospital] += cases

    def _add_documents(self, _):
        upload_records(connect_as(self._demo.knowledge, "curator"), [document := make_document()])
        self.documents.append(document)

    def _send_question(self, hospital):
        self.answers.append(self._demo.send_question(QUESTION, at=hospital if len(self.answers) % 2 else None)[1])
