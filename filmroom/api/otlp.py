"""OTLP over HTTP. Exporters append `/v1/traces` and `/v1/logs` to the playbook's API address."""

import zlib
from typing import Any

from django.http import HttpRequest, HttpResponse
from ninja import Router

from filmroom.api.base import P, enter
from playbooks import limits
from playbooks.errors import Invalid
from playbooks.intake import telemetry
from playbooks.text.files import check_unpacked_size
from playbooks.traces import decode_events, decode_spans
from playbooks.traces.otel.otlp import is_genai

router = Router(tags=["OpenTelemetry"])

BODY = {"requestBody": {"content": {"application/x-protobuf": {}, "application/json": {}}, "required": True}}


@router.post(P + "/v1/traces", openapi_extra=BODY)
def receive_traces(request: HttpRequest, slug: str) -> HttpResponse:
    """Spans as protobuf or JSON, perhaps gzipped. A trace makes one run or turn, however it is batched."""
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

    playbook, actor = enter(request, slug, "report")
    refused = telemetry.receive_spans(
        playbook, decode_spans(_body(request), request.content_type or ""), actor
    )
    return _answer(request, ExportTraceServiceResponse, "rejected_spans", {telemetry.TOO_BIG: refused})


@router.post(P + "/v1/logs", openapi_extra=BODY)
def receive_logs(request: HttpRequest, slug: str) -> HttpResponse:
    """GenAI events: messages join their span, and evaluations become outcomes. Other records are ignored."""
    from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse

    playbook, actor = enter(request, slug, "report")
    events = decode_events(_body(request), request.content_type or "")
    refused = {
        telemetry.TOO_BIG: telemetry.receive_events(playbook, events, actor),
        telemetry.NO_TRACE: sum(is_genai(event) for trace_id, event in events if not trace_id),
    }
    return _answer(request, ExportLogsServiceResponse, "rejected_log_records", refused)


def _body(request: HttpRequest) -> bytes:
    """Gzip is left packed, because the decoders recognise it by its first bytes."""
    encoding = request.headers.get("Content-Encoding", "").lower()
    if encoding in ("", "identity", "gzip"):
        return request.body
    if encoding != "deflate":
        raise Invalid(f"The content encoding {encoding[:40]!r} is neither gzip nor deflate.")
    try:
        body = zlib.decompressobj().decompress(request.body, limits.MAX_UNPACKED_BYTES + 1)
    except zlib.error as error:
        raise Invalid(f"The deflated body is damaged: {error}.") from None
    check_unpacked_size(len(body))
    return body


def _answer(request: HttpRequest, response: Any, counter: str, refused: dict[str, int]) -> HttpResponse:
    """`refused` has a count for each cause."""
    from google.protobuf import json_format

    causes = " ".join(cause for cause, count in refused.items() if count)
    message = response(
        partial_success={counter: sum(refused.values()), "error_message": causes} if causes else None
    )
    if request.content_type == "application/json":
        return HttpResponse(json_format.MessageToJson(message), content_type="application/json")
    return HttpResponse(message.SerializeToString(), content_type="application/x-protobuf")
