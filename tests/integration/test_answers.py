import json
import re

import httpx
import openai
import pytest
from support.demo_process import read_ledger, run_fedbridge, wait_until, write_jsonl

CANCER = "What are the symptoms of breast cancer?"


def test_the_openai_client_gets_a_cited_answer(demo):
    text, details = demo.send_question(CANCER)

    body, sources = text.split("\n\nSources\n")
    cited = {citation["n"]: citation for citation in details["citations"]}
    quotes = re.findall(r"\u201c(.+?)\u201d \[(\d)\]", body)
    assert details["outcome"] == "quoted"  # The tiny model generates noise, and none of it is shown.
    assert body == " ".join(f"\u201c{quote}\u201d [{n}]" for quote, n in quotes)
    assert all(quote in cited[int(n)]["text"] for quote, n in quotes)
    assert details["retrieved"][0] == cited[1]["document_id"] == "breast-cancer"
    assert sources.startswith("[1] Breast cancer")


def test_a_streamed_answer_is_the_same_answer(demo):
    parts = [{"type": "text", "text": CANCER}]
    chunks = list(
        demo.create_client().chat.completions.create(
            model="auto", messages=[{"role": "user", "content": parts}], stream=True
        )
    )

    assert len(chunks) >= 2
    assert ("".join(chunk.choices[0].delta.content for chunk in chunks), chunks[-1].fedbridge) == demo.send_question(
        CANCER
    )
    assert chunks[-1].choices[0].finish_reason == "stop"


def test_the_base_model_answers_while_the_first_round_trains(demo):
    answer = demo.snapshot.first_answer

    assert answer["citations"][0]["document_id"] == "asthma"
    assert demo.snapshot.get_release("oncology", answer["release"]).manifest.round == 0


@pytest.mark.parametrize("question", [CANCER, "Is chemotherapy used for lymphoma?", "How is cancer treated?"])
def test_a_cancer_question_goes_to_the_oncology_hospital(demo, question):
    assert demo.send_question(question)[1]["route"]["hospital"] == "oncology"


def test_routing_alone_sends_the_question_nowhere(demo):
    def count_sent_answers():
        return sum(entry["kind"] == "answer" for entry in read_ledger(demo.get_node_home("oncology")))

    before = count_sent_answers()
    routed = demo.create_client().post(
        "/route", body={"messages": [{"role": "user", "content": CANCER}]}, cast_to=object
    )
    assert count_sent_answers() == before
    assert routed == {"route": demo.send_question(CANCER)[1]["route"], "emergency": False}
    assert count_sent_answers() > before


def test_each_model_of_the_pool_can_be_requested(demo):
    names = [model.id for model in demo.create_client().models.list()]

    assert names == ["auto", "global", "general-1", "general-2", "oncology"]
    assert [demo.send_question(CANCER, name)[1]["route"]["model"] for name in names[1:]] == names[1:]


def test_a_question_without_a_source_is_not_answered(demo):
    text, details = demo.send_question("Who won the football league last year?")

    assert (details["outcome"], details["citations"]) == ("abstained", [])
    assert "can't answer" in text
    assert text.endswith("call your local emergency number.")


@pytest.mark.parametrize("at", [None, "oncology"])
def test_an_emergency_notice_precedes_the_answer(demo, at):
    text, details = demo.send_question("I have crushing chest pain spreading to my arm, and I am sweating.", at=at)

    assert text.startswith("This may be an emergency.")
    assert (details["emergency"], "heart-attack" in details["retrieved"][:3]) == (True, True)


def test_a_follow_up_goes_to_the_same_subject_and_hospital(demo):
    turns = [("user", CANCER), ("assistant", "A lump."), ("user", "How is it treated?")]

    reply = demo.create_client().chat.completions.create(
        model="auto", messages=[{"role": r, "content": c} for r, c in turns]
    )

    assert "Treatment for breast cancer" in reply.choices[0].message.content
    assert reply.fedbridge["route"]["hospital"] == "oncology"


def test_only_a_hospitals_own_clinicians_see_its_cases(demo, canary):
    question = "What is breast cancer?"

    text, details = demo.send_question(question, at="oncology")
    assert "In a similar case" in text
    assert any(citation["kind"] == "case" and canary in citation["text"] for citation in details["citations"])

    public = demo.send_question(question, model="oncology")
    assert {citation["kind"] for citation in public[1]["citations"]} == {"knowledge"}
    assert canary not in json.dumps(public)


@pytest.mark.parametrize("at", [None, "oncology"])
@pytest.mark.parametrize(
    ("model", "content", "status"),
    [("auto", " ", 400), ("auto", "secret " * 2_000, 400), ("auto", {"secret": 1}, 400), ("secret", "Hello?", 404)],
    ids=["empty", "long", "malformed", "unknown model"],
)
def test_a_bad_question_is_refused_without_an_echo(demo, at, model, content, status):
    with pytest.raises(openai.APIStatusError) as error:
        demo.send_question(content, model, at)

    assert error.value.status_code == status
    assert "secret" not in error.value.response.text


def test_a_huge_request_is_refused(demo):
    assert httpx.post(demo.directory["gateway"]["url"] + "/v1/route", content=b" " * (2 << 20)).status_code == 413


def test_hospitals_follow_a_documents_arrival_change_and_removal(demo, tmp_path):
    def list_cited_texts():
        return [
            c["text"]
            for c in demo.send_question("What causes scurvy?", at="general-1")[1]["citations"]
            if c["document_id"] == "s"
        ]

    for text, summary in [
        ("Scurvy is caused by a poor diet.", "1 added"),
        ("Scurvy is caused by lack of vitamin C.", "1 replaced"),
    ]:
        path = write_jsonl(tmp_path / "new.jsonl", [{"id": "s", "title": "Scurvy", "text": text}])
        assert summary in run_fedbridge("knowledge", "import", path, "--home", demo.home).stdout
        wait_until(lambda text=text: list_cited_texts() == [text], timeout=60)
    assert "1 unchanged" in run_fedbridge("knowledge", "import", path, "--home", demo.home).stdout

    run_fedbridge("knowledge", "remove", "s", "--home", demo.home)
    wait_until(lambda: list_cited_texts() == [], timeout=60)


def test_the_ask_command_prints_the_answer_and_the_model(demo):
    printed = run_fedbridge("ask", CANCER, "--home", demo.home).stdout

    assert printed.startswith(demo.send_question(CANCER)[0])
    assert "oncology sees the most cases" in printed
