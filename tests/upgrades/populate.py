"""A small installation with some of everything. Its people and texts are model-written."""

from agents.jobs.worker import drain
from agents.replays import lifecycle
from filmroom.accounts import people, tokens
from filmroom.accounts.models import Token, hash_secret
from playbooks import catalog, jobs
from playbooks.actors import OPERATOR
from playbooks.review import decisions, proposals, releases
from playbooks.review.drafts import Draft
from playbooks.rollout import promotions
from playbooks.runs import evidence
from tests.fixtures.api import Api
from tests.fixtures.experiments import add_tasks, conduct, play_desk, tickets
from tests.fixtures.playbooks import ADMIN, REVIEWER, add_entry, fresh, propose, report
from tests.fixtures.replays import JOBS, failure, fix_for, script_replays, success
from tests.fixtures.replies import LESSON, all_different, findings, operation, plan
from tests.upgrades.record import PASSWORD, TOKEN


def populate(model):
    playbook = catalog.create_playbook("support", OPERATOR, name="Support desk")
    model.always("judge", all_different)
    _add_people(playbook)
    _add_history(playbook, model)
    _add_gate_rules(playbook)
    play_desk(model)
    add_tasks(tickets("Asking"), "train")
    conduct(playbook, add_tasks(tickets("Worried"), "test"))
    _add_rollout(model)
    jobs.enqueue("upkeep", playbook)
    drain()
    for number in (8, 9):
        report(fresh(playbook), f"Cancel order {number}", id=f"waiting-{number}", success=False, serve=True)


def _add_people(playbook):
    people.create_user("ada", PASSWORD, "admin", OPERATOR)
    people.create_user("rui", PASSWORD, "reviewer", OPERATOR, playbook)
    people.create_user("vic", PASSWORD, "viewer", OPERATOR)
    tokens.create_token("retired", "agent", ADMIN)
    tokens.revoke(Token.objects.get(name="retired"), ADMIN)
    tokens.create_token("review script", "reviewer", ADMIN, [playbook])
    Token.objects.filter(name="review script").update(digest=hash_secret(TOKEN))


def _add_history(playbook, model):
    add_entry(playbook, "Answer in the customer's language: 退款, rápido.", section="Tone", pinned=True)
    verify = add_entry(playbook, "Verify the customer's email before changing an address.")
    confirm = add_entry(playbook, "Confirm who is asking before editing account details.")
    coupon = add_entry(playbook, "Offer a coupon whenever a parcel is late.", section="Shipping")
    add_entry(playbook, "total = round(net * 1.2, 2)\n\tprint(total)", kind="code", summary="Adding tax")

    model.always("curator", plan(operation()))
    for number in range(4):
        verdicts = {(verify, confirm)[number % 2].key: "helpful", coupon.key: "harmful"}
        model.script("reflector", findings(LESSON, verdicts=verdicts))
        run = report(
            fresh(playbook),
            f"Refund order {number}",
            id=f"run-{number}",
            success=number > 1,
            serve=True,
            cited=list(verdicts),
        )
        drain(["reflect", "curate"])
    evidence.overrule(run, coupon, "neutral", REVIEWER)

    def publish(op, *entries, content=None):
        delta = propose(playbook, content, op=op, targets=[entry.key for entry in entries])
        return decisions.approve(playbook, [delta.pk], REVIEWER).number

    merged = publish("merge", verify, confirm, content="Verify the customer's email before any change.")
    publish("remove", coupon)
    releases.rollback(playbook, merged, ADMIN)
    publish("revise", coupon, content="Offer a coupon when a parcel is over a week late.")

    rash = propose(playbook, "Refund every complaint at once.", runs=[run])
    decisions.reject(playbook, [rash.pk], REVIEWER, "Refunds need a reason.")
    proposals.comment(propose(playbook, "Quote the tracking number."), "Is it always known?", REVIEWER)


def _add_rollout(model):
    """A second playbook, with a conversation, a problem, its replayed fix and a running canary."""
    shop = catalog.create_playbook("shop", OPERATOR, staged=True, citations=False, reflect=False)
    add_entry(shop, "Be brief.")
    promotions.promote(shop, 1, ADMIN)
    for turn, said in enumerate(["Where is order 3?", "And order 4?"]):
        report(fresh(shop), said, id=f"turn-{turn}", conversation="chat-1", serve=True)
    problem = shop.problems.create(title="It refunds without looking", cause="agent")
    fix = fix_for(shop, problem, [failure(shop, problem, id="failed")])
    success(shop, id="good")
    script_replays(model)
    replay = lifecycle.replay_deltas(shop, [fix.pk], REVIEWER, samples=1)
    drain(JOBS)
    lifecycle.set_saved(shop, [each.moment_id for each in replay.comparisons.all()], True, REVIEWER)
    promotions.promote(shop, decisions.approve(shop, [fix.pk], REVIEWER).number, ADMIN, 0.5)
    report(fresh(shop), id="in-canary", success=True, serve=True)


def _add_gate_rules(playbook):
    for action, path in (("drop", "$.audit"), ("protect", "$.status")):
        decisions.change_now(
            playbook, Draft("field_rule", tool="get_order", paths=[path], action=action), ADMIN
        )
    payload = {"status": "shipped", "audit": "Scanned at the depot. " * 60}
    Api("agent").post("filter", {"tool": "get_order", "payload": payload})
