import os

import pytest

from kcnrc.plumbing.cpu import usable_cores

SLICE, UNIT = "system.slice", "system.slice/kcnrc.service"
V2 = f"0::/{UNIT}\n"
V1 = f"5:cpuset:/\n4:cpu,cpuacct:/{UNIT}\n1:name=systemd:/elsewhere\n0::/elsewhere\n"


def v2(group, quota):
    return {f"./{group}/cpu.max": f"{quota} 100000\n"}


def v1(group, quota):
    return {f"cpu/{group}/cpu.cfs_quota_us": f"{quota}\n", f"cpu/{group}/cpu.cfs_period_us": "100000\n"}


CASES = {
    "no cgroups": (None, {}, 8),
    "a container": ("0::/\n", v2("", 50_000), 1),
    "a container without /proc": (None, v2("", 200_000), 2),
    "no quota": (V2, v2(UNIT, "max") | v2(SLICE, "max"), 8),
    "a unit": (V2, v2(UNIT, 250_000) | v2(SLICE, "max"), 3),
    "a slice": (V2, v2(UNIT, "max") | v2(SLICE, 200_000), 2),
    "a slice that is tighter than its unit": (V2, v2(UNIT, 400_000) | v2(SLICE, 200_000), 2),
    "a unit that is tighter than its slice": (V2, v2(UNIT, 100_000) | v2(SLICE, 200_000), 1),
    "another unit": (V2, v2(f"{SLICE}/other.service", 100_000), 8),
    "more than the affinity allows": (V2, v2(UNIT, 1_600_000), 8),
    "a colon in the name": ("0::/pod:one\n", v2("pod:one", 200_000), 2),
    "v1, no quota": (V1, v1(UNIT, -1) | v1("", -1), 8),
    "v1, a unit": (V1, v1(UNIT, 200_000) | v1("", -1), 2),
    "v1, a slice": (V1, v1(UNIT, -1) | v1(SLICE, 300_000), 3),
    "v1, a container that sees its own group as the root": ("4:cpu,cpuacct:/docker/0123\n", v1("", 100_000), 1),
}


@pytest.mark.parametrize(("membership", "files", "cores"), CASES.values(), ids=CASES)
def test_cores_follow_the_tightest_quota(tmp_path, monkeypatch, membership, files, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)), raising=False)
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    if membership:
        (tmp_path / "membership").write_text(membership)
    assert usable_cores(tmp_path, tmp_path / "membership") == cores
