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
Read = Callable[[Any], Iterator[T]]

_SHARED = ("service.version", "langfuse.release")


class LogEvent(TypedDict):
    name: str
    attributes: dict[str, Any]
    # These are for one that came as a log record, apart from its span.
    span_id: NotRequired[str]
    time_ns: NotRequired[int]
    body: NotRequired[Any]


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
    end_ns: NotRequired[int]
    dropped: NotRequired[int]  # How many attributes and events the tracer says that it left out.
    # These two are set by `spans.meaningful`.
    others: NotRequired[list[str]]  # The names of what it took away.
    cut: NotRequired[list[str]]  # The attributes that the tracer cut short.


def decode_spans(body: bytes, content_type: str) -> list[Span]:
    """The spans of one request to `/v1/traces`, gzipped or not."""
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    return _decode(body, content_type, ExportTraceServiceRequest, otlp_spans, _proto_spans)


def decode_events(body: bytes, content_type: str) -> list[tuple[str, LogEvent]]:
    """The log events of one request to `/v1/logs` with the id of each one's trace, or "" if it has none."""
    from google.protobuf.json_format import MessageToDict
    from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

    def read_proto(request: Any) -> Iterator[tuple[str, LogEvent]]:
        return otlp_events(MessageToDict(request))

    return _decode(body, content_type, ExportLogsServiceRequest, otlp_events, read_proto)


def is_otlp(record: dict[str, Any]) -> bool:
    return bool(
        {"resourceSpans", "resource_spans", "batches", "resourceLogs", "resource_logs"} & record.keys()
    )


def is_jaeger(record: dict[str, Any]) -> bool:
    return "traceID" in record and "spans" in record


def split(record: dict[str, Any]) -> list[tuple[str, Any]]:
    """Spans and GenAI log events, each under its trace's id."""
    spans = otlp_spans(record) if is_otlp(record) else map(_jaeger_span, record["spans"])
    logs = [
        (id_, {**event, "trace_id": id_}) for id_, event in otlp_events(record) if id_ and is_genai(event)
    ]
    return [*((span["trace_id"], span) for span in spans), *logs]


def is_genai(event: LogEvent) -> bool:
    return event["name"].startswith("gen_ai.")


def otlp_spans(document: dict[str, Any]) -> Iterator[Span]:
    for resource in pick(document, "resourceSpans", "resource_spans", "batches") or []:
        shared = _shared(_attributes(pick(resource.get("resource"), "attributes")))
        for scope in pick(resource, "scopeSpans", "scope_spans", "instrumentationLibrarySpans") or []:
            yield from (_span(raw, shared) for raw in scope.get("spans") or [])


def otlp_events(document: dict[str, Any]) -> Iterator[tuple[str, LogEvent]]:
    for resource in pick(document, "resourceLogs", "resource_logs") or []:
        for scope in pick(resource, "scopeLogs", "scope_logs") or []:
            for raw in pick(scope, "logRecords", "log_records") or []:
                attributes = _attributes(raw.get("attributes"))
                observed = pick(raw, "observedTimeUnixNano", "observed_time_unix_nano")
                event: LogEvent = {
                    "name": str(pick(raw, "eventName", "event_name") or attributes.get("event.name", "")),
                    "attributes": attributes,
                    "span_id": _hex(pick(raw, "spanId", "span_id"), 16),
                    "time_ns": int(pick(raw, "timeUnixNano", "time_unix_nano") or 0) or int(observed or 0),
                    "body": _value(raw.get("body")),
                }
                yield _hex(pick(raw, "traceId", "trace_id"), 32), clean(event)


