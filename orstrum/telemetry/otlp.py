"""Sending decisions and levels over OTLP/HTTP. This module alone needs the extra `otel`."""

from collections.abc import Mapping, Sequence

from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.logs import SeverityNumber
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import (
    InMemoryLogRecordExporter,
    LogRecordExportResult,
    SimpleLogRecordProcessor,
)
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader, MetricExportResult
from opentelemetry.sdk.resources import Resource

from orstrum import __version__
from orstrum.telemetry.signals import Decision, Level

TIMEOUT_SECONDS = 3
RESOURCE = Resource({"service.name": "orstrum", "service.version": __version__})


def send_decisions(
    endpoint: str, headers: Mapping[str, str], decisions: Sequence[Decision]
) -> bool:
    """Whether the receiver has taken them. The SDK's own batching would drop them if it has not."""
    batch = InMemoryLogRecordExporter()
    provider = LoggerProvider(RESOURCE, shutdown_on_exit=False)
    provider.add_log_record_processor(SimpleLogRecordProcessor(batch))
    logger = provider.get_logger("orstrum")
    for decision in decisions:
        logger.emit(
            event_name=decision.name,
            timestamp=round(decision.at * 1000) * 10**6,
            severity_number=SeverityNumber.WARN if decision.is_objection else SeverityNumber.INFO,
            body=decision.body,
            attributes=decision.attributes,
        )
    exporter = OTLPLogExporter(f"{endpoint}/v1/logs", headers=headers, timeout=TIMEOUT_SECONDS)
    try:
        return exporter.export(batch.get_finished_logs()) == LogRecordExportResult.SUCCESS
    finally:
        exporter.shutdown()


def send_levels(endpoint: str, headers: Mapping[str, str], levels: Sequence[Level]) -> bool:
    reader = InMemoryMetricReader()
    provider = MeterProvider([reader], RESOURCE, shutdown_on_exit=False)
    meter = provider.get_meter("orstrum")
    for level in levels:
        meter.create_gauge(level.name, level.unit).set(level.value, level.attributes)
    data = reader.get_metrics_data()
    provider.shutdown()
    exporter = OTLPMetricExporter(
        f"{endpoint}/v1/metrics", headers=headers, timeout=TIMEOUT_SECONDS
    )
    try:
        return data is None or exporter.export(data) == MetricExportResult.SUCCESS
    finally:
        exporter.shutdown()
