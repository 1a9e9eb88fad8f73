"""Prometheus metrics. They name no person, key or gallery, and only the doors that their reader may see."""

from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, ProcessCollector, generate_latest

_BUCKETS_S = (0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


@dataclass(frozen=True)
class _OnlyDoors:
    registry: CollectorRegistry
    doors: Container[str]

    def collect(self) -> Iterator[Metric]:
        for metric in self.registry.collect():
            metric.samples = [
                one for one in metric.samples if "door" not in one.labels or one.labels["door"] in self.doors
            ]
            yield metric


class Metrics:
    def __init__(self) -> None:
        registry = self._registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Histogram(
            "kcnrc_request_seconds", "Requests.", ["method", "route", "status"], buckets=_BUCKETS_S, registry=registry
        )
        self.decisions = Counter("kcnrc_decisions", "Attempts, by decision.", ["decision"], registry=registry)
        by_door = partial(Gauge, labelnames=["door"], registry=registry)
        self._last_heard = by_door("kcnrc_door_last_heard_timestamp_seconds", "0 if never.")
        self._camera_up = by_door("kcnrc_camera_up", "1 if the door's camera is live.")
        self._camera_rate = by_door("kcnrc_camera_frames_per_second", "As the camera sends them.")
        self.door_decisions = Counter("kcnrc_door_decisions", "Attempts.", ["door", "decision"], registry=registry)
        self.door_unlocks = Counter("kcnrc_door_unlocks", "Calls to locks.", ["door", "result"], registry=registry)
        self._doors: set[str] = set()
        self.background_failures = Counter("kcnrc_background_failures", "Failed background work.", registry=registry)
        self.faces = Gauge("kcnrc_faces", "Faces in all galleries.", registry=registry)
        self.erasures_pending = Gauge("kcnrc_erasures_pending", "Galleries with an erasure pending.", registry=registry)
        self.webhooks_waiting = Gauge("kcnrc_webhooks_waiting", "Deliveries in the outbox.", registry=registry)

    def as_text(self, doors: Container[str]) -> bytes:
        return generate_latest(_OnlyDoors(self._registry, doors))

    def show_doors(self, last_heard: Mapping[str, float], up: Mapping[str, float], rates: Mapping[str, float]) -> None:
        """Each by door. What is known of other doors and cameras is dropped."""
        for gauge, values in ((self._last_heard, last_heard), (self._camera_up, up), (self._camera_rate, rates)):
            for door in self._doors - values.keys():
                gauge.remove_by_labels({"door": door})
            for door, value in values.items():
                gauge.labels(door).set(value)
        for deleted in self._doors - last_heard.keys():
            self.door_decisions.remove_by_labels({"door": deleted})
            self.door_unlocks.remove_by_labels({"door": deleted})
        self._doors = set(last_heard)
