"""The outbound ledger. Every payload that leaves a node is encoded here, and recorded before it is sent.

A node's transports accept only `RecordedBytes`, which only `Ledger` creates.
"""

from datetime import UTC, datetime
from pathlib import Path
from typing import NewType

import numpy as np

from fedbridge.errors import FedBridgeError
from fedbridge.federation import adapters
from fedbridge.federation.adapters import Adapter
from fedbridge.privacy.hash_chain import compute_chain_hash
from fedbridge.protocol.answers import AnswerMessage, ResultEvent
from fedbridge.protocol.members import EnrolmentRequest, ErasureReceipt, NodeState
from fedbridge.protocol.node_admin import LedgerEntry
from fedbridge.protocol.rounds import DeclineReply, EvaluateReply, TaskReply, TrainReply
from fedbridge.protocol.wire import WireMessage, compute_digest
from fedbridge.runtime.database import Database

RecordedBytes = NewType("RecordedBytes", bytes)

_ENTRY_KINDS: dict[type[WireMessage], str] = {
    EnrolmentRequest: "enrolment",
    NodeState: "profile",
    ErasureReceipt: "erasures",
    TrainReply: "metrics",
    EvaluateReply: "metrics",
    DeclineReply: "metrics",
    AnswerMessage: "answer",
}
LEDGER_FILE = "ledger.sqlite"
_SCHEMA = """
CREATE TABLE entries (
    number INTEGER PRIMARY KEY, time TEXT NOT NULL, kind TEXT NOT NULL, size INTEGER NOT NULL,
    digest TEXT NOT NULL, recipient TEXT NOT NULL, chain TEXT NOT NULL
)
"""


def encode_update(update: Adapter) -> bytes:
    """Return `update` in its wire format, as float16."""
    return adapters.encode_adapter(update, np.float16)


class Ledger:
    """The append-only record, in the directory `home`, of the payloads that are sent to `recipient`."""

    def __init__(self, home: Path, recipient: str) -> None:
        self._database = Database(home / LEDGER_FILE, [_SCHEMA])
        self._recipient = recipient

    def record_message(
        self, message: EnrolmentRequest | NodeState | ErasureReceipt | TaskReply | AnswerMessage
    ) -> RecordedBytes:
        """Encode `message`, append its entry, and return the bytes to send.

        Raises:
            FedBridgeError: `message` is an answer that cites a case.
        """
        event = message.event if isinstance(message, AnswerMessage) else None
        if isinstance(event, ResultEvent) and any(citation.kind == "case" for citation in event.citations):
            raise FedBridgeError("an answer that cites a case can't leave the hospital")
        return self._append_entry(_ENTRY_KINDS[type(message)], message.encode())

    def record_update(self, update: Adapter) -> RecordedBytes:
        """Encode the adapter `update`, append its entry, and return the bytes to send."""
        return self._append_entry("adapter", encode_update(update))

    def list_entries(self, after_number: int, limit: int = 10_000) -> list[LedgerEntry]:
        """Return up to `limit` entries whose number is greater than `after_number`, oldest first."""
        rows = self._database.execute_sql(
            "SELECT * FROM entries WHERE number > ? ORDER BY number LIMIT ?", after_number, limit
        )
        return [LedgerEntry(**row) for row in rows]

    def _append_entry(self, kind: str, content: bytes) -> RecordedBytes:
        fields = {"kind": kind, "size": len(content), "digest": compute_digest(content), "recipient": self._recipient}
        with self._database.open_transaction():
            last_row = self._database.fetch_row("SELECT number, chain FROM entries ORDER BY 1 DESC LIMIT 1")
            number, previous_hash = last_row or (0, "")
            entry = LedgerEntry.model_validate(
                fields | {"number": number + 1, "time": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"}
            )
            entry.chain = compute_chain_hash(previous_hash, entry)
            self._database.execute_sql("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?)", *entry.model_dump().values())
        return RecordedBytes(content)
