"""The script that a dask-ml user would write: dask_script.py PATTERN SCHEDULER SOLVER"""

import json
import sys

import dask
import dask.dataframe as dd
from dask_ml.linear_model import LinearRegression
from distributed import Client

pattern, scheduler, solver = sys.argv[1:]
with Client(scheduler):
    frame = dd.read_parquet(pattern).persist()
    # Its solvers pass over the rows many times, so these stay in the workers' memory.
    x, y = dask.persist(
        frame.drop(columns="y").to_dask_array(lengths=True), frame["y"].to_dask_array(lengths=True)
    )
    # It has a ridge penalty that cannot be switched off, only made negligible.
    print(json.dumps(LinearRegression(solver=solver, C=1e9).fit(x, y).coef_.tolist()))
