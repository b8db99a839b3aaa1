from agents import llm
from tests.fixtures.pages import read_form, signed_in

PAGE = "/playbooks/support/settings/models/"
SAVE = PAGE + "save/"


def test_what_is_saved_on_the_page_reaches_the_model_and_can_be_cleared(playbook, model):
    model.use("openai")
    model.always("check", {"ready": True})
    client = signed_in("site", "admin", None)

    def save(**values):
        client.post(SAVE, read_form(client.get(PAGE).text, SAVE) | values)
        llm.check_connection("openai:stand-in")
        return model.requests[-1].body

    page = client.get(PAGE).text
    assert all(f"Default: {value}" in page for value in ("small", "local", "1", "its own"))
    body = save(dialect="openai", size="large", effort="low", parallel_calls="0")
    assert (body["max_completion_tokens"], body["reasoning_effort"]) == (8000, "low")
    assert llm.parse_model("openai:stand-in").profile.parallel_calls is None
    assert save(dialect="", size="", effort="")["max_tokens"] == 800


def test_a_playbooks_admin_sees_them_but_cannot_change_them(playbook):
    client = signed_in("ada", "admin", playbook)
    assert "takes an admin of them all" in client.get(PAGE).text
    assert client.post(SAVE, {"model": "openai:a", "size": "large"}).status_code == 403


def test_a_value_that_the_model_cannot_have_is_refused(playbook):
    answer = signed_in("site", "admin", None).post(SAVE, {"model": "anthropic:a", "effort": "none"})
    assert "The effort of anthropic:a is one of" in answer.text
    assert llm.parse_model("anthropic:a").properties.effort == "default"
