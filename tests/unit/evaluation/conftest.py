import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from fedbridge.evaluation.config import EvaluationOptions
from fedbridge.evaluation.context import EvaluationContext


class MockJudge(ThreadingHTTPServer):
    """An OpenAI-compatible server on loopback. `reply(prompt)` returns the reply's text, or an error status."""

    def __init__(self, model):
        super().__init__(("127.0.0.1", 0), _CompletionHandler)
        self.spec = f"{model}@http://127.0.0.1:{self.server_port}/v1"
        self.reply = _format_constant_verdict
        self.prompts = []
        self.request_headers = []


class _CompletionHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        prompt = "\n".join(message["content"] for message in request["messages"])
        self.server.prompts.append(prompt)
        self.server.request_headers.append(self.headers)
        reply = self.server.reply(prompt) if self.path == "/v1/chat/completions" else 404
        self.send_response(reply if isinstance(reply, int) else 200)
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": {"role": "assistant", "content": reply}}]}).encode())

    def log_message(self, *_):
        pass


def _format_constant_verdict(prompt):
    """Score each consultation answer 70, and each MT-Bench turn 7."""
    answers = re.findall(r"<answer-\d>", prompt)
    return f"[[{', '.join(['70'] * len(answers))}]]" if answers else "[[7]]"


@pytest.fixture
def start_judge():
    servers = []

    def start_server(model="arbiter"):
        server = MockJudge(model)
        servers.append(server)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        return server

    yield start_server
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def judge(start_judge):
    return start_judge()


@pytest.fixture
def create_context(tmp_path):
    def create_with_judges(*judges):
        options = EvaluationOptions(judges=[judge.spec for judge in judges], precision="fp32")
        return EvaluationContext.from_options(options, tmp_path, lambda *_: None)

    return create_with_judges
