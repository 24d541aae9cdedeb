"""The server's threads reuse each other's memory."""

import platform
import subprocess
import sys

import pytest

from tests.servers import clean_environment

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it needs glibc")

# Eight threads stay alive and take turns. Each needs 40 MB for a while, and keeps a little.
TAKE_TURNS = """
from concurrent.futures import ThreadPoolExecutor
import psutil
from fitline.api.memory import share_one_heap

def work():
    pieces = [b"x" * size for size in [50_000] * 800]
    return pieces[-1]

share_one_heap()
before = psutil.Process().memory_info().rss
threads = [ThreadPoolExecutor(1) for _ in range(8)]
kept = [thread.submit(work).result() for thread in threads]
print((psutil.Process().memory_info().rss - before) >> 20)
"""


@pytest.mark.parametrize(
    ("own", "least", "most"), [({}, 0, 80), ({"MALLOC_ARENA_MAX": "16"}, 240, 400)]
)
def test_threads_share_one_heap_unless_the_user_says_otherwise(own, least, most):
    grown = subprocess.check_output(
        [sys.executable, "-c", TAKE_TURNS], env=clean_environment() | own
    )
    assert least <= int(grown) <= most


FREE_ARRAYS = """
import sys, psutil
from fitline.api.memory import share_one_heap

share_one_heap(int(sys.argv[1]) << 20)
before = psutil.Process().memory_info().rss
arrays = [b"x" * size for size in [8 << 20] * 10]
del arrays
print((psutil.Process().memory_info().rss - before) >> 20)
"""


@pytest.mark.parametrize(("budget", "least", "most"), [(198, 0, 10), (2048, 70, 90)])
def test_freed_memory_is_kept_only_where_there_is_room(budget, least, most):
    command = [sys.executable, "-c", FREE_ARRAYS, str(budget)]
    assert least <= int(subprocess.check_output(command, env=clean_environment())) <= most
