"""The answering pipeline: parse, mine, retrieve, generate, verify (paper 1, eq. 5 to 7).

`answer_question` streams one answer. Its steps are public, and only mining and generation need the language model,
so evaluation runs the same steps over many questions and batches the model calls between them.
"""

from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass

from fedbridge.answering import prompts
from fedbridge.answering.citations import CitationBuilder
from fedbridge.answering.conditions import search_conditions
from fedbridge.answering.context import RetrievalContext
from fedbridge.answering.evidence import Statement, select_for_conditions, select_for_subject
from fedbridge.answering.model import DomainModel, TokenUsage
from fedbridge.answering.question import ParsedQuery
from fedbridge.answering.search import MatchLevel, SearchResult, search_subject
from fedbridge.answering.verifier import verify_sentence
from fedbridge.errors import FedBridgeError
from fedbridge.protocol.answers import AnswerOutcome, QuestionRequest, ResultEvent, SentenceEvent

type CaseAccessCallback = Callable[[str], None]
"""Receives the id of each case before a signed-in clinician is shown its text."""
type SentenceStream = Generator[SentenceEvent, None, AnswerOutcome]

ABSTENTION = "I can't answer that from my sources. Please ask a clinician."
ENGLISH_ONLY = "I can only read questions in English, so I can't answer this one, or tell whether it is urgent."
INEXACT_MATCH_WARNING = "None of my sources is about exactly that, so check that these ones apply."
NO_DIAGNOSIS_WARNING = (
    "I can't tell what is causing this. These are conditions to discuss with a clinician, not a diagnosis:"
)

MAX_MINING_TOKENS = 16
MAX_ANSWER_TOKENS = 200
_MAX_UNSUPPORTED_SENTENCES = 2  # After this many, the model has drifted from its sources, and generation stops.


@dataclass(frozen=True)
class RetrievedEvidence:
    search_result: SearchResult
    statements: list[Statement]
    """The statements of `search_result` that the answer may cite. With none, it abstains."""


def answer_question(
    question: QuestionRequest, on_case_access: CaseAccessCallback | None, model: DomainModel, context: RetrievalContext
) -> Iterator[SentenceEvent | ResultEvent]:
    """Yield each verified sentence of the answer to `question`, and then the result.

    Args:
        question: The question, with the user's earlier message.
        on_case_access: A signed-in clinician's access log. None for the public, whose answers never cite a case.
        model: The language model that mines search terms and drafts the answer.
        context: The corpora to search, and the models that rerank and verify.
    """
    usage, citations = TokenUsage(), CitationBuilder(on_case_access or _reject_case_access)
    query = parse_question(question.text, question.earlier, context)
    mined_terms = mine_terms(query, model, usage) if query.describes_symptoms else ""
    evidence = retrieve_evidence(query, mined_terms, context, with_cases=on_case_access is not None)
    prompt = build_draft_prompt(query, evidence)
    draft = model.generate_sentences(prompt, MAX_ANSWER_TOKENS, usage) if prompt else ()
    outcome = yield from compose_answer(query, evidence, draft, context, citations)
    yield ResultEvent(
        outcome=outcome,
        release=model.release,
        retrieved=list(dict.fromkeys(passage.document_id for passage in evidence.search_result.knowledge)),
        citations=citations.list_citations(),
        prompt_tokens=usage.prompt_tokens,
        completion_tokens=usage.completion_tokens,
    )


def parse_question(text: str, earlier_text: str, context: RetrievalContext) -> ParsedQuery:
    """Correct the spelling of `text`, resolve it against `earlier_text`, and find its subject."""
    return context.query_parser.parse_query(text, earlier_text, context.vocabulary)


def mine_terms(query: ParsedQuery, model: DomainModel, usage: TokenUsage) -> str:
    """Return the medical terms that `model` predicts for `query`. Only a description of symptoms needs them."""
    return " ".join(model.generate_sentences(prompts.build_mining_prompt(query.text), MAX_MINING_TOKENS, usage))


