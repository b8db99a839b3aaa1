"""The one way to ask a language model. The vendors' SDKs are imported on the first call, not here."""

from agents.llm.choice import (
    Model,
    model_for,
    parse_model,
    profile_for,
    spec_for,
    usable_model,
    what_is_missing,
)
from agents.llm.conversation import Conversation, ask, check_connection
from agents.llm.errors import (
    BadReply,
    CapReached,
    ContextOverflow,
    ModelError,
    Paused,
    PermanentFailure,
    RequestRefused,
    TemporaryFailure,
)
from agents.llm.profiles import Profile
from agents.llm.scopes import scope
from agents.llm.shapes import Reply, Tool, ToolCall, estimate_tokens
from agents.llm.spending import spent_on, spent_today, why_waiting

__all__ = [
    "BadReply",
    "CapReached",
    "ContextOverflow",
    "Conversation",
    "Model",
    "ModelError",
    "Paused",
    "PermanentFailure",
    "Profile",
    "Reply",
    "RequestRefused",
    "TemporaryFailure",
    "Tool",
    "ToolCall",
    "ask",
    "check_connection",
    "estimate_tokens",
    "model_for",
    "parse_model",
    "profile_for",
    "scope",
    "spec_for",
    "spent_on",
    "spent_today",
    "usable_model",
    "what_is_missing",
    "why_waiting",
]
