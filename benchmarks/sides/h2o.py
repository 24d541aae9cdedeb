"""H2O-3, through its REST API, which spares it the overhead of its Python client."""

import time
from urllib.parse import quote, urlencode

import orjson

from benchmarks.client import Connection
from benchmarks.processes import free_ports, program
from benchmarks.sides.side import Side, Trial, fitted

_FORM = {"Content-Type": "application/x-www-form-urlencoded"}
_COPIED = ("parse_type", "separator", "number_columns", "check_header", "chunk_size")
WARMING_FITS = 25


class H2O(Side):
    label = "H2O-3"
    requirements = "h2o"
    packages = ("h2o",)

    def start(self):
        (port,) = free_ports(1)
        (jar,) = self.bin.parent.glob("lib/*/site-packages/h2o/backend/bin/h2o.jar")
        # With a list of nodes it looks for no others on the network.
        (self.folder / "nodes").write_text(f"127.0.0.1:{port}\n")
        java = [program("java", "default-jre-headless"), "-Dsys.ai.h2o.telemetry.disabled=true"]
        place = ["-ip", "127.0.0.1", "-web_ip", "127.0.0.1", "-port", port, "-flatfile", "nodes"]
        quiet = ["-log_level", "ERRR", "-ice_root", self.folder]
        self.http = Connection(port)
        process = self.spawn(*java, "-jar", jar, *place, *quiet)
        self.cleanup.callback(self.http.close)
        process.wait_for(lambda: self.http.get("/3/Cloud").json()["consensus"])
        process.wait_for(lambda: self.http.get("/3/ModelBuilders/glm"))

    def fit(self, case, data):
        def answer(reply):
            output = reply.json()["models"][0]["output"]
            names, values = output["coefficients_table"]["data"][:2]
            slopes = [value for name, value in zip(names, values, strict=True) if name[0] == "x"]
            scores = output["training_metrics"]
            train = {"mse": scores["MSE"], "r2": scores["r2"]}
            return fitted({"metrics": {"train": train}, "coefficients": slopes}, data)

        for _ in range(WARMING_FITS):  # The JVM compiles a path only once it is well used.
            self._forget()
            self._fit(data.file("csv", "training"))
        file = data.file("csv")
        return Trial(lambda: self._fit(file), answer, self._forget)

    def _fit(self, file):
        binary = {"Content-Type": "application/octet-stream"}
        self.http.post("/3/PostFile.bin?destination_frame=upload", file, binary)
        setup = self._call("/3/ParseSetup", source_frames='["upload"]')
        found = {key: setup[key] for key in _COPIED} | {
            key: orjson.dumps(setup[key]) for key in ("column_names", "column_types")
        }
        frames = {"source_frames": '["upload"]', "destination_frame": "rows"}
        self._call("/3/Parse", **found, **frames, delete_on_done=True, blocking=True)
        glm = {"model_id": "glm", "training_frame": "rows", "response_column": "y", "lambda": "[0]"}
        job = self._call("/3/ModelBuilders/glm", family="gaussian", **glm)["job"]
        began, path = time.perf_counter(), f"/3/Jobs/{quote(job['key']['name'])}"
        while job["status"] != "DONE":
            if job["status"] in ("FAILED", "CANCELLED"):
                raise RuntimeError(f"H2O's fit failed: {job['exception']}")
            # Asking takes time from the fit, so ask less often the longer it runs.
            time.sleep(max(0.0005, (time.perf_counter() - began) / 20))
            (job,) = self.http.get(path).json()["jobs"]
        return self.http.get("/3/Models/glm")

    def _call(self, path, **fields):
        return self.http.post(path, urlencode(fields).encode(), _FORM).json()

    def _forget(self):
        for path in ("/3/DKV/glm", "/3/DKV/rows"):
            self.http.request("DELETE", path)()
