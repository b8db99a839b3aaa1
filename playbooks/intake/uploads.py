"""Keeping a browser's files until they are read, and reading traces as a job."""

import io
import time
from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import Any

from django.core.files.uploadedfile import UploadedFile
from django.db import transaction
from django.utils import timezone

from playbooks import audit, formats, jobs
from playbooks.actors import Actor
from playbooks.errors import Conflict, Invalid, NotFound, TooLarge
from playbooks.intake.models import Piece, Upload
from playbooks.limits import MAX_UNPACKED_BYTES, MEGABYTE, clean, megabytes
from playbooks.models import Job, Playbook
from playbooks.privacy import scrub
from playbooks.runs import backlog, ingest
from playbooks.transfer import imports, plans

MAX_BYTES = {Upload.Kind.PLAYBOOK: MAX_UNPACKED_BYTES, Upload.Kind.TRACES: 1024 * MEGABYTE}
PIECE_BYTES = MEGABYTE
KEPT = timedelta(days=1)
GONE = "This upload is gone: it was used or discarded, or is over a day old."


@transaction.atomic
def receive(playbook: Playbook, kind: Upload.Kind, files: Sequence[UploadedFile], actor: Actor) -> Upload:
    actor.require("review")
    _check_size(kind, files)
    if kind == Upload.Kind.PLAYBOOK:  # A file that cannot be imported is refused at once, and never stored.
        name = files[0].name or ""
        plans.plan_import(playbook, formats.read_playbook(files[0].read(), name), name)
    # Tables of outcomes are read last, so that they find the runs that were uploaded with them.
    files = sorted(files, key=lambda file: ingest.is_table(file.name or ""))
    upload = Upload.objects.create(
        playbook=playbook,
        kind=kind,
        author=actor.name,
        role=actor.role,
        names=[clean(file.name or "")[:300] for file in files],
        size=sum(file.size or 0 for file in files),
    )
    for index, file in enumerate(files):
        file.seek(0)
        while data := file.read(PIECE_BYTES):
            Piece.objects.create(upload=upload, file=index, data=data)
    if kind == Upload.Kind.TRACES:
        jobs.enqueue("upload", playbook, str(upload.pk), {"upload": upload.pk})
    return upload


def _check_size(kind: Upload.Kind, files: Sequence[UploadedFile]) -> None:
    if not files:
        raise Invalid("Choose a file.")
    if (size := sum(file.size or 0 for file in files)) > MAX_BYTES[kind]:
        raise TooLarge(
            f"That is {megabytes(size)}, and an upload may have {megabytes(MAX_BYTES[kind])}. "
            "Gzip it, split it, or use the command line."
        )


def get_upload(playbook: Playbook, upload_id: int, kind: Upload.Kind | None = None) -> Upload:
    upload = recent(playbook).filter(pk=upload_id).first()
    if upload is None or kind not in (None, upload.kind):
        raise NotFound(GONE)
    return upload


def recent(playbook: Playbook) -> Any:
    return playbook.uploads.filter(created_at__gte=timezone.now() - KEPT).defer("runs").order_by("-pk")


def read_outline(upload: Upload) -> formats.Outline:
    return formats.read_playbook(_Pieces(upload, 0).readall(), upload.names[0])


@transaction.atomic
def import_playbook(
    upload: Upload, actor: Actor, options: plans.Options, *, whole: bool = False, seen: str = ""
) -> imports.Imported:
    """Import an uploaded playbook file and delete it. The second of two clicks finds it gone."""
    if not Upload.objects.filter(pk=upload.pk).exists():
        raise NotFound(GONE)
    imported = imports.import_outline(
        upload.playbook, read_outline(upload), upload.names[0], actor, whole=whole, options=options, seen=seen
    )
    if not upload.delete()[0]:  # The other click held the playbook's lock first.
        raise NotFound(GONE)
    return imported


def expire(playbook: Playbook) -> int:
    old = playbook.uploads.filter(created_at__lt=timezone.now() - KEPT)
    return old.delete()[1].get(Upload._meta.label, 0)


