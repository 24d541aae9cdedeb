"""The programs that a benchmark starts, and the environments that they come from."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks import HERE, ROOT

OWN = Path(sys.executable).parent


def environment(name):
    """The bin folder of `.venv-NAME`, brought up to date with requirements/NAME.txt."""
    folder, lock = ROOT / f".venv-{name}", HERE / "requirements" / f"{name}.txt"
    installed = folder / "installed.txt"
    if not installed.exists() or installed.read_text() != lock.read_text():
        print(f"Installing {folder.name}", flush=True)
        uv = [OWN / "uv", "--quiet"]
        run(*uv, "venv", "--allow-existing", "--python", sys.executable, folder)
        run(*uv, "pip", "sync", "--compile-bytecode", "--python", folder / "bin/python", lock)
        shutil.copy(lock, installed)
    return folder / "bin"


def program(name, package):
    if not (path := shutil.which(name)):
        raise RuntimeError(f"This case needs {name}. On Debian: apt-get install {package}")
    return path


def run(*command):
    """What the command prints."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=1800)
    if done.returncode:
        raise RuntimeError(f"{command[0]} exited with {done.returncode}: {done.stderr[-2000:]}")
    return done.stdout


def free_ports(count):
    probes = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [probe.getsockname()[1] for probe in probes]
    for probe in probes:
        probe.close()
    return ports


class Process:
    """A program that runs until it is stopped."""

    def __init__(self, *command, folder, **variables):
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._child = subprocess.Popen(
            list(map(str, command)),
            cwd=folder,
            env=os.environ | variables,
            stdout=self._log,
            stderr=subprocess.STDOUT,
        )

    def wait_for(self, ready, pause=0.05):
        """Until `ready` returns something true. A call that fails counts as not yet."""
        deadline, failure = time.monotonic() + 60, None
        while self._child.poll() is None and time.monotonic() < deadline:
            try:
                if ready():
                    return
            except (OSError, RuntimeError) as error:
                failure = error
            time.sleep(pause)
        self._log.seek(0)
        log = self._log.read()[-2000:].decode(errors="replace")
        raise RuntimeError(f"{self._child.args[0]} did not start ({failure}): {log}")

    def resident_mb(self):
        return psutil.Process(self._child.pid).memory_info().rss / 1e6

    def peak_mb(self):
        """The kernel's own high-water mark, which no sampling interval can miss."""
        status = Path(f"/proc/{self._child.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6

    def stop(self):
        self._child.terminate()
        try:
            self._child.wait(10)
        except subprocess.TimeoutExpired:
            self._child.kill()
            self._child.wait()
        self._log.close()
