"""The command, run as a user would run it."""

import json
import subprocess

from tests.servers import FITLINE, clean_environment


def start(server, *arguments, env=None, **how):
    variables = clean_environment() | {"FITLINE_PORT": str(server.port)} | (env or {})
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = [FITLINE, *map(str, arguments)]
    return subprocess.Popen(command, env=variables, text=True, **streams | how)


def finish(process, status=0, stdin=None):
    """Its standard output and standard error."""
    try:
        out, err = process.communicate(stdin, timeout=180)
    finally:
        process.kill()
    assert process.returncode == status, err
    return out, err


def run(server, *arguments, status=0, stdin=None, **how):
    return finish(start(server, *arguments, **how), status, stdin)


def run_json(server, *arguments, **how):
    return json.loads(run(server, *arguments, "--json", **how)[0])
