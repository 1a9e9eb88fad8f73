import shutil
from datetime import UTC

import pytest

from devtools.server import ADMIN_KEY, checked
from kcnrc import Client
from kcnrc.importing.run import Options, Run
from kcnrc.importing.sync import sync
from kcnrc.importing.table import read_table

HEADER = "id,name,photo,groups,last day,status,floor"


class Site:
    def __init__(self, api, kcnrc, folder):
        self.api, self.kcnrc, self.folder = api, kcnrc, folder

    def write(self, *rows, header=HEADER):
        (self.folder / "staff.csv").write_text("\n".join([header, *rows, ""]))

    def run(self, *options, command="sync", key=ADMIN_KEY, exit_code=0):
        arguments = (command, "staff.csv", "--timezone", "UTC", "--gallery", self.api.gallery, *options)
        return self.kcnrc(*arguments, url=self.api.url, key=key, exit_code=exit_code)

    def sync(self, *rows, source="roster", key=ADMIN_KEY, header=HEADER, client=Client, confirmed=False, **options):
        """Through Python, which spares the command's start. Returns the reasons of refusals and conflicts, by id."""
        self.write(*rows, header=header)
        return self.sync_file("staff.csv", source, key, client, confirmed, **options)

    def sync_file(self, name, source="roster", key=ADMIN_KEY, client=Client, confirmed=False, **options):
        with client(self.api.url, key, gallery=self.api.gallery) as connected:
            run = Run(connected, read_table(self.folder / name, zone=UTC), Options(**options))
            sync(run, source, confirmed=confirmed)
        self.report = run.report
        return {one.person_id: one.reason for one in run.report.refusals}

    def __getitem__(self, person_id):
        return checked(self.api.get(f"/v1/people/{person_id}"))

    def patch(self, person_id, **fields):
        checked(self.api.patch(f"/v1/people/{person_id}", json=fields))

    def who(self, photo):
        return self.api.who(self.folder / photo)

    def with_access(self):
        query = {"has_access": True, "limit": 1000, "gallery": self.api.gallery}
        return {one["id"] for one in checked(self.api.get("/v1/people", params=query))["items"]}

    def everything(self):
        return [self.api.get(f"/v1/{what}").json() for what in ("people", "events")]


@pytest.fixture
def site(sface, kcnrc, tmp_path, orl_folder):
    shutil.copytree(orl_folder, tmp_path, dirs_exist_ok=True)
    return Site(sface, kcnrc, tmp_path)


def staff(count):
    return [f"e{number},Person {number},s{number}/1.pgm,staff,,active,1" for number in range(1, count + 1)]