def _decode(body: bytes, content_type: str, request: Any, read_json: Read[T], read_proto: Read[T]) -> list[T]:
    from google.protobuf import message

    media = content_type.partition(";")[0].strip().lower()
    if media not in ("application/json", "application/x-protobuf", "application/protobuf"):
        raise Invalid(f"The content type {media!r} is neither application/x-protobuf nor application/json.")
    try:
        if media != "application/json":
            return list(read_proto(request.FromString(unpack(body))))
        document = parse_json(read_text(body))
        if not isinstance(document, dict):
            raise Invalid("The body is not an OTLP export request: expected an object.")
        return list(read_json(document))
    except (message.Error, AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
        raise Invalid(f"The body is not an OTLP export request: {error!r:.200}.") from error


def _shared(resource: dict[str, Any]) -> dict[str, Any]:
    """What a resource says that counts for each of its spans."""
    return {name: resource[name] for name in _SHARED if name in resource}


def _span(raw: dict[str, Any], shared: dict[str, Any]) -> Span:
    status = raw.get("status") or {}
    failed = status.get("code") in (2, "STATUS_CODE_ERROR")
    lost = [
        pick(raw, f"dropped{part.title()}Count", f"dropped_{part}_count") for part in ("attributes", "events")
    ]
    span: Span = {
        "trace_id": _hex(pick(raw, "traceId", "trace_id"), 32),
        "span_id": _hex(pick(raw, "spanId", "span_id"), 16),
        "parent_id": _hex(pick(raw, "parentSpanId", "parent_span_id"), 16),
        "name": str(raw.get("name", "")),
        "start_ns": int(pick(raw, "startTimeUnixNano", "start_time_unix_nano") or 0),
        "end_ns": int(pick(raw, "endTimeUnixNano", "end_time_unix_nano") or 0),
        "attributes": shared | _attributes(raw.get("attributes")),
        "events": [
            {"name": str(event.get("name", "")), "attributes": _attributes(event.get("attributes"))}
            for event in raw.get("events") or []
        ],
        "error": str(status.get("message") or "Error") if failed else "",
        "dropped": sum(int(count or 0) for count in lost),
    }
    return _checked(span)


def _proto_spans(request: Any) -> Iterator[Span]:
    """Protobuf's own conversion to JSON would save this code, but takes several times as long."""
    for resource in request.resource_spans:
        shared = _shared(_proto_attributes(resource.resource.attributes))
        for raw in (raw for scope in resource.scope_spans for raw in scope.spans):
            span: Span = {
                "trace_id": _hex(raw.trace_id.hex(), 32),
                "span_id": _hex(raw.span_id.hex(), 16),
                "parent_id": _hex(raw.parent_span_id.hex(), 16),
                "name": raw.name,
                "start_ns": raw.start_time_unix_nano,
                "end_ns": raw.end_time_unix_nano,
                "attributes": shared | _proto_attributes(raw.attributes),
                "events": [
                    {"name": one.name, "attributes": _proto_attributes(one.attributes)} for one in raw.events
                ],
                "error": (raw.status.message or "Error") if raw.status.code == 2 else "",
                "dropped": raw.dropped_attributes_count + raw.dropped_events_count,
            }
            yield _checked(span)


def _proto_attributes(pairs: Any) -> dict[str, Any]:
    return {pair.key: pair.value.string_value or _proto_value(pair.value) for pair in pairs}


def _proto_value(wrapped: Any) -> Any:
    kind = wrapped.WhichOneof("value")
    if kind == "array_value":
        return [_proto_value(item) for item in wrapped.array_value.values]
    if kind == "kvlist_value":
        return _proto_attributes(wrapped.kvlist_value.values)
    if kind == "bytes_value":  # LangSmith sends its JSON as bytes.
        return _bytes_text(wrapped.bytes_value)
    return kind and getattr(wrapped, kind)


def _bytes_text(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return "[binary]"


def _checked(span: Span) -> Span:
    if not span["trace_id"] or not span["span_id"]:
        raise Invalid(f"The span {span['name']!r:.60} lacks its trace id or its span id.")
    return clean(span)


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
        "end_ns": (int(raw.get("startTime", 0)) + int(raw.get("duration", 0))) * 1000,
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
    if kind.startswith("bytes"):
        return _bytes_text(base64.b64decode(value, altchars=b"-_"))
    return int(value) if kind.startswith("int") else value
