import numpy as np
from django.db import transaction

from playbooks import catalog
from playbooks.models import Revision
from playbooks.review import decisions, releases, similarity
from playbooks.review.drafts import Draft
from playbooks.serving import snapshots
from playbooks.serving.snapshots import Snapshot
from playbooks.text import embeddings, keywords
from tests.fixtures.playbooks import ADMIN, add_entry, fresh


def described(snapshot):
    task = "Refund a parcel"
    scores = snapshot.closeness(embeddings.embed(task)), snapshot.overlap(keywords.hashed(task))
    return snapshot.text, np.round(scores, 5).tolist()


def test_a_snapshot_built_from_the_last_is_the_one_built_from_nothing(playbook):
    first, second = (add_entry(playbook, text).key for text in ("Refund in cents.", "Track the parcel."))
    drafts = [
        Draft("add", section="Other", summary="Parcels", content="Weigh it first."),
        Draft("revise", [second], content="Track the parcel before a refund.", pinned=True),
        Draft("merge", [first, second], content="Track it, then refund in cents."),
        Draft("remove", [first]),
    ]
    for draft in [*drafts, None]:
        before = snapshots.current(fresh(playbook))
        was = described(before)
        if draft:
            decisions.change_now(playbook, draft, ADMIN)
        else:
            releases.rollback(playbook, 2, ADMIN)
        now = snapshots.current(fresh(playbook))
        assert described(now) == described(Snapshot(playbook, now.number)) != was
        assert described(before) == was


def test_a_release_that_was_never_committed_is_not_built_on(playbook):
    add_entry(playbook, "Kept.")
    with transaction.atomic():
        add_entry(playbook, "Never committed.")
        assert "Never committed." in snapshots.current(fresh(playbook)).text
        transaction.set_rollback(True)
    assert "Never committed." not in snapshots.current(fresh(playbook)).text


def test_a_request_that_read_the_playbook_just_before_a_release_does_not_undo_the_snapshot(playbook):
    add_entry(playbook, "First.")
    slow = fresh(playbook)
    add_entry(playbook, "Second.")
    newest = snapshots.current(fresh(playbook))
    assert snapshots.current(slow) is newest


def test_playbooks_are_forgotten_by_their_size_and_not_their_number(playbook, settings):
    settings.FILMROOM_SNAPSHOT_MB = 2
    add_entry(playbook, "Refund in cents. " * 10_000)
    large = snapshots.current(fresh(playbook))
    small = [catalog.create_playbook(f"small-{number}", ADMIN) for number in range(20)]
    kept = [snapshots.current(each) for each in small]
    assert snapshots.current(playbook) is large

    add_entry(small[0], "Ship by post. " * 14_000)
    snapshots.current(fresh(small[0]))
    assert snapshots.cache_of(small[1]).newest is not kept[1]
    assert snapshots.cache_of(playbook).newest is not large


def test_a_release_left_to_the_worker_is_never_embedded_by_a_request(playbook, django_assert_num_queries):
    for number in range(3):
        add_entry(playbook, f"Lesson {number}.")
    revisions = Revision.objects.order_by("pk")
    revisions.update(embedded_with="")
    snapshot = snapshots.current(fresh(playbook))
    snapshot.matrices(inline=2)
    revisions.filter(pk=revisions[0].pk).update(embedded_with=embeddings.model_name())

    with django_assert_num_queries(1):
        assert snapshot.matrices(inline=2)[0].any(axis=1).tolist() == [True, False, False]
    similarity.embed_missing(playbook)
    snapshot.matrices(inline=2)
    assert snapshot.is_embedded
