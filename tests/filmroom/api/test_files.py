import gzip

from django.core.files.uploadedfile import SimpleUploadedFile

from playbooks import catalog
from tests.fixtures.api import Api
from tests.fixtures.playbooks import ADMIN, add_entry, fresh


def download(api, query=""):
    return api.client.get(f"{api.base}/export?{query}")


def test_a_file_is_proposed_then_published_and_any_release_exported(api, agent_api):
    rules = b"# Refunds\n\n- Check the order.\n"
    agent_api.post("import", rules, expect=403)
    proposed = api.post("import?name=AGENTS.md", rules)
    assert (proposed["format"], proposed["summary"], proposed["release"]) == ("markdown", "1 to add", None)
    published = api.post("import?name=AGENTS.md&approve=true", rules)
    assert (published["deltas"], published["release"]) == (proposed["deltas"], 1)
    assert "helpful=0 harmful=0 :: Check the order." in download(agent_api).text
    assert "- [ref-00001] Check the order." in download(api, "format=markdown").text
    assert "Check" not in download(api, "release=0").text
    assert download(api, "format=skills").content.startswith(b"PK")
    assert [download(api, q).status_code for q in ("release=7", "format=pdf", "format=json&release=0")] == [
        404,
        422,
        422,
    ]
    assert "Known formats" in api.post("import", b'{"a": 1}', expect=422)["detail"]


def test_an_archive_moves_to_a_new_playbook_by_api_or_by_page(api, web, playbook):
    add_entry(playbook, "Check the order.")
    add_entry(playbook, "Ask first.")
    archive = download(api, "format=json").content
    by_api, by_page = (catalog.create_playbook(slug, ADMIN) for slug in ("one", "two"))

    answer = Api("admin", "one").post("import?approve=true", gzip.compress(archive))
    assert (answer["restored"], answer["release"], fresh(by_api).entry_count) == (True, 2, 2)

    page = web.post("/playbooks/two/import/playbook/", {"file": SimpleUploadedFile("a.json", archive)}).url
    assert "Approve and restore" in web.get(page).text and fresh(by_page).release == 0
    web.post(f"{page}propose/", {"restore": 1})
    assert fresh(by_page).release == 2
    for path in ("releases/2/", "entries/str-00001/", "inbox/?status=approved"):
        assert web.get(f"/playbooks/two/{path}").status_code == 200


def test_an_import_reports_what_was_changed_on_both_sides_and_can_overwrite_it(api, playbook):
    rule = "- Refund within {} days of the order."
    api.post("import?name=api/CLAUDE.md&approve=true", rule.format(5).encode())
    add_entry(playbook, rule.format(7)[2:], op="revise", targets=["ent-00001"])
    answer = api.post("import?name=api/CLAUDE.md&approve=true", rule.format(9).encode())
    assert (answer["release"], answer["disputed"], answer["source"]) == (
        None,
        answer["deltas"],
        "api/CLAUDE.md",
    )
    assert answer["warnings"] == ["Changed both here and in the file, so left for a reviewer: ent-00001."]
    api.post("import?name=a.md&source=api/CLAUDE.md&approve=true&overwrite=true", rule.format(9).encode())
    assert "9 days" in download(api).text and not playbook.deltas.undecided().exists()
