import json

from playwright.sync_api import expect

from playbooks.models import Problem
from playbooks.webhooks import news
from playbooks.webhooks.models import Webhook
from tests.fixtures.pages import assert_accessible
from tests.fixtures.replies import ADVICE, LESSON, fault, findings

P = "/playbooks/support/"
BLIND = "It refunded an order without looking it up"


def traces(*orders):
    runs = (
        {
            "id": f"order-{order}",
            "messages": [
                {"role": "user", "content": f"Refund order {order}"},
                {"role": "assistant", "content": f"I refunded order {order} unseen."},
            ],
            "outcome": {"success": False},
        }
        for order in orders
    )
    return {
        "name": "runs.jsonl",
        "mimeType": "text/plain",
        "buffer": "\n".join(map(json.dumps, runs)).encode(),
    }


def test_uploaded_traces_become_a_problem_that_is_fixed_and_returns(
    visit, playbook, team, model, run_jobs, listener
):
    def upload(*orders):
        page.goto(P + "import/")
        page.set_input_files("[name=files]", traces(*orders))
        expect(page.get_by_text("Waiting for a worker")).to_be_visible()
        run_jobs("upload", "backlog")
        team.learn()
        expect(page.get_by_text("2 runs stored")).to_be_visible()

    def open_problem(status, runs):
        page.get_by_role("navigation", name="Playbook").get_by_role("link", name="Problems").click()
        expect(page.locator("tbody tr")).to_have_count(1)
        expect(page.locator("tbody .runs, tbody .tag")).to_have_text([str(runs), status])
        page.get_by_role("link", name=BLIND).click()
        expect(page.locator(".moment")).to_have_count(runs)

    team.set(min_support=2)
    model.always("reflector", findings({**LESSON, "fault": 1}, faults=[fault()]))
    Webhook.objects.create(playbook=playbook, url=listener.url, on_deltas=False, on_releases=False)
    page = visit(P + "problems/")
    expect(page.get_by_text("No runs yet")).to_be_visible()
    upload(1, 2)
    open_problem("fix in review", 2)
    expect(page.get_by_text("I refunded order 2 unseen.", exact=True)).to_be_visible()

    page.get_by_role("link", name="Review the fix").click()
    expect(page.locator("#problem")).to_contain_text(BLIND)
    with page.expect_response("**/inbox/decide/"):
        page.get_by_role("button", name="Approve").first.click()
    open_problem("fixed", 2)
    expect(page.locator("#fix")).to_contain_text(ADVICE)
    expect(page.locator("#fix")).to_contain_text("Approved by ada")

    upload(3, 4)
    open_problem("came back", 4)
    expect(page.get_by_text("It has come back.")).to_be_visible()
    assert_accessible(page)
    news.schedule()
    run_jobs("webhook")
    [told] = [json.loads(request.body) for request in listener.received]
    assert (told["type"], told["data"]["problem"]["title"]) == ("problem.returned", BLIND)
    assert page.url.endswith(told["data"]["url"])


def test_ticked_runs_and_problems_are_split_taken_out_and_merged(visit, team):
    team.set(min_support=9)
    for _ in range(3):
        team.fail()
    page = visit(f"{P}problems/{Problem.objects.get().pk}/")
    page.on("dialog", lambda question: question.accept())
    page.get_by_role("checkbox").first.check()
    page.get_by_role("button", name="Take out").click()
    expect(page.locator(".moment")).to_have_count(2)
    page.get_by_role("checkbox").first.check()
    page.get_by_label("Title of a new problem").fill("Its own thing")
    page.get_by_role("button", name="Split off").click()
    expect(page.locator("h1")).to_have_text("Its own thing")

    page.goto(P + "problems/")
    for box in page.get_by_role("checkbox").all():
        box.check()
    page.get_by_role("button", name="Merge…").click()
    page.get_by_role("radio", name="Its own thing").check()
    page.get_by_role("button", name="Merge", exact=True).click()
    expect(page.locator("h1")).to_have_text("Its own thing")
    page.get_by_role("button", name="Ignore").click()
    expect(page.get_by_role("button", name="Stop ignoring")).to_be_visible()
    assert [(each.run_count, each.status) for each in team.problems()] == [(2, "ignored")]
