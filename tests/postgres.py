"""A real PostgreSQL server and a real PgBouncer on loopback, for the tests' own use."""

import glob
import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psutil
import psycopg

from tests.servers import free_port, need, program, wait_until

PASSWORD = "correct-horse"


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Postgres:
    def __init__(self):
        found = shutil.which("pg_ctl") or max(
            glob.glob("/usr/lib/postgresql/*/bin/pg_ctl"), default=None
        )
        self._bin = Path(need(found, "PostgreSQL's server programs")).parent
        self._user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
        self._folder = Path(tempfile.mkdtemp(prefix="fitline-postgres-"))
        self._numbers = itertools.count()
        self.data, self.port = self._folder / "data", free_port()
        (self._folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run(
            "initdb",
            "-U",
            "fitline",
            "-A",
            "scram-sha-256",
            "--pwfile",
            "password",
            "-E",
            "UTF8",
            "-N",
        )
        self.start()

    def _run(self, name, *arguments):
        command = [self._bin / name, "-D", self.data, *arguments]
        subprocess.run(
            command, check=True, user=self._user, cwd=self._folder, stdout=subprocess.DEVNULL
        )

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k {self._folder}"
        self._run("pg_ctl", "start", "-w", "-l", "log", "-o", options)

    def stop(self, mode="fast"):
        self._run("pg_ctl", "stop", "-w", "-m", mode)

    @contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def frozen(self):
        """Its connections stay open, and nothing on them is answered."""
        leader = psutil.Process(int((self.data / "postmaster.pid").read_text().split()[0]))
        leader.suspend()
        processes = [leader, *leader.children()]
        try:
            for process in processes:
                process.suspend()
            yield
        finally:
            for process in processes:
                process.resume()

    def url(self, database="postgres"):
        return f"postgresql://fitline:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self, options="", **defaults):
        """The URL of an empty database, with CREATE DATABASE's `options` and these settings."""
        name = f"test{next(self._numbers)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} {options}")
            for setting, value in defaults.items():
                connection.execute(f"ALTER DATABASE {name} SET {setting} = '{value}'")
        return self.url(name)

    @contextmanager
    def pooled(self):
        """PgBouncer in transaction mode, two sessions a database. Gives a URL's pooled twin."""
        port = free_port()
        (self._folder / "users").write_text(f'"fitline" "{PASSWORD}"\n')
        (self._folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users\n"
            "pool_mode = transaction\ndefault_pool_size = 2\nserver_round_robin = 1\n"
        )
        command = [program("pgbouncer"), "--quiet", "pgbouncer.ini"]
        with subprocess.Popen(command, user=self._user, cwd=self._folder) as process:
            try:
                wait_until(lambda: _listens(port), 60)
                yield lambda url: url.replace(f":{self.port}/", f":{port}/")
            finally:
                process.kill()

    def remove(self):
        if (self.data / "postmaster.pid").exists():
            self.stop("immediate")
        shutil.rmtree(self._folder)
