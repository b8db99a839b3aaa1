from typing import Any, Literal

from django.http import HttpRequest, HttpResponse
from django.utils.http import content_disposition_header
from ninja import Query, Router, Schema

from filmroom.api.base import P, enter
from playbooks import formats
from playbooks.errors import Invalid
from playbooks.limits import clean
from playbooks.rollout import mentions
from playbooks.transfer import exports, imports
from playbooks.transfer.plans import Options

router = Router(tags=["Files"])

FILE_BODY = {
    "requestBody": {
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}


class ImportOut(Schema):
    format: str
    entries: int
    summary: str
    deltas: list[int]
    disputed: list[int]
    source: str
    restored: bool
    release: int | None
    warnings: list[str]


@router.get(P + "/export")
def export_playbook(
    request: HttpRequest,
    slug: str,
    format: Literal["ace", "markdown", "skills", "json"] = "ace",
    release: int | None = Query(None, ge=0, le=10**9),
) -> HttpResponse:
    """A release as a file (`skills` is a zip file), or with `json` the whole playbook with its history."""
    file = exports.export(enter(request, slug, "read")[0], format, release)
    headers = {"Content-Disposition": content_disposition_header(True, file.name)}
    return HttpResponse(file.data, content_type=file.content_type, headers=headers)


@router.post(P + "/import", response=ImportOut, openapi_extra=FILE_BODY)
def import_playbook(
    request: HttpRequest,
    slug: str,
    name: str = "",
    approve: bool = False,
    confirm: bool = False,
    source: str = "",
    overwrite: bool = False,
    pin: bool = False,
) -> dict[str, Any]:
    """The body is the file itself. Under the same `name`, a changed file proposes only its differences.

    Give a path as the name if several files share theirs. `source` says which earlier import the file is a
    later version of, and `overwrite` lets it undo what was changed here since. `pin` pins its entries.
    """
    playbook, actor = enter(request, slug, "review")
    if request.content_type == "multipart/form-data":
        raise Invalid("Send the file itself as the body, as `curl --data-binary @FILE` does.")
    outline = formats.read_playbook(request.body, clean(name))
    imported = imports.import_outline(
        playbook,
        outline,
        imports.name_source(name, request.body),
        actor,
        approve=approve,
        confirm=confirm,
        options=Options(source=source, overwrite=overwrite, pin=pin),
    )
    return {
        "format": outline.format,
        "entries": len(outline.items),
        "summary": str(imported),
        "deltas": imported.plan.delta_ids,
        "disputed": [delta.pk for delta in imported.plan.disputed],
        "source": imported.plan.source,
        "restored": imported.restored,
        "release": imported.release.number if imported.release else None,
        "warnings": [*outline.warnings, *imported.warnings, *mentions.warn_of_file(playbook, outline)],
    }
