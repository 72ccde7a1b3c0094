"""The client of an LLM judge. A failed verdict is None and isn't cached, so the next run requests it again."""

import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import httpx2
import openai
from openai.types.chat import ChatCompletionMessageParam

from fedbridge.errors import InputError
from fedbridge.evaluation.config import Judge
from fedbridge.evaluation.datasets.sources import MissingInputError
from fedbridge.evaluation.result_cache import ResultCache

MAX_CONCURRENT_REQUESTS = 8
_MAX_RETRIES = 2
_TIMEOUT = httpx2.Timeout(300, connect=10)


class JudgePrompt(NamedTuple):
    system: str
    user: str


class JudgeRequestError(Exception):
    """A request failed. The message quotes nothing that was sent or received."""

    def __init__(self, cause: str, *, is_permanent: bool = False) -> None:
        super().__init__(cause)
        self.is_permanent = is_permanent


class JudgeClient:
    def __init__(self, judge: Judge, results: ResultCache) -> None:
        api_key = os.environ.get(judge.key_variable, "").strip()
        if judge.key_variable and not api_key:
            # The variable isn't named, in case the user wrote the key itself after "#".
            raise InputError(f"the key variable of the judge {judge.model} is empty; set it to the judge's API key")
        self.model, self.url = judge.model, judge.url
        self.failure_counts: Counter[str] = Counter()
        self._results = results
        self._headers = _build_credential_headers(api_key)
        self._client = openai.OpenAI(
            base_url=judge.url,
            api_key=api_key or "unused",  # Without a value, the library would read OPENAI_API_KEY.
            timeout=_TIMEOUT,
            max_retries=_MAX_RETRIES,
            # A request to loopback must not go through a proxy, and no request may follow a redirect to another host.
            http_client=httpx2.Client(trust_env=judge.is_remote, follow_redirects=False),
        )

    def check_connection(self) -> None:
        """Raise `InputError` for a wrong URL, key or model name now, and not after hours of training."""
        try:
            self.request_reply(JudgePrompt("", "Reply with one word."))
        except JudgeRequestError as error:
            if error.is_permanent:
                raise InputError(f"the judge {self.model} {error}; check its name, URL and key") from None

    def collect_verdicts(
        self, prompts: Sequence[JudgePrompt], parse_reply: Callable[[str], object], label: str
    ) -> list[Any]:
        """Return the cached or new verdict for each of `prompts`, or None where it failed.

        Args:
            prompts: The requests, which are sent concurrently.
            parse_reply: Returns a reply's JSON-serializable verdict, or raises `ValueError` if it has none.
            label: What is being judged, for progress reports.
        """

        def request_verdict(prompt: JudgePrompt) -> object:
            return self.try_verdict(lambda: parse_reply(self.request_reply(prompt)))

        with ThreadPoolExecutor(MAX_CONCURRENT_REQUESTS) as pool:
            return self._results.map_items(
                lambda batch: pool.map(request_verdict, batch),
                prompts,
                namespace=("verdict", self.model, self.url),
                label=f"{self.model} judges {label}",
                batch_size=MAX_CONCURRENT_REQUESTS,
            )

    def try_verdict[T](self, get_verdict: Callable[[], T]) -> T | None:
        """Return `get_verdict()`. If its request or parsing fails, count the cause and return None."""
        try:
            return get_verdict()
        except JudgeRequestError as error:
            self.failure_counts[str(error)] += 1
        except ValueError:
            self.failure_counts["gave no verdict in the form asked for"] += 1
        return None

    def request_reply(self, prompt: JudgePrompt) -> str:
        """Return the judge's reply to `prompt` at temperature 0, or raise `JudgeRequestError`."""
        messages: list[ChatCompletionMessageParam] = [{"role": "user", "content": prompt.user}]
        if prompt.system:
            messages.insert(0, {"role": "system", "content": prompt.system})
        try:
            completion = self._client.chat.completions.create(
                model=self.model, messages=messages, temperature=0, extra_headers=self._headers
            )
            return str(completion.choices[0].message.content or "")
        except openai.APIStatusError as error:
            is_permanent = error.status_code in (401, 403, 404)
            raise JudgeRequestError(f"answered with status {error.status_code}", is_permanent=is_permanent) from None
        except openai.APIConnectionError as error:
            cause = error.__cause__ or error
            is_permanent = isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout)
            raise JudgeRequestError(f"can't be reached ({type(cause).__name__})", is_permanent=is_permanent) from None
        except openai.OpenAIError, AttributeError, LookupError, TypeError, ValueError:
            raise JudgeRequestError("didn't answer as the OpenAI API does") from None


def require_judges(judges: Sequence[JudgeClient]) -> None:
    """Raise `MissingInputError` if `judges` is empty."""
    if not judges:
        raise MissingInputError("open questions need a judge; add --judge MODEL@URL")


def format_tagged_sections(sections: Mapping[str, str]) -> str:
    """Return each text of `sections` inside an XML-style tag named by its key."""
    return "\n\n".join(f"<{tag}>\n{text}\n</{tag}>" for tag, text in sections.items())


def _build_credential_headers(api_key: str) -> dict[str, str | openai.Omit]:
    """Send only `api_key`, and none of the headers that the library derives from OPENAI_* variables."""
    custom_names = [line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()]
    omitted_names = [name for name in custom_names if name and name.lower() != "authorization"]
    headers: dict[str, str | openai.Omit] = dict.fromkeys(
        ["OpenAI-Organization", "OpenAI-Project", *omitted_names], openai.omit
    )
    return headers | {"Authorization": f"Bearer {api_key}" if api_key else openai.omit}
