"""The whole loop on real servers and a real worker. Only the model is a stand-in, behind the real SDK."""

from playwright.sync_api import expect

from tests.fixtures.pages import LAPTOP, PASSWORD
from tests.fixtures.replies import ADVICE, LESSON, findings, operation, plan
from tests.fixtures.site import eventually

EDITED = "Before any refund, look the order up and read its status."


def test_a_run_becomes_a_reviewed_lesson_that_the_next_run_is_served_and_counts(make_site, model, browser):
    model.script("reflector", findings(LESSON), findings(verdicts={"str-00001": "helpful"}))
    model.script("curator", plan(operation(section="Strategies")))
    site = make_site(**model.env()).serve()

    page = browser.new_page(viewport=LAPTOP)
    page.goto(site.admin_link)
    page.fill("[name=username]", "ada")
    page.fill("[name=password]", PASSWORD)
    page.keyboard.press("Enter")
    page.get_by_role("button", name="New playbook").click()
    page.get_by_label("For a first try").check()
    page.get_by_label("Name", exact=True).fill("Support")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Create an agent token").click()
    token = page.get_by_text("export FILMROOM_TOKEN=").inner_text().partition("=")[2]

    def agent(method, path, body=None):
        status, answer = site.api(method, f"/playbooks/support/{path}", token, body)
        assert status == 200, answer
        return answer

    def attempt(reply, success):
        given = agent("POST", "context", {"task": "Refund order 7"})
        messages = [{"role": "user", "content": "Refund order 7"}, {"role": "assistant", "content": reply}]
        outcome = {"success": success, "source": "check"}
        run = agent(
            "POST", "runs", {"context_id": given["context_id"], "messages": messages, "outcome": outcome}
        )
        eventually(lambda: agent("GET", f"runs/{run['id']}")["status"] in ("reflected", "failed"))
        assert agent("GET", f"runs/{run['id']}")["error"] is None
        return given

    page.get_by_role("link", name="Inbox").click()
    expect(page.locator("#card")).to_contain_text("Nothing to review")
    assert attempt("Refunded order 77.", success=False)["entries"] == []

    expect(page.locator("#proposal")).to_contain_text(ADVICE)  # It arrives with no reload.
    expect(page.locator("#sources")).to_contain_text("Refunded order 77.")
    page.keyboard.press("e")
    page.keyboard.press("Control+a")
    page.keyboard.type(EDITED)
    page.keyboard.press("Control+Enter")
    expect(page.locator("#said")).to_contain_text("release 1")

    given = attempt("I looked it up [str-00001], and refunded it.", success=True)
    assert f"[str-00001] {EDITED}" in given["text"]
    entry = agent("GET", "entries/str-00001")
    assert [entry[name] for name in ("served", "cited", "helpful", "harmful")] == [1, 1, 1, 0]
    page.close()
