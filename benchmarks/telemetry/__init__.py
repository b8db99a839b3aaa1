"""How fast OpenTelemetry spans are taken in. docs/performance.md gives the method."""
