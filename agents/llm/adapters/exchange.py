"""One request through a vendor's SDK. Anthropic's and OpenAI's name their errors alike."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

from agents.llm.choice import Model
from agents.llm.errors import failure_from_status, failure_in_body, no_answer


def exchange(sdk: ModuleType, model: Model, send: Callable[[], Any]) -> Any:
    """The JSON of the raw response that `send` returns, or None if it has none. Raises a `ModelError`."""
    try:
        response = send().http_response
    except sdk.APIStatusError as error:
        raise failure_from_status(
            str(model), error.status_code, error.body, error.response.headers
        ) from error
    except sdk.APITimeoutError as error:
        raise no_answer(f"{model} did not answer in time.") from error
    except sdk.APIConnectionError as error:
        raise no_answer(f"{model} could not be reached ({error.__cause__ or error}).") from error
    if response.text.lstrip().startswith("<"):  # Some proxies send their sign-in page with the status 200.
        raise failure_from_status(str(model), response.status_code, response.text, response.headers)
    try:
        body = response.json()
    except ValueError:
        return None
    if failure := failure_in_body(str(model), body, response.headers):
        raise failure
    return body
