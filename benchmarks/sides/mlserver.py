"""MLServer with its scikit-learn runtime."""

import orjson

from benchmarks.client import Connection
from benchmarks.data import arrays
from benchmarks.processes import free_ports
from benchmarks.sides.fastapi import script
from benchmarks.sides.side import Side, Trial


class MLServer(Side):
    label = "MLServer"
    requirements = "mlserver"
    packages = ("mlserver", "mlserver-sklearn", "scikit-learn")

    def start(self):
        ports = dict(zip(("http_port", "grpc_port", "metrics_port"), free_ports(3), strict=True))
        # `debug` is its access log; without workers a request stays in one process.
        settings = {"host": "127.0.0.1", "parallel_workers": 0, "debug": False, **ports}
        (self.folder / "settings.json").write_bytes(orjson.dumps(settings))
        self.http = Connection(ports["http_port"])
        process = self.spawn(self.bin / "mlserver", "start", ".")
        self.cleanup.callback(self.http.close)
        process.wait_for(lambda: self.http.get("/v2/health/live"))

    def infer(self, case, data):
        script(self, "fit", data.file("csv", "training"))()
        settings = {"name": "tensors", "implementation": "mlserver_sklearn.SKLearnModel"}
        (self.folder / "model-settings.json").write_bytes(orjson.dumps(settings))
        self.http.post("/v2/repository/models/tensors/load", b"")
        return inference(self.http, "tensors", data)

    predict = infer  # It has no other way to be asked.


def inference(http, name, data):
    """An Open Inference Protocol call with the rows as one flat tensor."""
    x, _ = arrays(data.rows)
    tensor = {"name": "input", "shape": x.shape, "datatype": "FP64", "data": x.ravel().tolist()}
    request = http.request("POST", f"/v2/models/{name}/infer", orjson.dumps({"inputs": [tensor]}))
    return Trial(request, lambda reply: reply.json()["outputs"][0]["data"])
