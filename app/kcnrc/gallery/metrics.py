"""Prometheus metrics. They name no person, key or gallery."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_BUCKETS_S = (0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Metrics:
    def __init__(self) -> None:
        registry = self.registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Histogram(
            "kcnrc_request_seconds", "Requests.", ["method", "route", "status"], buckets=_BUCKETS_S, registry=registry
        )
        self.decisions = Counter("kcnrc_decisions", "Attempts, by decision.", ["decision"], registry=registry)
        self.background_failures = Counter("kcnrc_background_failures", "Failed background work.", registry=registry)
        self.faces = Gauge("kcnrc_faces", "Faces in all galleries.", registry=registry)
        self.erasures_pending = Gauge("kcnrc_erasures_pending", "Galleries with an erasure pending.", registry=registry)
        self.webhooks_waiting = Gauge("kcnrc_webhooks_waiting", "Deliveries in the outbox.", registry=registry)
