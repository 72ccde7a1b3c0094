import socket

import pytest
from support.benchmark_files import write_mt_bench

from fedbridge import evaluate
from fedbridge.errors import InputError


@pytest.mark.parametrize("failure", [500, "I would rather not say.", "[[700]]"])
def test_failed_verdict_counts_as_missing_and_is_retried_by_the_next_run(tiny_llama, tmp_path, judge, failure):
    data = write_mt_bench(tmp_path)

    def run_mt_bench():
        report = evaluate("mt-bench", data, model=tiny_llama, judges=[judge.spec], max_tokens=2, out=tmp_path)
        ((cell,),) = report.tables[0].rows.values()
        return cell.value, cell.n, cell.missing

    judge.reply = lambda prompt: failure if "Double it." in prompt else "[[8]]"
    assert run_mt_bench() == (8, 1, 1)
    for file_name in ("report.md", "report.html"):
        text = (tmp_path / file_name).read_text()
        assert "1 of 2 missing" in text and "missing because arbiter" in text

    judge.reply = lambda _: "[[4]]"
    assert run_mt_bench() == ((8 + (8 + 4) / 2) / 2, 2, 0)


def test_each_judge_receives_only_its_own_credentials(tiny_llama, tmp_path, start_judge, monkeypatch):
    keyed, anonymous = start_judge("keyed"), start_judge("anonymous")
    monkeypatch.setenv("JUDGE_KEY", "sesame")
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "unrelated")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "authorization: unrelated\nX-Api-Key: unrelated")
    judges = [f"{keyed.spec}#JUDGE_KEY", anonymous.spec]

    report = evaluate("mt-bench", write_mt_bench(tmp_path), model=tiny_llama, judges=judges, max_tokens=2)

    assert {headers["authorization"] for headers in keyed.request_headers} == {"Bearer sesame"}
    assert {headers["authorization"] for headers in anonymous.request_headers} == {None}
    assert not any("unrelated" in str(headers) for headers in keyed.request_headers + anonymous.request_headers)
    assert [column.scorer for column in report.tables[0].columns] == ["keyed", "anonymous"]


def test_unreachable_judge_is_rejected_at_the_start():
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))

        with pytest.raises(InputError, match=r"the judge down can't be reached \(ConnectError\)"):
            evaluate("mt-bench", judges=[f"down@http://127.0.0.1:{unlistening.getsockname()[1]}/v1"], hub=False)
