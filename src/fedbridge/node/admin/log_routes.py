"""The administrator's routes for the ledger and the access log."""

from fastapi import APIRouter

from fedbridge.node.admin.pagination import MAX_ENTRY_NUMBER, EntryNumber, list_entries_before
from fedbridge.privacy import hash_chain
from fedbridge.privacy.access_log import AccessLog
from fedbridge.privacy.ledger import Ledger
from fedbridge.protocol.node_admin import AccessLogEntry, EntryPage, LedgerEntry, LedgerVerification


def create_log_router(ledger: Ledger, access_log: AccessLog) -> APIRouter:
    """Return the routes. The caller adds the prefix and the role check."""
    router = APIRouter()

    @router.get("/ledger")
    def list_ledger_entries(after: EntryNumber = 0) -> EntryPage[LedgerEntry]:
        return EntryPage(entries=ledger.list_entries(after))

    @router.get("/ledger/latest")
    def list_latest_ledger_entries(before: EntryNumber = MAX_ENTRY_NUMBER) -> EntryPage[LedgerEntry]:
        return EntryPage(entries=list_entries_before(ledger.list_entries, before))

    @router.get("/ledger/verified")
    def verify_ledger(anchor: str = "") -> LedgerVerification:
        hash_chain.verify_chain(entries := ledger.list_entries(0, MAX_ENTRY_NUMBER), anchor)
        return LedgerVerification(entries=len(entries), link=entries[-1].chain if entries else "")

    @router.get("/reads")
    def list_accesses(after: EntryNumber = 0) -> EntryPage[AccessLogEntry]:
        return EntryPage(entries=access_log.list_entries(after))

    @router.get("/reads/latest")
    def list_latest_accesses(before: EntryNumber = MAX_ENTRY_NUMBER) -> EntryPage[AccessLogEntry]:
        return EntryPage(entries=list_entries_before(access_log.list_entries, before))

    return router
