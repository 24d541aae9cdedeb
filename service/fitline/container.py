"""What the platform gives this process: CPUs, memory and a port.

In a container the system's own figures are the host's. The limits are in Linux's cgroups.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_DEFAULT_PORT = "8000"


def port() -> str:
    """The port in FITLINE_PORT or else in PORT, which Cloud Run and Heroku set.

    Kubernetes sets FITLINE_PORT=tcp://... for a Service named fitline. That is not our port.
    """
    for name in ("FITLINE_PORT", "PORT"):
        value = os.environ.get(name, "")
        if value and "://" not in value:
            return value
    return _DEFAULT_PORT


def cpus(root: Path = Path("/")) -> float:
    """The CPUs that this process may run on, or its quota of CPU time if that is less."""
    has_affinity = hasattr(os, "sched_getaffinity")
    limits: list[float] = [len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1]
    for group in _cgroups(root, "cpu"):
        version_2 = _numbers(group / "cpu.max")
        version_1 = _numbers(group / "cpu.cfs_quota_us") + _numbers(group / "cpu.cfs_period_us")
        match version_2 or version_1:
            case [quota, period]:
                limits.append(quota / period)
    return min(limits)


def memory_limit(root: Path = Path("/")) -> int | None:
    """The container's limit in bytes. None if it has none below the machine's memory."""
    limits = []
    for group in _cgroups(root, "memory"):
        limits += _numbers(group / "memory.max") + _numbers(group / "memory.limit_in_bytes")
    machine = machine_memory()
    return min((limit for limit in limits if machine and limit < machine), default=None)


def machine_memory() -> int | None:
    """The machine's memory in bytes. None on Windows, which has no `sysconf`."""
    if not hasattr(os, "sysconf"):
        return None
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def _cgroups(root: Path, controller: str) -> Iterator[Path]:
    """The folders of this process's cgroup and its ancestors, whose limits all apply."""
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers:  # Version 2 has one hierarchy for all controllers.
            mount = root / "sys/fs/cgroup"
        elif controller in controllers.split(","):
            mount = root / "sys/fs/cgroup" / controller
        else:
            continue
        # In a container the mount itself is often the cgroup, and the path below it is absent.
        group = Path(path.lstrip("/"))
        yield from (mount / folder for folder in (group, *group.parents))


def _numbers(file: Path) -> list[int]:
    """The counts in a file, without the "max" or -1 that stands for no limit."""
    return [int(word) for word in _text(file).split() if word.isdigit()]


def _text(file: Path) -> str:
    with suppress(OSError):
        return file.read_text()
    return ""
