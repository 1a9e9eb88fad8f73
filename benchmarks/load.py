"""A light HTTP client, the same for every server, so that little of the two cores goes to the client."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection

import httpx
import numpy as np

from devtools.server import ADMIN_KEY

sys.setswitchinterval(0.0002)  # So that one client thread does not delay another's clock.


def prepared(path: str, method: str = "POST", key: str = ADMIN_KEY, **content) -> tuple:
    request = httpx.Request(method, f"http://127.0.0.1{path}", headers={"X-API-Key": key}, **content)
    return method, path, request.read(), dict(request.headers)


@dataclass
class Timings:
    milliseconds: np.ndarray
    seconds: float
    statuses: np.ndarray

    @property
    def median(self) -> float:
        return float(np.median(self.milliseconds))

    @property
    def p99(self) -> float:
        return float(np.percentile(self.milliseconds, 99))

    @property
    def rate(self) -> float:
        return len(self.milliseconds) / self.seconds


def send(port: int, requests: list[tuple], clients: int = 1, *, least_success: float = 1.0) -> Timings:
    def client(share):
        found = []
        with closing(HTTPConnection("127.0.0.1", port, timeout=300)) as connection:
            for request in share:
                started = time.perf_counter()
                connection.request(*request)
                response = connection.getresponse()
                response.read()
                found.append(((time.perf_counter() - started) * 1e3, response.status))
        return found

    started = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        found = [one for share in pool.map(client, [requests[n::clients] for n in range(clients)]) for one in share]
    milliseconds, statuses = map(np.array, zip(*found, strict=True))
    if np.mean(statuses < 300) < least_success:
        raise RuntimeError(f"Too many failures to call this a timing: {np.unique(statuses, return_counts=True)}")
    return Timings(milliseconds, time.perf_counter() - started, statuses)
