"""What a webhook says: `text` for Slack and its likes, and the same facts as `data` for programs."""

import html
from collections.abc import Sequence
from typing import Any

from django.conf import settings
from django.utils import timezone

from playbooks.models import Canary, Delta, Problem, Promotion, Release
from playbooks.text import excerpt, plural
from playbooks.webhooks.models import Webhook

LISTED = 5


def waiting(hook: Webhook, new: int, pending: int, first: Sequence[Delta]) -> dict[str, Any]:
    url = _link(hook, "inbox/")
    total = f" ({pending:,} in all)" if pending > new else ""
    headline = f"{plural(new, 'new delta')} to review{total}. <{url}|Open the inbox>"
    listed = [
        {"id": delta.pk, "op": delta.op, "title": delta.title, "support": delta.support} for delta in first
    ]
    lines = _lines([f"{delta.op.replace('_', ' ')}: {delta.title}" for delta in first], new)
    return _body(hook, "deltas.waiting", headline, lines, new=new, pending=pending, deltas=listed, url=url)


def published(hook: Webhook, count: int, newest: Sequence[Release]) -> dict[str, Any]:
    live = newest[0].number
    url = _link(hook, f"releases/{live}/")
    ending = f", the last of {count:,} new ones." if count > 1 else "."
    # Stages may have been turned on, or the release promoted, while this waited.
    is_staged = hook.playbook.staged and hook.playbook.production != live
    headline = f"<{url}|Release {live}> is {'in staging' if is_staged else 'live'}{ending}"
    listed = [{"number": each.number, "author": each.author, "summary": each.summary} for each in newest]
    lines = _lines([f"{each.number}, by {each.author}: {each.summary}" for each in newest], count)
    return _body(
        hook,
        "release.published",
        headline,
        lines,
        release=live,
        stage="staging" if is_staged else "production",
        new=count,
        releases=listed,
        url=url,
    )


def moved(hook: Webhook, promotion: Promotion, previous: int) -> dict[str, Any]:
    url, number = _link(hook, "rollout/"), promotion.playbook.production
    did = f"promoted release {number}" if number > previous else f"took production back to release {number}"
    headline = f"{escape(promotion.author)} {did}, from {previous}. <{url}|See the rollout>"
    facts = {"release": number, "previous": previous, "author": promotion.author}
    return _body(hook, "production.moved", headline, [], **facts, url=url)


def returned(hook: Webhook, problem: Problem) -> dict[str, Any]:
    url = _link(hook, f"problems/{problem.pk}/")
    headline = f"a problem that was fixed has come back. <{url}|Open it>"
    facts = {"id": problem.pk, "title": problem.title, "cause": problem.cause, "runs": problem.run_count}
    return _body(hook, "problem.returned", headline, _lines([problem.title], 1), problem=facts, url=url)


def halted(hook: Webhook, canary: Canary) -> dict[str, Any]:
    url = _link(hook, "rollout/")
    headline = (
        f"{canary} did harm and was halted. Everyone gets release {canary.baseline} again. <{url}|See why>"
    )
    harms = [result for result in canary.results if result["verdict"] == "hurts"]
    problems = hook.playbook.problems.filter(pk__in=[harm["problem"] for harm in harms if harm["problem"]])
    titles = [f"Problem {problem.pk}: {problem.title}" for problem in problems]
    facts = {
        "release": canary.release,
        "production": canary.baseline,
        "reason": canary.reason,
        "harms": harms,
    }
    lines = [canary.reason, *_lines(titles[:LISTED], len(titles))]
    return _body(hook, "canary.halted", headline, lines, **facts, url=url)


def connection_test(hook: Webhook, name: str) -> dict[str, Any]:
    headline = f"a test from Filmroom, sent by {escape(name)}."
    return _body(hook, "webhook.test", headline, [], url=_link(hook, ""))


def escape(text: str) -> str:
    """One line that can ping nobody and disguise no link."""
    # Escaping stops Slack's `<!channel>`. An invisible word joiner stops the bare `@channel` of Mattermost
    # and Discord, and Markdown links.
    plain = excerpt(text, 200).replace("@", "@\u2060").replace("](", "]\u2060(")
    return html.escape(plain, quote=False)


def _lines(texts: list[str], count: int) -> list[str]:
    more = [f"…and {count - len(texts):,} more"] if count > len(texts) else []
    return [*(f"• {escape(text)}" for text in texts), *more]


def _link(hook: Webhook, path: str) -> str:
    return f"{settings.FILMROOM_URL or hook.site_url}/playbooks/{hook.playbook.slug}/{path}"


def _body(hook: Webhook, type_: str, headline: str, lines: list[str], **data: Any) -> dict[str, Any]:
    return {
        "text": "\n".join([f"{escape(hook.playbook.name)}: {headline}", *lines]),
        # Lessons come from untrusted text, and Slack would otherwise fetch any address in one.
        "unfurl_links": False,
        "unfurl_media": False,
        "type": type_,
        "timestamp": timezone.now().isoformat(),
        "data": {"playbook": hook.playbook.slug, **data},
    }
