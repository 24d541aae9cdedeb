"""What users would write with FastAPI and scikit-learn. It is in programs/."""

from functools import partial

import orjson

from benchmarks import HERE
from benchmarks.processes import run
from benchmarks.sides.service import Service
from benchmarks.sides.side import Side, Trial, fitted


class ArraysApp(Service):
    label = "FastAPI + scikit-learn"
    requirements = "fastapi"
    packages = ("fastapi", "uvicorn", "scikit-learn")
    app = "arrays_app:app"

    def command(self, port):
        place = ["--app-dir", HERE / "programs", "--host", "127.0.0.1", "--port", port]
        return [self.bin / "uvicorn", self.app, *place, "--no-access-log"]


class TablesApp(ArraysApp):
    label = "FastAPI + pandas + scikit-learn"
    requirements = "pandas"
    packages = (*ArraysApp.packages, "pandas", "pyarrow", "matplotlib", "skl2onnx")
    app = "tables_app:app"
    keeping = (("keep_rows", True),)


class Expert(ArraysApp):
    label = "expert's service"
    requirements = "expert"
    packages = (*ArraysApp.packages, "polars", "pydantic")
    app = "expert_app:app"


class Script(Side):
    label = "pandas + scikit-learn script"
    requirements = "pandas"
    packages = ("pandas", "scikit-learn")

    def fit_command(self, case, data):
        command = script(self, "fit", data.file(case.form))
        return Trial(command, lambda text: fitted(orjson.loads(text), data))

    def predict_command(self, case, data):
        script(self, "fit", data.file("csv", "training"))()
        return Trial(script(self, "predict", data.file(case.form, labelled=False)), orjson.loads)


def script(side, action, file):
    python, model = side.bin / "python", side.folder / "model.joblib"
    return partial(run, python, HERE / "programs/script.py", action, file, model)