def retrieve_evidence(
    query: ParsedQuery, mined_terms: str, context: RetrievalContext, *, with_cases: bool
) -> RetrievedEvidence:
    """Search for the conditions or the subject of `query`, and select the statements that an answer may cite."""
    if query.describes_symptoms:
        search_result = search_conditions(query.text, mined_terms, context, with_cases)
        return RetrievedEvidence(search_result, select_for_conditions(query.text, search_result))
    search_result = search_subject(query, context, with_cases)
    return RetrievedEvidence(search_result, select_for_subject(query, search_result, context))


def build_draft_prompt(query: ParsedQuery, evidence: RetrievedEvidence) -> str | None:
    """Return the prompt for drafting an answer from `evidence`, or None if the answer needs no draft.

    Conditions are only quoted, because a model's own wording could read as a diagnosis.
    """
    if query.describes_symptoms or not evidence.statements:
        return None
    knowledge = [statement.text for statement in evidence.statements if statement.passage.kind == "knowledge"]
    cases = [statement.text for statement in evidence.statements if statement.passage.kind == "case"]
    return prompts.build_answer_prompt(query.text, knowledge, cases)


def compose_answer(
    query: ParsedQuery,
    evidence: RetrievedEvidence,
    draft: Iterable[str],
    context: RetrievalContext,
    citations: CitationBuilder,
) -> SentenceStream:
    """Yield the text to show, and return the outcome. The sentences of `draft` are read only as far as needed."""
    outcome: AnswerOutcome
    if not evidence.statements:
        outcome = "abstained"
    elif query.describes_symptoms:
        outcome = yield from _list_conditions(evidence, citations)
    else:
        outcome = yield from _verify_draft(draft, evidence, context, citations)

    if outcome == "abstained":
        yield SentenceEvent(text=ENGLISH_ONLY if query.foreign else ABSTENTION)
    elif query.typos:
        corrections = ", ".join(f"\u201c{typo}\u201d as \u201c{word}\u201d" for word, typo in query.typos.items())
        yield SentenceEvent(text=f"\n\nI read {corrections}.")
    return outcome


def _list_conditions(evidence: RetrievedEvidence, citations: CitationBuilder) -> SentenceStream:
    yield SentenceEvent(text=f"{NO_DIAGNOSIS_WARNING}\n")
    yield from map(citations.format_condition, evidence.statements)
    return "quoted"


def _verify_draft(
    draft: Iterable[str], evidence: RetrievedEvidence, context: RetrievalContext, citations: CitationBuilder
) -> SentenceStream:
    """Yield each sentence of `draft` that `evidence` entails, and then quote the essential statements it omitted."""
    statements, match_level = evidence.statements, evidence.search_result.match_level
    if match_level in (MatchLevel.KIND, MatchLevel.MENTION):
        yield SentenceEvent(text=f"{INEXACT_MATCH_WARNING}\n\n")
    # The model may overrule the search only if no title names the subject.
    may_abstain = match_level == MatchLevel.TOPIC and not evidence.search_result.cases
    uncited, unsupported_count = list(statements), 0
    for sentence in draft:
        if sentence == prompts.NO_ANSWER and may_abstain and uncited == statements:
            return "abstained"
        if verified := verify_sentence(sentence, statements, context.entailment):
            source, text = verified
            if source in uncited:
                uncited.remove(source)
                yield citations.format_generated(text, source)
        else:
            unsupported_count += 1
        if unsupported_count == _MAX_UNSUPPORTED_SENTENCES or not uncited:
            break
    nothing_cited = uncited == statements
    yield from (citations.format_quote(source) for source in uncited if source.essential or nothing_cited)
    return "quoted" if nothing_cited else "answered"


def _reject_case_access(_case_id: str) -> None:
    raise FedBridgeError("a case was about to be cited to the public")
