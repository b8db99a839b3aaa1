"""TypeSafe's Jev as a scorer: one yes-or-no question for each candidate."""

import json
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from cachetools import TTLCache
from django.conf import settings

from agents.gate.scorers import Candidate, ScorerFault, Scores, State
from playbooks.text import count_tokens, excerpt

if TYPE_CHECKING:
    from typesafe_sdk import TypeSafeClient

DOLLARS_PER_TOKEN = 0.042 / 1e6  # Input. Output is free.
# Jev takes 64,000 tokens a request, and 32,000 for the state with one question. We count four bytes to a
# token, and dense JSON can take two, so these are half of that.
REQUEST_TOKENS = 32_000
STATE_TOKENS = 15_000
QUESTIONS = 250
CANDIDATE_CHARS = 600
PARALLEL = 4
REST_SECONDS = 30  # After an outage, so that each task does not wait out the timeout again.

Batch = dict[str, str]  # Questions by id.

_resting: TTLCache[str, str] = TTLCache(1, REST_SECONDS)  # The cause of the last outage, by address.
_lock = threading.Lock()


@dataclass(frozen=True)
class Jev:
    """`question` holds `{candidate}`, and names parts of the state in backticks. Jev never sees ids."""

    question: str
    timeout: float | None = None  # In seconds. By default, FILMROOM_JEV_TIMEOUT.

    def __call__(self, state: State, candidates: Sequence[Candidate]) -> Scores:
        if not candidates:
            return Scores([], "jev")
        if not settings.TYPESAFE_API_KEY:
            raise ScorerFault("Jev is chosen, but TYPESAFE_API_KEY is not set.")
        with _lock:
            cause = _resting.get(settings.TYPESAFE_BASE_URL)
        if cause:
            raise ScorerFault(f"{cause} It is left alone for {REST_SECONDS} s.")
        size = count_tokens(json.dumps(dict(state), ensure_ascii=False))
        if size > STATE_TOKENS:
            raise ScorerFault(f"The state has about {size:,} tokens; Jev is sent at most {STATE_TOKENS:,}.")
        batches = list(self._batches(candidates, REQUEST_TOKENS - size))
        answers, cost = _ask_all(state, size, batches, self.timeout or settings.FILMROOM_JEV_TIMEOUT)
        return Scores(answers, "jev", cost)

    def _batches(self, candidates: Sequence[Candidate], room: int) -> Iterator[Batch]:
        batch: Batch = {}
        used = 0
        for index, candidate in enumerate(candidates):
            question = self.question.replace("{candidate}", excerpt(candidate.text, CANDIDATE_CHARS))
            size = count_tokens(question) + 12  # With its JSON frame.
            if batch and (used + size > room or len(batch) == QUESTIONS):
                yield batch
                batch, used = {}, 0
            batch[f"q{index}"] = question
            used += size
        yield batch


def _ask_all(state: State, size: int, batches: list[Batch], timeout: float) -> tuple[list[float], float]:
    client = _client(settings.TYPESAFE_API_KEY, settings.TYPESAFE_BASE_URL, timeout)
    # The SDK's timeout is for each read. This one covers all batches, and a reply that trickles in.
    pool = ThreadPoolExecutor(PARALLEL)
    asked = [pool.submit(_ask, client, state, size, batch, timeout) for batch in batches]
    done, late = wait(asked, timeout)
    pool.shutdown(wait=False, cancel_futures=True)
    answers: list[float] = []
    cost = 0.0
    cause = _rest(f"Jev did not answer within {timeout:g} s.") if late else ""
    for future in (future for future in asked if future in done):
        try:
            part, spent = future.result()
        except ScorerFault as fault:
            part, spent, cause = [], fault.cost, cause or str(fault)
        answers += part
        cost += spent
    if cause:
        raise ScorerFault(cause, cost)
    return answers, cost


def _ask(
    client: "TypeSafeClient", state: State, size: int, batch: Batch, timeout: float
) -> tuple[list[float], float]:
    import typesafe_sdk as sdk

    questions = {name: sdk.Noul(instructions=text) for name, text in batch.items()}
    try:
        reply = client.system_one(dict(state), questions, model=settings.FILMROOM_JEV_MODEL)
    except sdk.TypeSafeAPIResponseValidationError:
        raise ScorerFault("Jev's answer could not be read.") from None
    except sdk.TypeSafeAPIError as error:  # Its body may quote the task, so only the status is told.
        cause = f"Jev answered with status {error.status}."
        raise ScorerFault(_rest(cause) if error.status == 429 or error.status >= 500 else cause) from None
    except sdk.TypeSafeAPITimeoutError:
        raise ScorerFault(_rest(f"Jev did not answer within {timeout:g} s.")) from None
    except sdk.TypeSafeError as error:
        raise ScorerFault(_rest(f"Jev could not be reached ({type(error).__name__}).")) from None
    # The SDK lets missing answers, missing token counts and impossible probabilities through.
    tokens = max(reply.usage.input_tokens or 0, 0) or size + sum(map(count_tokens, batch.values()))
    cost = tokens * DOLLARS_PER_TOKEN
    if missing := len(batch.keys() - reply.nouls.keys()):
        raise ScorerFault(f"Jev left {missing} of {len(batch)} questions unanswered.", cost)
    answers = [reply.nouls[name].noul for name in batch]
    if wrong := [answer for answer in answers if not 0 <= answer <= 1]:
        raise ScorerFault(f"Jev gave {wrong[0]} as a probability.", cost)
    return answers, cost


def _rest(cause: str) -> str:
    with _lock:
        _resting[settings.TYPESAFE_BASE_URL] = cause
    return cause


@lru_cache(maxsize=2)
def _client(key: str, url: str, timeout: float) -> "TypeSafeClient":
    import typesafe_sdk as sdk  # Slow to import, and most sites never use it.

    try:
        return sdk.TypeSafeClient(
            api_key=key,
            base_url=url or None,
            timeout=timeout,
            retry=sdk.RetryPolicy(max_retries=0),  # An agent is waiting, and the local scorer is at hand.
            compression=False,
        )
    except sdk.TypeSafeError:
        raise ScorerFault("TYPESAFE_API_KEY or TYPESAFE_BASE_URL is malformed.") from None
