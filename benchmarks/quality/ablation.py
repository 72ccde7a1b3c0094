"""Retrieval with and without mining and votes. No API switches those off, so this opens a stopped node's stores."""

from pathlib import Path

from measures import is_hit
from questions import Row

from fedbridge.answering.answer import mine_terms
from fedbridge.answering.conditions import WEIGHTS, HintWeights, search_conditions
from fedbridge.answering.model import TokenUsage
from fedbridge.client.case_store import CaseStore
from fedbridge.client.release_cache import ReleaseCache
from fedbridge.client.search_indexes import SearchIndexes
from fedbridge.client.secret import load_secret
from fedbridge.node.serving.serving_models import ServingModels
from fedbridge.node.settings import NodeSettings

_HOSPITAL = "general-1"
_SETTINGS = [
    HintWeights(0, 0),
    HintWeights(WEIGHTS.mining, 0),
    HintWeights(0, WEIGHTS.votes),
    WEIGHTS,
    HintWeights(2, 0),
    HintWeights(0, 2),
]


def build_table(demo: Path, vignettes: list[Row]) -> str:
    home = demo / "network" / "hospitals" / _HOSPITAL
    settings = NodeSettings.from_home(home)
    cases = CaseStore(home, load_secret(home), None)
    indexes = SearchIndexes(home, _HOSPITAL, cases, word_weight=settings.word_weight)
    indexes.update_indexes()
    context = indexes.context
    model = ServingModels(ReleaseCache(home, None).get_current(), settings).get_model(personal=False)
    queries = [context.query_parser.parse_query(vignette["question"], "", context.vocabulary) for vignette in vignettes]
    mined = [mine_terms(query, model, TokenUsage()) for query in queries]

    lines = ["| Mining's weight | Votes' weight | Diagnosis in the first five |", "|---|---|---|"]
    for weights in _SETTINGS:
        results = (
            search_conditions(i.text, terms, context, False, weights) for i, terms in zip(queries, mined, strict=True)
        )
        hits = [is_hit([p.document_id for p in f.knowledge], v) for f, v in zip(results, vignettes, strict=True)]
        lines.append(f"| {weights.mining:g} | {weights.votes:g} | {sum(hits) / len(hits):.2f} |")
    return "\n".join(lines)
