"""Paper 2's five metrics as the paper computed them: by ragas, with a judge. Texts are embedded locally."""

# ragas is an optional extra, so it may be missing when types are checked.
# mypy: disable-error-code="import-not-found, misc"

import asyncio
import math
import os
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from pydantic import BaseModel

from fedbridge.evaluation.metrics.answer_quality import ENCODER_LABEL
from fedbridge.evaluation.metrics.judge_client import MAX_CONCURRENT_REQUESTS, JudgeClient, JudgePrompt
from fedbridge.models.hub import ENCODER
from fedbridge.retrieval.embedding import get_shared_encoder

# Disable telemetry. ragas reads this variable once, so it is set before the import.
os.environ["RAGAS_DO_NOT_TRACK"] = "true"

from ragas.embeddings.base import BaseRagasEmbedding
from ragas.llms.base import InstructorBaseRagasLLM
from ragas.metrics import collections as metrics


class RagasScorer:
    """An `AnswerScorer` that uses ragas's metrics with one judge."""

    note = "Scored by ragas, as in the paper, which names neither its judge nor its embeddings."
    max_concurrency = MAX_CONCURRENT_REQUESTS

    def __init__(self, judge: JudgeClient) -> None:
        self.cache_identity: object = (version("ragas"), judge.model, judge.url, ENCODER)
        self.model_labels = [f"ragas with {name}" for name in (*[judge.model] * 3, ENCODER_LABEL, judge.model)]
        self._judge = judge
        self._llm = _RagasLlm(judge)
        self._embeddings = _RagasEmbeddings()

    def score_context_recall(self, question: str, reference: str, contexts: Sequence[str]) -> float | None:
        metric = metrics.ContextRecall(self._llm)
        return self._run_metric(metric, user_input=question, reference=reference, retrieved_contexts=list(contexts))

    def score_factual_correctness(self, answer: str, reference: str) -> float | None:
        return self._run_metric(metrics.FactualCorrectness(self._llm), response=answer, reference=reference)

    def score_faithfulness(self, question: str, answer: str, contexts: Sequence[str]) -> float | None:
        metric = metrics.Faithfulness(self._llm)
        return self._run_metric(metric, user_input=question, response=answer, retrieved_contexts=list(contexts))

    def score_semantic_similarity(self, answer: str, reference: str) -> float | None:
        return self._run_metric(metrics.SemanticSimilarity(self._embeddings), response=answer, reference=reference)

    def score_answer_relevancy(self, question: str, answer: str) -> float | None:
        # `strictness` is the number of generated questions, which at temperature 0 would be identical.
        metric = metrics.AnswerRelevancy(self._llm, self._embeddings, strictness=1)
        return self._run_metric(metric, user_input=question, response=answer)

    def _run_metric(self, metric: Any, **sample: object) -> float | None:
        value = self._judge.try_verdict(lambda: float(asyncio.run(metric.ascore(**sample)).value))
        return None if value is None or math.isnan(value) else value


class _RagasLlm(InstructorBaseRagasLLM):
    """ragas's prompts include their JSON schema, so the server needn't support structured output."""

    def __init__(self, judge: JudgeClient) -> None:
        self._judge = judge

    def generate[M: BaseModel](self, prompt: str, response_model: type[M]) -> M:
        reply = self._judge.request_reply(JudgePrompt("", prompt)).rpartition("</think>")[2]
        verdict = response_model.model_validate_json(reply[reply.index("{") : reply.rindex("}") + 1])
        if any(field in ("", []) for field in verdict.model_dump().values()):
            raise ValueError("the verdict has an empty field")  # ragas would score it as zero.
        return verdict

    async def agenerate[M: BaseModel](self, prompt: str, response_model: type[M]) -> M:
        return self.generate(prompt, response_model)


class _RagasEmbeddings(BaseRagasEmbedding):
    def embed_text(self, text: str, **_: object) -> list[float]:
        return list(map(float, get_shared_encoder(ENCODER).embed_texts([text])[0]))

    async def aembed_text(self, text: str, **_: object) -> list[float]:
        return self.embed_text(text)
