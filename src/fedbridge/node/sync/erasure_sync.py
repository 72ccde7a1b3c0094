"""Keep an encrypted copy of the node's erasures at the server, and use it to check a restored backup."""

import threading

from fedbridge.client.case_store import CaseStore
from fedbridge.node.admin.erasure import PatientEraser
from fedbridge.node.approval_store import ApprovalStore
from fedbridge.node.connection.server_client import ServerClient
from fedbridge.node.connection.server_connection import ServerConnection
from fedbridge.privacy.erasure_blocklist import Erasures
from fedbridge.privacy.erasure_receipts import decrypt_erasures, encrypt_erasures
from fedbridge.privacy.ledger import Ledger
from fedbridge.protocol.members import ErasureReceipt, ServerState

_DIGESTS_PER_RECEIPT = 10_000


class ReceiptExchange:
    """The receipts that `server` keeps for this hospital, whose key is `secret`.

    Attributes:
        erasures: The content of the receipts that were fetched.
        is_intact: Whether all of those could be decrypted.
    """

    def __init__(self, server: ServerClient, ledger: Ledger, secret: bytes) -> None:
        self._server = server
        self._ledger = ledger
        self._secret = secret
        self._reset_receipts()

    def fetch_receipts(self, state: ServerState) -> None:
        """Bring `erasures` up to date with the server whose state is `state`."""
        if (receipt_count := state.erasure_receipts or 0) < self._fetched_count:
            self._reset_receipts()  # The server may have been restored from a backup.
        while self._fetched_count < receipt_count:
            if not (receipts := self._server.fetch_erasure_receipts(self._fetched_count)):
                self.is_intact = False
                return
            for receipt in receipts:
                erasures = decrypt_erasures(receipt, self._secret)
                self.is_intact &= erasures is not None
                self.erasures.add_erasures(erasures or Erasures())
            self._fetched_count += len(receipts)

    def send_receipts(self, erasures: Erasures) -> None:
        """Send a receipt for those of `erasures` that have none."""
        for part in erasures.subtract_erasures(self.erasures).iter_parts(_DIGESTS_PER_RECEIPT):
            self._send_message(ErasureReceipt(receipt=encrypt_erasures(part, self._secret)))
            self.erasures.add_erasures(part)

    def confirm_count(self, erasure_count: int) -> None:
        """Tell the server that it has a receipt for all `erasure_count` erased patients."""
        self._send_message(ErasureReceipt(erasures=erasure_count))

    def _send_message(self, message: ErasureReceipt) -> None:
        self._server.send_erasure_receipt(self._ledger.record_message(message))

    def _reset_receipts(self) -> None:
        self.erasures = Erasures()
        self.is_intact = True
        self._fetched_count: int = 0


class ErasureSync:
    """Sends each erasure's receipt, and lifts the hold on restored cases once the same patients are erased again."""

    def __init__(
        self,
        connection: ServerConnection,
        receipts: ReceiptExchange,
        approvals: ApprovalStore,
        cases: CaseStore,
        eraser: PatientEraser,
    ) -> None:
        self._connection = connection
        self._receipts = receipts
        self._approvals = approvals
        self._cases = cases
        self._eraser = eraser
        self._lock = threading.RLock()

    def sync_erasures(self) -> None:
        """Exchange receipts with the server, if it is connected, and clear the `restored` flag if they allow it."""
        with self._lock:
            if not (state := self._connection.state):
                return
            self._receipts.fetch_receipts(state)
            if not self._approvals.current.restored:
                self.apply_receipts()
            elif self._are_erasures_repeated(state):
                self.apply_receipts()
                self._eraser.finish_erasure()  # This waits for an erasure in progress.
                self._approvals.update_approvals(restored=False)
            if state.erasure_receipts is not None:
                self._send_receipts(state)

    def apply_receipts(self) -> None:
        """Apply every erasure that the server has a receipt for, with the identifiers that a backup may lack."""
        with self._lock:
            if state := self._connection.state:
                self._receipts.fetch_receipts(state)
            if missing := self._receipts.erasures.subtract_erasures(self._cases.erased.erasures):
                self._eraser.apply_erasures(missing)

    def _are_erasures_repeated(self, state: ServerState) -> bool:
        # An erasure that the server only counted can't be compared, so it must predate the backup.
        is_comparable = state.erasures <= max(state.receipted_erasures, self._cases.erased.restored_count)
        unrepeated_count = self._cases.erasure_registry.count_unrepeated(self._receipts.erasures)
        return is_comparable and self._receipts.is_intact and not unrepeated_count

    def _send_receipts(self, state: ServerState) -> None:
        erasure_count = self._cases.erased.patient_count  # Read first, so that the receipts cover it.
        self._receipts.send_receipts(self._cases.erased.erasures)
        is_confirmed = state.erasures == state.receipted_erasures == erasure_count
        if not (is_confirmed or self._approvals.current.restored):
            self._receipts.confirm_count(erasure_count)
