from devtools.server import checked, wait_until
from devtools.video import PASSWORD


class Site:
    """A door of a service, and a client in its gallery."""

    def __init__(self, server, api, door):
        self.server, self.api, self.door, self.path = server, api, door, f"/v1/doors/{door}"

    def set_up(self, webcam):
        for name in ("0001", "0003", "0005", "0007"):
            self.api.enroll(name, *webcam[name][:2])
        checked(self.api.post("/v1/doors", json={"id": self.door}))

    def decoders(self):
        return sorted(self.server.children("cameras.decoder"))

    def change(self, **fields):
        return checked(self.api.patch(self.path, json=fields))

    def watch(self, url):
        self.change(camera={"url": url})
        self.wait_for("live")

    def status(self):
        return checked(self.api.get(self.path))["camera_status"]

    def wait_for(self, state, seconds=30):
        return wait_until(lambda: (status := self.status())["state"] == state and status, seconds)

    def events(self, kind):
        return checked(self.api.get("/v1/events", params={"type": kind, "door": self.door}))["items"][::-1]

    def decisions(self):
        return [(event["decision"], event["person_id"]) for event in self.events("identify")]

    def replay(self, video):
        visits = checked(self.api.post(f"{self.path}/try", content=video.read_bytes()))["visits"]
        return [(visit["decision"], visit["person_id"]) for visit in visits]


def assert_clean_log(server):
    assert "Traceback" not in server.log.read_text()
    assert PASSWORD not in server.log.read_text()
