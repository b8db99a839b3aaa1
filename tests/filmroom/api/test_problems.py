from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.fixtures.replies import fault


def test_the_settings_default_to_the_released_behaviour_and_can_be_changed(api):
    released = {"screen": False, "reflect_on": "all", "reflections_per_day": None, "min_support": 1}
    assert released.items() <= api.get("").items()
    suggested = {"screen": True, "reflect_on": "flagged", "reflections_per_day": 200, "min_support": 2}
    assert suggested.items() <= api.patch("", suggested).items()
    assert "min_support" in api.patch("", {"min_support": 0}, expect=422)["detail"]


def test_problems_are_listed_changed_merged_and_split(api, team):
    runs = [team.fail(), team.fail(), team.fail(fault("The lookup is down.", cause="tool"))]
    first, second = api.get("problems")["items"]
    assert (first["runs"], first["status"], first["cause"], len(first["deltas"])) == (2, "fixing", "agent", 1)
    assert [each["id"] for each in api.get("problems?cause=tool")["items"]] == [second["id"]]
    assert [run["id"] for run in api.get(f"runs?problem={second['id']}")["items"]] == [runs[2].public_id]

    path = f"problems/{second['id']}"
    changed = api.patch(path, {"title": "Lookup outage", "status": "ignored", "version": second["version"]})
    assert (changed["title"], changed["status"]) == ("Lookup outage", "ignored")
    assert (changed["rates"]["basis"], changed["rates"]["before"]["runs"]) == ("sample", 3)
    api.patch(path, {"title": "Too late", "version": second["version"]}, expect=409)
    assert (
        "can be set to open, fixed, ignored" in api.patch(path, {"status": "returned"}, expect=422)["detail"]
    )

    assert api.post(f"problems/{first['id']}/merge", {"ids": [second["id"]]})["runs"] == 3
    assert api.get(path)["id"] == first["id"]
    new = api.post(f"problems/{first['id']}/split", {"runs": [runs[2].public_id], "title": "Outage"})
    assert (new["runs"], new["cause"], api.get(f"problems/{first['id']}")["runs"]) == (1, "tool", 2)


def test_listing_takes_the_same_queries_however_many_problems_there_are(api, team, django_assert_num_queries):
    team.fail()
    team.fail(fault("The lookup is down.", cause="tool"))
    api.get("problems")
    with CaptureQueriesContext(connection) as queries:
        api.get("problems?limit=1")
    with django_assert_num_queries(len(queries)):
        assert len(api.get("problems")["items"]) == 2
