"""Sending decisions and levels over OTLP/HTTP. This module alone needs the extra `otel`."""

from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import Any

import requests
from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.logs import SeverityNumber
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.resources import Resource

from orstrum import __version__
from orstrum.telemetry.signals import Decision, Level

TIMEOUT_SECONDS = 10  # as is usual for OTLP; a batch that is answered later is sent again
RESOURCE = Resource({"service.name": "orstrum", "service.version": __version__})
# These answers are about the batch itself, and sending it again would only bring them again.
REFUSALS = (400, 413, 422)


class Delivery(Enum):
    TAKEN = auto()
    REFUSED = auto()
    FAILED = auto()  # another try may succeed


class _Connection(requests.Session):
    """Keeps the receiver's answer. The SDK hides it, and takes a redirect for a success."""

    delivery = Delivery.FAILED

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        response = super().send(request, **options)
        if 200 <= response.status_code < 300:
            self.delivery = Delivery.TAKEN
        elif response.status_code in REFUSALS:
            self.delivery = Delivery.REFUSED
        return response


def send_decisions(
    endpoint: str, headers: Mapping[str, str], decisions: Sequence[Decision]
) -> Delivery:
    """Send one batch. The SDK's own batching would drop it if the receiver did not take it."""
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
    with _Connection() as connection:
        exporter = OTLPLogExporter(
            f"{endpoint}/v1/logs", headers=headers, timeout=TIMEOUT_SECONDS, session=connection
        )
        exporter.export(batch.get_finished_logs())
    return connection.delivery


def send_levels(endpoint: str, headers: Mapping[str, str], levels: Sequence[Level]) -> bool:
    reader = InMemoryMetricReader()
    provider = MeterProvider([reader], RESOURCE, shutdown_on_exit=False)
    meter = provider.get_meter("orstrum")
    for level in levels:
        meter.create_gauge(level.name, level.unit).set(level.value, level.attributes)
    data = reader.get_metrics_data()
    provider.shutdown()
    if data is None:
        return True
    with _Connection() as connection:
        exporter = OTLPMetricExporter(
            f"{endpoint}/v1/metrics", headers=headers, timeout=TIMEOUT_SECONDS, session=connection
        )
        exporter.export(data)
    return connection.delivery == Delivery.TAKEN
