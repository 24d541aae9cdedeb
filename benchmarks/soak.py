"""A bounded run of mixed work on one server, to see whether its memory stays flat."""

import time
from statistics import median

from benchmarks.comparison import require_agreement
from benchmarks.data import Data, Shape
from benchmarks.figures import Figure

CYCLES = 24


def soak(case, data, sides, smoke):
    """The rival is only there to say what the large fit's answer is."""
    server, rival = sides
    reference = rival.train(case, data)
    expected = reference.answer(reference.run())
    (data.folder / "batch").mkdir()
    shape = Shape(data.shape.rows // 10, data.shape.columns, exact=True)
    batch = Data(shape, data.seed, smoke, data.folder / "batch")

    large = server.fitting(data, "csv", name="soak")
    fits = [
        server.send("/models/soak/rows", data, "csv", "training"),
        server.fitting(batch, "arrays"),
        server.fitting(batch, "parquet", cv=5),
    ]
    reads = [
        server.send("/predict", batch, "arrays", labelled=False, model_id="soak"),
        server.send("/models/soak/evaluate", batch, "csv"),
        server.http.request("GET", "/models/soak/plots/residuals.png"),
        server.http.request("GET", "/metrics"),
        *[server.send("/predict", data, "records", "probe", False, model_id="soak")] * 200,
    ]
    series, began = [], time.monotonic()
    for _ in range(3 if smoke else CYCLES):
        models = [request().json() for request in (large, *fits)]
        answer = [models[0]["intercept"], *models[0]["coefficients"]]
        require_agreement(answer, expected, case.tolerance)
        for request in reads:
            request()
        for model in models:  # Cached models are bounded by a setting, and would hide a leak.
            server.http.request("DELETE", f"/models/{model['model_id']}")()
        series.append([time.monotonic() - began, server.process.resident_mb()])

    # The first third is for imports and allocator pools to settle.
    third, sizes = len(series) // 3, [size for _, size in series]
    middle, last = median(sizes[third : 2 * third]), median(sizes[2 * third :])
    print(f"{case.name}: MB after each cycle:", *map(round, sizes))
    return [
        Figure("resident memory", last, series=series),
        Figure("memory growth", 100 * (last / middle - 1), ceiling=case.ceilings["memory growth"]),
    ]