def read_job(job: Job) -> dict[str, Any]:
    """Store the runs, redacted, then delete the files. Only after that is anyone asked about reflecting."""
    statuses = [Upload.Status.WAITING, Upload.Status.READING]
    unfinished = Upload.objects.filter(pk=job.args["upload"], status__in=statuses)
    upload = unfinished.first()
    if upload is None:
        return {}
    unfinished.update(status=Upload.Status.READING)
    upload.reports, upload.bytes_read = [], 0
    total = ingest.Tally()
    try:
        for index in range(len(upload.names)):
            total.add(_read_file(upload, index))
    except Conflict:
        return {"discarded": True}
    failed = not total.read and any(report["error"] for report in upload.reports)
    status = Upload.Status.FAILED if failed else Upload.Status.DONE
    with transaction.atomic():
        if unfinished.update(status=status, reports=upload.reports, runs=sorted(total.runs)):
            upload.pieces.all().delete()
            if total.fresh:
                audit.record(job.playbook, upload.actor, "ingest", f"Uploaded {upload}: {total}")
            # A small import is reflected on unasked, unless it holds runs that someone chose to skip before.
            skipped = backlog.options(job.playbook, total.runs)["all"]
            if job.playbook.reflect and 0 < len(skipped) <= backlog.LARGE and total.fresh.issuperset(skipped):
                choose(upload, "all", backlog.SAMPLE, upload.actor)
    return {"stored": total.stored, "refused": total.refused}


def _read_file(upload: Upload, index: int) -> ingest.Tally:
    name, stream, shown = upload.names[index], _Pieces(upload, index), 0.0

    def show(tally: ingest.Tally, _: Any) -> None:
        nonlocal shown
        if time.monotonic() - shown > 0.5:
            shown = time.monotonic()
            reports = [*upload.reports, report_of(upload.playbook, name, tally, is_whole=False)]
            row = Upload.objects.filter(pk=upload.pk)
            if not row.update(reports=reports, bytes_read=upload.bytes_read + stream.given):
                raise Conflict("The upload was discarded.")

    tally = ingest.ingest_file(
        lambda: upload.playbook,
        io.BufferedReader(stream),
        name,
        upload.actor,
        # An upload that is being read already is on its second try, and the first may have stored runs.
        since=upload.created_at if upload.status == Upload.Status.READING else None,
        progress=show,
    )
    upload.reports.append(report_of(upload.playbook, name, tally))
    upload.bytes_read += stream.given
    return tally


def give_up(job: Job) -> None:
    """A job that failed for good leaves no unredacted file behind."""
    if job.status == Job.Status.FAILED:
        Upload.objects.filter(pk=job.args["upload"]).update(status=Upload.Status.FAILED, error=job.error)
        Piece.objects.filter(upload=job.args["upload"]).delete()


def report_of(playbook: Playbook, name: str, tally: ingest.Tally, is_whole: bool = True) -> dict[str, Any]:
    # A message about a bad line may quote it, so it is redacted like the runs.
    error, *problems = scrub(playbook, [tally.failure if is_whole else "", *map(str, tally.problems)])
    return {
        "name": name,
        "formats": tally.formats,
        "summary": str(tally) if tally.read else "",
        "error": error,
        "problems": problems,
        "untold": tally.refused - len(tally.problems),
    }


@transaction.atomic
def choose(upload: Upload, choice: str, sample: int, actor: Actor) -> None:
    """Queueing thousands of runs takes a while, so that too is a job."""
    actor.require("review")
    Upload.objects.filter(pk=upload.pk).update(choice=backlog.check(choice))
    if choice != "none":
        args = {"upload": upload.pk, "choice": choice, "sample": sample, "actor": [actor.name, actor.role]}
        jobs.enqueue("backlog", upload.playbook, str(upload.pk), args)


def queue_job(job: Job) -> dict[str, Any]:
    run_ids = Upload.objects.filter(pk=job.args["upload"]).values_list("runs", flat=True).first() or []
    chosen = backlog.options(job.playbook, run_ids, job.args["sample"])[job.args["choice"]]
    return {"queued": backlog.queue(job.playbook, chosen, Actor(*job.args["actor"]), job.args["choice"])}


class _Pieces(io.RawIOBase):
    """One file of an upload as a stream, fetched a piece at a time."""

    def __init__(self, upload: Upload, index: int) -> None:
        ids: Iterable[int] = upload.pieces.filter(file=index).order_by("pk").values_list("pk", flat=True)
        self.ids, self.piece, self.given = iter(list(ids)), io.BytesIO(), 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self.piece.readinto(buffer)
        if not count and (pk := next(self.ids, None)):
            data = Piece.objects.filter(pk=pk).values_list("data", flat=True).first()
            if data is None:
                raise Conflict("The upload was discarded.")
            self.piece = io.BytesIO(data)
            count = self.piece.readinto(buffer)
        self.given += count
        return count
