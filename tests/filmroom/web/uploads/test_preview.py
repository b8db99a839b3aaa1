"""The preview of a playbook file is what importing it does."""

import re

from django.core.files.uploadedfile import SimpleUploadedFile
from playwright.sync_api import expect

from playbooks.formats import read_playbook
from playbooks.transfer import imports
from tests.fixtures.pages import assert_accessible
from tests.fixtures.playbooks import ADMIN, add_entry

BASE = "/playbooks/support/import/"
RULES = b"Sign it.\n# Never\n## Git\n- Push to main without a review.\n- Amend.\n"


def load(playbook, data):
    imports.import_outline(playbook, read_playbook(data), "api/CLAUDE.md", ADMIN, approve=True)


def test_a_preview_that_is_out_of_date_proposes_nothing(web, playbook):
    page = web.post(f"{BASE}playbook/", {"file": SimpleUploadedFile("CLAUDE.md", RULES)}).url
    shown = web.get(page).text
    assert "(no heading)" in shown and "Never &gt; Git" in shown
    add_entry(playbook, "Amend.", section="Never > Git")

    def propose(shown):
        return web.post(f"{page}propose/", {"seen": re.search(r'name="seen" value="(\w+)"', shown)[1]})

    assert propose(shown).status_code == 409 and not playbook.deltas.pending().exists()
    propose(web.get(page).text)
    assert [d.section for d in playbook.deltas.pending().order_by("pk")] == ["(no heading)", "Never > Git"]


def test_a_person_says_which_file_it_is_and_whether_it_wins(visit, playbook):
    load(playbook, RULES)
    add_entry(playbook, "Sign it twice.", op="revise", targets=["ent-00001"])
    page = visit(BASE)
    file = {"name": "CLAUDE.md", "mimeType": "text/plain", "buffer": RULES.replace(b"main", b"web")}
    page.set_input_files("[name=file]", file)
    expect(page.get_by_label("A later version of api/CLAUDE.md")).to_be_checked()
    page.get_by_label("Let the file undo").check()
    expect(page.get_by_role("button", name="Propose 2 deltas")).to_be_visible()
    assert_accessible(page)
    page.get_by_label("Let the file undo").uncheck()
    expect(page.get_by_role("button", name="Propose 1 delta")).to_be_visible()
    page.get_by_label("Another file with the same name").check()
    expect(page.locator(".list .tag")).to_have_text(["add"])
    page.get_by_role("button", name="Propose 1 delta").click()
    page.wait_for_url("**/inbox/")
    assert [(d.op, d.batch.source) for d in playbook.deltas.pending()] == [("add", "CLAUDE.md")]
