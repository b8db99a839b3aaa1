import pytest
from bs4 import BeautifulSoup

from playbooks.models import Playbook
from tests.fixtures.pages import PHONE, signed_in

P = "/playbooks/support"
TABS = ["Overview", "Runs", "Problems", "Inbox", "Playbook", "Releases"]


def links(client, path, selector):
    page = BeautifulSoup(client.get(f"{P}/{path}").text, "html.parser")
    return [link.get_text(strip=True) for link in page.select(selector)]


@pytest.mark.parametrize(
    ("path", "current"),
    [
        ("runs/", ["Runs"]),
        ("evidence/map/", ["Playbook", "Evidence"]),
        ("gate/", ["Playbook", "Gate"]),
        ("gate/fields/", ["Playbook", "Tool fields"]),
        ("task-sets/", ["Releases", "Task sets"]),
        ("settings/tokens/", ["Settings"]),
    ],
)
def test_a_page_marks_where_it_is(web, path, current):
    assert links(web, path, ":is(.top, .tab-pages) [aria-current]") == current


@pytest.mark.parametrize(
    ("role", "more"),
    [
        ("viewer", ["Entries", "Evidence", "Try a task"]),
        ("reviewer", ["Entries", "Evidence", "Try a task", "Tool fields", "Connect"]),
        ("admin", ["Settings", "Entries", "Evidence", "Try a task", "Gate", "Tool fields", "Connect"]),
    ],
)
def test_each_role_is_offered_what_it_can_use(playbook, role, more):
    offered = links(signed_in("pat", role), "entries/", ".top .tabs a, .to-settings, .tab-pages a")
    assert offered == TABS + more


def test_a_page_that_is_not_offered_still_opens_by_its_address(playbook):
    assert links(signed_in("pat", "viewer"), "gate/", ".tab-pages [aria-current]") == ["Gate"]


def test_rollout_is_offered_only_with_stages(web):
    assert "Rollout" not in links(web, "releases/", ".tab-pages a")
    Playbook.objects.update(staged=True)
    assert "Rollout" in links(web, "releases/", ".tab-pages a")


@pytest.mark.parametrize("path", ["", "runs/", "problems/", "inbox/", "entries/"])
def test_an_empty_page_asks_only_those_who_can_to_connect_an_agent(playbook, path):
    for role, is_asked in (("reviewer", True), ("viewer", False)):
        page = BeautifulSoup(signed_in(role, role).get(f"{P}/{path}").text, "html.parser")
        assert ("Connect" in page.main.text) == is_asked


def test_a_viewer_is_told_only_the_keys_that_work(playbook):
    assert links(signed_in("vic", "viewer"), "inbox/", "#help kbd") == ["j", "k", "v", "o", "/"]


def test_on_a_phone_a_tabs_pages_keep_to_one_line_with_the_open_one_in_sight(playbook, visit):
    page = visit("/")
    page.set_viewport_size(PHONE)
    tabs = ":is(.tab-pages, main .tabs)"
    for path in ("playground/", "connect/", "settings/audit/"):
        page.goto(f"{P}/{path}")
        assert len({link.bounding_box()["y"] for link in page.locator(f"{tabs} a").all()}) == 1
        box = page.locator(f"{tabs} [aria-current]").bounding_box()
        assert 0 <= box["x"] <= PHONE["width"] - box["width"]
