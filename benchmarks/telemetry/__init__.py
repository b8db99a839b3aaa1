"""How fast OpenTelemetry spans are taken in. benchmarks/README.md gives the method."""
