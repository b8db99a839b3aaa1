"""What happens in the sample's month.

The script decides only what is said, proposed, approved and promoted. Effects, the canary's verdict, each
problem's status and the field rule all come from the rules that judge real runs.
"""

from random import Random

from django.db import connection

from agents.gate import config
from agents.gate.fields import training
from agents.gate.fields.rules import rule_proposals
from agents.jobs import measurements
from agents.refine import harm, inbox, removals
from filmroom.sample import clock, readings, replays, script, traffic
from filmroom.sample.script import AUTHOR, DAYS
from filmroom.sample.traffic import Episode
from playbooks import catalog, jobs
from playbooks.formats import Item, Outline
from playbooks.models import (
    Delta,
    Evidence,
    Finding,
    Origin,
    Playbook,
    Reflection,
    Run,
    Screening,
    Sighting,
    Support,
)
from playbooks.problems import edits, sightings
from playbooks.review import decisions, proposals, similarity
from playbooks.review.drafts import Draft
from playbooks.rollout import canaries, promotions
from playbooks.transfer import imports

SEED = 1


def live(playbook: Playbook, calendar: clock.Clock, conversations: int) -> None:
    month = Month(playbook, calendar, conversations)
    month.import_entries()

    month.run_until(1)
    field_rules = month.find_field_rule()

    month.run_until(8)
    month.approve(month.propose("paging"), *field_rules)
    month.promote()

    month.run_until(11)
    month.approve(month.propose("shipped"))
    month.promote(share=0.5)

    month.run_until(22)
    canaries.check(playbook)
    month.promote()
    edits.change(playbook, month.problems["silence"].pk, {"status": "ignored"}, AUTHOR)

    month.run_until(28)
    month.propose("tracking")
    month.propose("lenient")
    month.approve(month.propose("address"))
    month.propose("download")

    month.run_until(DAYS)  # On day 25, list_orders began to page in another way.
    sightings.reopen_returned([month.problems["paging"].pk])
    month.propose("paging-again")
    month.propose(script.TOUR_FIX)
    month.finish()


class Month:
    def __init__(self, playbook: Playbook, calendar: clock.Clock, conversations: int) -> None:
        self.playbook, self.calendar, self.chance, self.day = playbook, calendar, Random(SEED), 0
        self.arrivals = calendar.arrivals(conversations, self.chance)
        self.problems = readings.create_problems(playbook)
        self.episodes: list[Episode] = []

    def import_entries(self) -> None:
        items = [Item(**entry) for entry in script.read("playbook")["entries"]]
        outline = Outline("sample", list(dict.fromkeys(item.section for item in items)), items, [])
        imports.import_outline(self.playbook, outline, "the sample", AUTHOR, approve=True)
        catalog.configure(self.playbook, AUTHOR, staged=True)

    def run_until(self, day: int) -> None:
        self.calendar.backdate(self.playbook, self.day)
        self.playbook.lock()
        similarity.embed_missing(self.playbook)
        due = [arrival for arrival in self.arrivals if self.day <= arrival[0] < day]
        episodes = traffic.serve(self.playbook, due, self.chance)
        screenings = [readings.screen(episode, self.problems, self.chance) for episode in episodes]
        traffic.store(episodes)
        readings.store(episodes, screenings, self.problems)
        if len(episodes) > len(self.episodes):  # The tables have doubled.
            _analyse_tables()
        self.episodes += episodes
        self.day = day

    def propose(self, name: str) -> Delta:
        fields = dict(script.read("playbook")["deltas"][name])
        behind, _near = fields.pop("behind", ""), fields.pop("near")
        failed = [each for each in self._of(behind) if each.is_reflected and not each.run.success]
        runs = {each.run: [each.conversation.fork - 1, each.conversation.fork] for each in failed}
        draft = Draft(**fields, detail={"sample": name})
        delta = proposals.propose(self.playbook, draft, AUTHOR, Origin.SAMPLE, runs)
        self._link_problems(delta)
        self._replay(delta, name)
        return delta

    def find_field_rule(self) -> list[Delta]:
        """Upkeep proposes a rule for each tool that has unused fields. The sample takes up one of them."""
        training.train(self.playbook)
        rule_proposals.propose_rules(self.playbook)
        return list(self.playbook.deltas.pending().filter(rule__tool=traffic.FILTERED_TOOL))

    def approve(self, *deltas: Delta) -> None:
        decisions.approve(self.playbook, [delta.pk for delta in deltas], AUTHOR)

    def promote(self, share: float | None = None) -> None:
        promotions.promote(self.playbook, self.playbook.release, AUTHOR, share)

    def finish(self) -> None:
        """The steps of upkeep that the pages need at once."""
        playbook = self.playbook
        measurements.recount(playbook)
        measurements.measure_effects(playbook)
        measurements.summarise(playbook)
        config.refresh_profile(playbook)
        harm.propose_for_harmful(playbook)
        for delta in playbook.deltas.pending().filter(origin=Origin.UPKEEP, rule__isnull=True):
            self._link_problems(delta)
            if delta.targets == script.read("playbook")["deltas"]["voucher"]["targets"]:
                self._replay(delta, "voucher")
        removals.propose_for_unused(playbook)
        inbox.refine_pending(playbook)
        jobs.enqueue("train_gate", playbook)  # A worker does it, so that the sample opens sooner.
        self.calendar.backdate(playbook, DAYS)
        clock.backdate_readings(playbook)

    def _replay(self, delta: Delta, name: str) -> None:
        replays.replay(delta, name, self.episodes, self.problems, Random(f"{SEED} {name}"))

    def _of(self, *scenarios: str) -> list[Episode]:
        return [each for each in self.episodes if each.conversation.scenario.name in scenarios]

    def _link_problems(self, delta: Delta) -> None:
        """A delta is the fix for the problem that most of its runs show."""
        supports = Support.objects.filter(delta=delta)
        for problem in self.problems.values():
            showing = supports.filter(run__sightings__problem=problem)
            if 2 * showing.count() > delta.support:
                showing.update(problem=problem)


def _analyse_tables() -> None:
    """Until the load commits, PostgreSQL plans as if the tables were empty, and a join can take minutes."""
    tables = [model._meta.db_table for model in (Run, Evidence, Screening, Reflection, Finding, Sighting)]
    with connection.cursor() as cursor:
        cursor.execute(f"ANALYZE {', '.join(tables)}")
