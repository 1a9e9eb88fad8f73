import asyncio

import pytest

from devtools.server import ADMIN_KEY
from kcnrc.client import AsyncClient, Client
from kcnrc.errors import NotFound
from tests.helpers import face


def test_doors_through_both_clients(server, vectors):
    name = f"door-of-{vectors.gallery}"

    async def listed():
        async with AsyncClient(server.url, ADMIN_KEY) as client:
            return (await client.doors()).items

    with Client(server.url, ADMIN_KEY, gallery=vectors.gallery) as client:
        client.enroll("a", vectors=[face(1)])
        made = client.create_door(name, gallery=vectors.gallery, allowed_groups=["staff"])
        status = client.door(name)
        assert (vars(made).items() <= vars(status).items(), status.threshold) == (True, 0.4)
        assert made in asyncio.run(listed())
        assert client.identify(vectors=[face(1)]).decision == "match"
        assert client.identify(vectors=[face(1)], door=name).reason == "not_in_group"
        assert client.verify("a", vectors=[face(1)], door=name).reason == "not_in_group"
        assert client.update_door(name, allowed_groups=None).allowed_groups is None
        assert client.verify("a", vectors=[face(1)], door=name).decision == "match"
        assert client.delete_door(name).id == name
        with pytest.raises(NotFound):
            client.door(name)
