"""Secrets, and on request personal data, replaced by placeholders such as `[REDACTED:key:1f3a9c0e]`.

One value always gets one placeholder, so a reader still sees that a token from one call was passed
to the next. Every pattern starts at a fixed prefix or a word's edge, which keeps the time linear.
"""

import hashlib
import hmac
import json
import re
from collections.abc import Callable
from functools import cache
from typing import Any

_MARK = "[REDACTED:"
# No pattern can match across this, since none takes in a brace and a bare quote and then goes on.
_SEAM = '{"role"'
# A word's edge, also after the `\n` of JSON inside a string, but never inside such an escape.
_EDGE = r"(?:(?<![\w\\-])|(?<=\\[nrt]))"

_PREFIXED = re.compile(
    r"(?=[sprfgxAhnyGSe])" + _EDGE + r"(?:"
    r"(?:sk-|fr_|gsk_|xai-|pplx-|hf_|npm_|pypi-|gh[pousr]_|github_pat_|glpat-|whsec_|shpat_|GOCSPX-"
    r"|[sr]k_(?:live|test)_)(?P<tail>[\w-]{16,})"
    r"|(?:xox[abeprs]|xapp)-[\w-]{10,}"
    r"|(?:AKIA|ASIA)[A-Z0-9]{16}\b"
    r"|AIza[\w-]{35}"
    r"|ya29\.[\w-]{20,}"
    r"|SG\.[\w-]{16,}\.[\w-]{16,}"
    r"|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)",
    re.ASCII,
)
# The body stops at a quote, so a key that was cut off cannot swallow the JSON around it.
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:(?:\s|\\++[nr])*+(?:(?:[A-Za-z0-9+/=]|\\+/){16,}+|(?:Proc-Type|DEK-Info|Version): [\w ,.-]+))++"
    r"(?:(?:[A-Za-z0-9+/=\s]|\\++[nr]){0,80}-----END [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----)?"
)
_AUTHORIZATION = re.compile(
    r"(?:[Bb]earer|BEARER|[Aa]uthorization[\\\"': =]{1,10}(?:Basic|[Tt]oken)) +(?P<value>[\w.~+/-]{8,}=*)",
    re.ASCII,
)
_URL_PASSWORD = re.compile(r"://[^\s:/@\"'\\\[]{0,100}:(?P<value>[^\s/\"'\\?#]{1,200})(?=@)")
_WEBHOOK = re.compile(r"hooks\.slack\.com/services/(?P<value>[A-Za-z0-9/]{20,})")

_NAMES = (
    r"(?:pass(?:word|wd|phrase)|secret|(?:api|secret|private|secret[_-]?access)[_-]?key"
    r"|(?:access|refresh|auth|api|session|bearer|bot|id)[_-]?token)"
)
_NAME_WORDS = ("passw", "passphrase", "secret", "key", "token")  # Each of those names holds one.
_SECRET_NAME = re.compile(_NAMES + "$", re.IGNORECASE)
_FIELD = re.compile(
    "(?=[psarbi])(?P<name>" + _NAMES + r")(?P<closed>\\{0,7}[\"'])?(?P<sign> {0,3}[:=] {0,3})"
    r"(?:(?P<escape>\\{0,7})(?P<quote>[\"'])"
    # An escape inside the value has more backslashes than the quote that closes it.
    r"(?P<quoted>(?:(?!(?P=escape)(?P=quote))(?:(?P=escape)\\(?P=escape)[\"'\\]|\\|(?!\")[^\n])){1,4000}+)"
    # A tracer's length limit may have cut the text before the closing quote.
    r"(?=(?P=escape)(?P=quote)|\Z)"
    r"|(?P<bare>[\w.~+/!@#%^*-]{8,}+=*+)(?![(\[]))",
    re.IGNORECASE | re.ASCII,
)
# The end of a name such as `invalid_token` or `missingApiKey`, which is an error's code.
_ERROR_CODE = re.compile(
    r"(?:invalid|expired|revoked|missing|malformed|incorrect|wrong|weak|bad)[\w-]{0,20}?"
    r"(?:token|api[_-]?key|(?P<phrase>password|passphrase|secret))$",
    re.IGNORECASE,
)
_STAND_IN = re.compile(
    r"[$<{%\[].*[>}\])s]|\$\w+|[*x.•…]+|redacted|string|none|null|your[\w -]+", re.IGNORECASE
)

