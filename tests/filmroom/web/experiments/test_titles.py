from filmroom.web.experiments.titles import titles_of

PREAMBLE = "You work at a help desk. Read the ticket below, and answer with its code alone. "


def test_a_shared_preamble_is_passed_over():
    tasks = [f"{PREAMBLE}<ticket>\n{said}\n</ticket>" for said in ("Lost parcel", "Wrong invoice")]
    assert titles_of(tasks) == ["… Lost parcel", "… Wrong invoice"]


def test_other_tasks_keep_their_start():
    assert titles_of(["You are Mia.", "You are Omar."]) == ["You are Mia.", "You are Omar."]
    assert titles_of([PREAMBLE]) == [PREAMBLE.strip()]
    assert titles_of([]) == []
