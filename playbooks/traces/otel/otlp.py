"""Spans out of OTLP (protobuf or JSON), Tempo and Jaeger. `spans.py` says what they mean."""

import base64
import re
from collections.abc import Callable, Iterator
from typing import Any, NotRequired, TypedDict, TypeVar

from playbooks.errors import Invalid
from playbooks.limits import clean
from playbooks.text.files import parse_json, read_text, unpack
from playbooks.traces.content import pick

T = TypeVar("T")


class LogEvent(TypedDict):
    name: str
    attributes: dict[str, Any]
    span_id: NotRequired[str]  # For one that came as a log record, apart from its span.


class Span(TypedDict):
    """Plain JSON, so that spans can wait in the database for the rest of their trace. Ids are hex."""

    trace_id: str
    span_id: str
    parent_id: str
    name: str
    start_ns: int
    attributes: dict[str, Any]
    events: list[LogEvent]
    error: str


def decode_spans(body: bytes, content_type: str) -> list[Span]:
    """The spans of one request to `/v1/traces`, gzipped or not."""
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    return _decode(body, content_type, ExportTraceServiceRequest, otlp_spans)


def decode_events(body: bytes, content_type: str) -> list[tuple[str, LogEvent]]:
    """The log events of one request to `/v1/logs` that belong to a trace, each with that trace's id."""
    from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

    return _decode(body, content_type, ExportLogsServiceRequest, _log_events)


def is_otlp(record: dict[str, Any]) -> bool:
    return bool({"resourceSpans", "resource_spans", "batches"} & record.keys())


def is_jaeger(record: dict[str, Any]) -> bool:
    return "traceID" in record and "spans" in record


def split(record: dict[str, Any]) -> list[tuple[str, Any]]:
    spans = otlp_spans(record) if is_otlp(record) else map(_jaeger_span, record["spans"])
    return [(span["trace_id"], span) for span in spans]


def otlp_spans(document: dict[str, Any]) -> Iterator[Span]:
    for resource in pick(document, "resourceSpans", "resource_spans", "batches") or []:
        for scope in pick(resource, "scopeSpans", "scope_spans", "instrumentationLibrarySpans") or []:
            yield from map(_span, scope.get("spans") or [])


def _decode(body: bytes, content_type: str, request: Any, read: Callable[[Any], Iterator[T]]) -> list[T]:
    from google.protobuf import json_format, message

    media = content_type.partition(";")[0].strip().lower()
    if media not in ("application/json", "application/x-protobuf", "application/protobuf"):
        raise Invalid(f"The content type {media!r} is neither application/x-protobuf nor application/json.")
    try:
        if media == "application/json":
            document = parse_json(read_text(body))
        else:
            document = json_format.MessageToDict(request.FromString(unpack(body)))
        if not isinstance(document, dict):
            raise Invalid("The body is not an OTLP export request: expected an object.")
        return list(read(document))
    except (message.Error, AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
        raise Invalid(f"The body is not an OTLP export request: {error!r:.200}.") from error


def _span(raw: dict[str, Any]) -> Span:
    status = raw.get("status") or {}
    failed = status.get("code") in (2, "STATUS_CODE_ERROR")
    span: Span = {
        "trace_id": _hex(pick(raw, "traceId", "trace_id"), 32),
        "span_id": _hex(pick(raw, "spanId", "span_id"), 16),
        "parent_id": _hex(pick(raw, "parentSpanId", "parent_span_id"), 16),
        "name": str(raw.get("name", "")),
        "start_ns": int(pick(raw, "startTimeUnixNano", "start_time_unix_nano") or 0),
        "attributes": _attributes(raw.get("attributes")),
        "events": [
            {"name": str(event.get("name", "")), "attributes": _attributes(event.get("attributes"))}
            for event in raw.get("events") or []
        ],
        "error": str(status.get("message") or "Error") if failed else "",
    }
    if not span["trace_id"] or not span["span_id"]:
        raise Invalid(f"The span {span['name']!r:.60} lacks its trace id or its span id.")
    return clean(span)


def _log_events(document: dict[str, Any]) -> Iterator[tuple[str, LogEvent]]:
    for resource in document.get("resourceLogs") or []:
        for scope in resource.get("scopeLogs") or []:
            for record in scope.get("logRecords") or []:
                attributes = _attributes(record.get("attributes"))
                name = str(record.get("eventName") or attributes.get("event.name", ""))
                if trace_id := _hex(record.get("traceId"), 32):
                    yield (
                        trace_id,
                        clean(
                            {
                                "name": name,
                                "attributes": attributes,
                                "span_id": _hex(record.get("spanId"), 16),
                            }
                        ),
                    )


def _jaeger_span(raw: dict[str, Any]) -> Span:
    tags = {tag["key"]: tag.get("value") for tag in raw.get("tags") or []}
    logs = [{field["key"]: field.get("value") for field in log["fields"]} for log in raw.get("logs") or []]
    parent = (raw.get("references") or [{}])[0]
    span: Span = {
        "trace_id": _hex(raw["traceID"], 32),
        "span_id": _hex(raw["spanID"], 16),
        "parent_id": _hex(parent.get("spanID"), 16),
        "name": str(raw.get("operationName", "")),
        "start_ns": int(raw.get("startTime", 0)) * 1000,
        "attributes": tags,
        "events": [{"name": str(fields.get("event", "")), "attributes": fields} for fields in logs],
        "error": str(tags.get("otel.status_description") or "Error") if tags.get("error") is True else "",
    }
    return clean(span)


def _hex(id_: Any, digits: int) -> str:
    """OTLP's JSON has hex ids, while protobuf's own JSON mapping has base64, which always ends in `=`."""
    text = str(id_ or "")
    if text.endswith("="):
        text = base64.b64decode(text, altchars=b"-_").hex()
    if not re.fullmatch(rf"[0-9a-fA-F]{{0,{digits}}}", text):
        raise Invalid(f"The id {id_!r:.60} is not {digits // 2} bytes in hex or base64.")
    return text.lower().zfill(digits) if text.strip("0") else ""


def _attributes(pairs: Any) -> dict[str, Any]:
    return {str(pair["key"]): _value(pair.get("value")) for pair in pairs or []}


def _value(wrapped: Any) -> Any:
    kind, value = next(iter((wrapped or {"": None}).items()))
    if kind.startswith("array"):
        return [_value(item) for item in value.get("values", [])]
    if kind.startswith("kvlist"):
        return _attributes(value.get("values"))
    return int(value) if kind.startswith("int") else value