_EMAIL = re.compile(
    r"(?:(?<![\w.+\\-])|(?<=\\[nrt]))[\w.+-]{1,64}+@(?:[A-Za-z0-9-]{1,63}\.){1,8}"
    r"(?!(?:png|jpe?g|gif|svg|webp)\b)[A-Za-z]{2,24}(?![A-Za-z0-9]|:[\w-]+/)",
    re.ASCII,
)
_CARD = re.compile(
    r"(?=[2-6])" + _EDGE + r"(?<!\d\.)"
    r"(?:\d{14,19}|\d{4}([ -])\d{4}\1\d{4}\1\d{4}|\d{4}([ -])\d{6}\2\d{4,5})(?![\w-]|\.\d)",
    re.ASCII,
)
_ISSUER = re.compile(r"4\d{15}(\d{3})?|(5[1-5]|2[2-7])\d{14}|3[47]\d{13}|3[068]\d{12}|(35|6[0245])\d{14,17}")


def redact(value: Any, *, personal: bool = False, secret: bytes = b"") -> Any:
    """A copy of a text or of JSON-like data with its secrets replaced."""
    return _Redactor(personal, secret).walk(value)


def find_personal(text: str) -> list[str]:
    """The e-mail addresses and card numbers in a text, each once."""
    cards = [match[0] for match in _CARD.finditer(text) if _is_card(match[0])]
    return list(dict.fromkeys(_EMAIL.findall(text) + cards))


