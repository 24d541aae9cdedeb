"""A real MariaDB server, which speaks MySQL's dialect, on loopback."""

import getpass
import shutil
import subprocess
import tempfile

from tests.servers import free_port, need, wait_until


class MySql:
    def __enter__(self):
        server = need(shutil.which("mariadbd"), "the program mariadbd")
        self._client = need(shutil.which("mariadb"), "the program mariadb")
        self._folder = tempfile.TemporaryDirectory(prefix="fitline-mysql-")
        self._port = free_port()
        self._process = subprocess.Popen(
            [
                server,
                "--no-defaults",
                f"--user={getpass.getuser()}",
                f"--datadir={self._folder.name}",
                f"--socket={self._folder.name}/socket",
                "--bind-address=127.0.0.1",
                f"--port={self._port}",
                "--skip-grant-tables",
                "--innodb-log-file-size=4M",
            ],
            stderr=subprocess.DEVNULL,
        )
        try:
            wait_until(lambda: self.run("SELECT 1").returncode == 0, 60)
        except BaseException:
            self.__exit__()
            raise
        return self

    def run(self, statement):
        """The finished client, whose `stdout` has the rows and `stderr` any error."""
        options = ["--no-defaults", "--host=127.0.0.1", f"--port={self._port}", "--comments", "-N"]
        return subprocess.run(
            [self._client, *options], input=statement, capture_output=True, text=True
        )

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        self._folder.cleanup()
