"""Gets the default networks' weights in the background, so that a start never depends on the network."""

import logging
import threading

from kcnrc.errors import Unavailable
from kcnrc.vision.catalogue import Catalogue

log = logging.getLogger(__name__)
_WAIT_AT_START_S = 3
_LOOK_EVERY_S = 2  # For files that someone has put in the folder.
_FIRST_RETRY_S, _LAST_RETRY_S = 5, 600


class DefaultWeights:
    def __init__(self, catalogue: Catalogue, name: str = "sface") -> None:
        self._catalogue, self._name = catalogue, name
        self._tried = threading.Event()
        self._done = threading.Event()
        self.missing = False  # Damaged weights are not missing: they are no reason to fall back.

    def get(self, *, download: bool, wait: bool = True) -> None:
        """Finds or downloads the weights. Returns within seconds, and keeps trying in the background."""
        if error := self._look():
            threading.Thread(target=self._keep_looking, name="weights", daemon=True).start()
            if download:
                threading.Thread(target=self._keep_downloading, name="download", daemon=True).start()
                self._tried.wait(_WAIT_AT_START_S if wait else 0)
            else:
                log.warning("%s", error)

    def stop(self) -> None:
        self._done.set()

    def _keep_looking(self) -> None:
        while not self._done.wait(_LOOK_EVERY_S):
            self._look()

    def _keep_downloading(self) -> None:
        pause_s = _FIRST_RETRY_S
        while not self._done.is_set():
            try:
                self._catalogue.pull(self._name)
            except Unavailable as error:
                log.warning("%s Trying again in %d s.", error.detail, pause_s)
            self._look()
            self._tried.set()
            self._done.wait(pause_s)
            pause_s = min(2 * pause_s, _LAST_RETRY_S)

    def _look(self) -> str | None:
        """Returns what is wrong with the weights, if anything."""
        try:
            self._catalogue.pull(self._name, download=False)
        except Unavailable as error:
            self.missing = error.code == "weights_missing"
            return error.detail
        self.missing = False
        self._done.set()
        return None