class _Redactor:
    def __init__(self, personal: bool, secret: bytes) -> None:
        self.personal, self.secret = personal, secret
        # A tracer repeats the prompt and the history in every span, so most texts have been seen before.
        self.done: dict[str, str] = {}
        self.is_secret_name = cache(_SECRET_NAME.search)

    def walk(self, value: Any, name: str = "") -> Any:
        if isinstance(value, dict):
            return {self.walk(key): self.walk(item, str(key)) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.walk(item) for item in value]
        if isinstance(value, str):
            value = self.text(value)
            is_secret = self.is_secret_name(name) and _is_value(value) and not _is_error(name, value)
            return self.mark("credential", value) if is_secret else value
        if self.personal and isinstance(value, int) and _is_card(str(value)):
            return self.mark("card", str(value))
        return value

    def text(self, text: str) -> str:
        if _SEAM in text:
            return self.messages(text)
        return self.once(text)

    def once(self, text: str) -> str:
        if text not in self.done:
            self.done[text] = self.replace(text)
        return self.done[text]

    def messages(self, text: str) -> str:
        """JSON that lists messages, redacted one message at a time so that each is done only once."""
        *pieces, last = text.split(_SEAM)
        pieces = [*(piece + _SEAM for piece in pieces), last]
        redacted = [self.once(piece) for piece in pieces]
        if redacted == pieces:
            return text
        if self.personal and any(f"{_MARK}card" in piece for piece in redacted):
            return self.replace(text)  # Only the whole is valid JSON, which `cards` keeps valid.
        return "".join(redacted)

    def replace(self, text: str) -> str:
        text = _PRIVATE_KEY.sub(lambda match: self.mark("key", match[0]), text)
        text = _PREFIXED.sub(self.prefixed, text)
        # A plain search for the words that a pattern needs is many times quicker than the pattern.
        lower = text.lower()
        if "bearer" in lower or "uthorization" in lower:
            text = _AUTHORIZATION.sub(self.inside(_is_random), text)
        text = _URL_PASSWORD.sub(self.inside(_is_value), text)
        text = _WEBHOOK.sub(self.inside(_is_value), text)
        if any(word in lower for word in _NAME_WORDS):
            text = _FIELD.sub(self.field, text)
        if self.personal:
            if "@" in text:
                text = _EMAIL.sub(lambda match: self.mark("email", match[0].lower()), text)
            text = self.cards(text)
        return text

    def mark(self, kind: str, value: str) -> str:
        code = hmac.new(self.secret, value.encode(errors="replace"), hashlib.sha256).hexdigest()[:8]
        return f"{_MARK}{kind}:{code}]"

    def prefixed(self, match: re.Match[str]) -> str:
        # `hf_hub_download_timeout` and `fr_translation_table_2024` are names: words joined by separators.
        if match["tail"] and re.fullmatch(
            r"(?:(?:[a-z]{1,15}\d?|[A-Z]{1,15}|\d{1,8})(?:[_-]+|$))+", match["tail"]
        ):
            return match[0]
        return self.mark("key", match[0])

    def inside(self, is_secret: Callable[[str], bool]) -> Callable[[re.Match[str]], str]:
        return lambda match: self.swap(match, "value") if is_secret(match["value"]) else match[0]

    def field(self, match: re.Match[str]) -> str:
        if match["quoted"]:
            # In `"Password: " + name + "!"` the quote closes a string and opens no value.
            is_field = match["closed"] == match["escape"] + match["quote"]
            opens = is_field or not re.match(r"[\s,:)}\]]|\\+[nrt]", match["quoted"])
            name = match.string[max(0, match.start() - 30) : match.end("name")]
            is_secret = opens and _is_value(match["quoted"]) and not _is_error(name, match["quoted"])
            return self.swap(match, "quoted") if is_secret else match[0]
        # After a quoted name, a bare word is a variable or a JSON number.
        return self.swap(match, "bare") if not match["closed"] and _is_random(match["bare"]) else match[0]

    def swap(self, match: re.Match[str], group: str) -> str:
        return match[0][: match.start(group) - match.start()] + self.mark("credential", match[group])

    def cards(self, text: str) -> str:
        if not any(_is_card(match[0]) for match in _CARD.finditer(text)):
            return text
        try:
            data = json.loads(text)
        except (ValueError, RecursionError):
            data = None
        if isinstance(data, dict | list):
            # The card may be a bare number, whose placeholder needs quotes for the JSON to stay valid.
            return json.dumps(self.walk(data), ensure_ascii=False)
        return _CARD.sub(
            lambda m: self.mark("card", re.sub(r"\D", "", m[0])) if _is_card(m[0]) else m[0], text
        )


def _is_value(text: str) -> bool:
    return bool(text.strip()) and _MARK not in text and not _STAND_IN.fullmatch(text)


def _is_error(name: str, value: str) -> bool:
    """Whether a field is an error's code with its message, as in `invalid_token: "It has expired"`."""
    code = _ERROR_CODE.search(name)
    words = [word.strip(".,;:!()'\"\\") for word in value.split()]
    if not code or len(words) < 2 or words[0].lower() in ("bearer", "basic"):
        return False
    # A password can be a sentence itself, so there the message has to speak of a password.
    if code["phrase"] and code["phrase"].lower() not in value.lower():
        return False
    return all(
        re.fullmatch(r"[^\W\d_](?:[^\W\d]|['’-]){0,17}|\d{0,4}|\d{4}-\d\d-\d\d\S*", word) for word in words
    )


def _is_random(word: str) -> bool:
    """Whether an unquoted word is a credential rather than a variable's name or a word of prose."""
    if re.fullmatch(r"(?:[A-Za-z_.]++(?:\d(?=[._]|$))?+)++", word):
        return len(re.findall(r"[a-z][A-Z]", word)) > max(4, len(word) // 6)
    return any(character.isdigit() for character in word) and _is_value(word)


def _is_card(number: str) -> bool:
    digits = number.replace(" ", "").replace("-", "")
    if not _ISSUER.fullmatch(digits):
        return False
    doubled = (int(digit) * (1 + place % 2) for place, digit in enumerate(reversed(digits)))
    return sum(value - 9 * (value > 9) for value in doubled) % 10 == 0
