"""dask-ml's LinearRegression on a cluster of two workers."""

from functools import partial

import orjson

from benchmarks import HERE
from benchmarks.processes import run
from benchmarks.sides.cluster import start_cluster
from benchmarks.sides.side import Side, Trial


class DaskML(Side):
    label = "dask-ml"
    requirements = "dask-ml"
    packages = ("dask-ml", "dask-glm", "distributed")

    def start(self):
        self.scheduler = start_cluster(self, 2)

    def fit_shards(self, case, data):
        script = [self.bin / "python", HERE / "programs/dask_script.py"]
        command = partial(run, *script, data.shards, self.scheduler, case.options["solver"])
        return Trial(command, orjson.loads)
