import pytest

from fedbridge.errors import FedBridgeError
from fedbridge.privacy import hash_chain
from fedbridge.privacy.ledger import Ledger
from fedbridge.protocol.answers import AnswerMessage, Citation, ResultEvent
from fedbridge.protocol.rounds import DeclineReply


def test_ledger_rejects_an_answer_that_cites_a_case(tmp_path):
    ledger = Ledger(tmp_path, "server")
    citation = Citation(n=1, kind="case", document_id="1", title="", source="", url="", text="private")
    result = ResultEvent(
        outcome="quoted", release="0" * 64, retrieved=[], citations=[citation], prompt_tokens=0, completion_tokens=0
    )

    with pytest.raises(FedBridgeError, match="can't leave"):
        ledger.record_message(AnswerMessage(id="1", event=result))
    assert ledger.list_entries(0) == []


def test_hash_chain_detects_a_changed_or_missing_entry(tmp_path):
    for _ in range(3):
        Ledger(tmp_path, "server").record_message(DeclineReply(excuse="hours"))
    first, second, third = entries = Ledger(tmp_path, "server").list_entries(0)
    hash_chain.verify_chain(entries, anchor=second.chain)

    for altered in ([first, second.model_copy(update={"size": 1}), third], [first, third]):
        with pytest.raises(FedBridgeError, match="at entry 2"):
            hash_chain.verify_chain(altered)
    with pytest.raises(FedBridgeError, match="truncated"):
        hash_chain.verify_chain([first, second], anchor=third.chain)
