"""The ledger's hash chain. An entry's hash covers all earlier entries, so a modification or deletion is detectable."""

import json
from collections.abc import Sequence

from fedbridge.errors import ConflictError
from fedbridge.protocol.node_admin import LedgerEntry
from fedbridge.protocol.wire import compute_digest


def compute_chain_hash(previous_hash: str, entry: LedgerEntry) -> str:
    """Return the chain hash of `entry`. `previous_hash` is that of the preceding entry, or "" for the first."""
    fields = [previous_hash, entry.number, entry.time, entry.kind, entry.size, entry.digest, entry.recipient]
    return compute_digest(json.dumps(fields, separators=(",", ":")).encode())


def verify_chain(entries: Sequence[LedgerEntry], anchor: str = "") -> None:
    """Check the hash chain of a complete ledger.

    Args:
        entries: Every entry, in order.
        anchor: A chain hash that was recorded earlier. Without it, a truncated or fully rewritten chain passes.

    Raises:
        ConflictError: An entry was modified or deleted, or no entry has the hash `anchor`.
    """
    previous_hash = ""
    for number, entry in enumerate(entries, start=1):
        if entry.number != number or entry.chain != compute_chain_hash(previous_hash, entry):
            raise ConflictError(f"the ledger has been altered at entry {number}")
        previous_hash = entry.chain
    if anchor and anchor not in (entry.chain for entry in entries):
        raise ConflictError("no entry has the anchor hash, so the ledger has been truncated or rewritten")
