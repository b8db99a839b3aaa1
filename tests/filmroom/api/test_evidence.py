from playbooks.runs import evidence
from tests.fixtures.playbooks import add_entry, report


def test_a_reviewer_overrules_a_verdict_and_hands_it_back(playbook, api, agent_api):
    entry = add_entry(playbook, "Check the order.")
    run = report(playbook, serve=True, id="tickets/7")
    evidence.record_verdicts(run, {entry.key: ("helpful", "It found the order.")})
    path = f"runs/tickets/7/verdicts/{entry.key}"

    def counters():
        shown = api.get(f"entries/{entry.key}")
        return shown["helpful"], shown["harmful"]

    agent_api.put(path, {"verdict": "harmful"}, expect=403)
    assert api.put(path, {"verdict": "harmful"})["model_verdict"] == "helpful"
    assert counters() == (0, 1)
    [row] = api.get(f"entries/{entry.key}/evidence?verdict=harmful")["items"]
    assert (row["run"], row["reason"]) == ("tickets/7", "It found the order.")
    assert api.put(path, {"verdict": None})["overruled_by"] is None
    assert counters() == (1, 0)


def test_overruling_names_what_is_wrong(playbook, api):
    report(playbook, serve=True, id="1")
    later = add_entry(playbook, "Check the order.")
    harmful = {"verdict": "harmful"}
    assert "was not given" in api.put(f"runs/1/verdicts/{later.key}", harmful, expect=404)["detail"]
    assert "no entry" in api.put("runs/1/verdicts/nope", harmful, expect=404)["detail"]
    assert "verdict" in api.put(f"runs/1/verdicts/{later.key}", {"verdict": "great"}, expect=422)["detail"]
