import numpy as np
import pytest
import statsmodels.api as sm

PLAIN = {"Accept": "text/plain"}
RANDOM = np.random.default_rng(0)
X, Y = RANDOM.normal(size=(30, 3)), RANDOM.normal(size=30)


def summary(server, **options):
    body = {"X": X.tolist(), "y": Y.tolist()} | options
    response = server.http.post("/fit", json=body, headers=PLAIN).raise_for_status()
    assert response.headers["content-type"] == "text/plain; charset=utf-8"
    assert server.http.get(response.headers["location"], headers=PLAIN).text == response.text
    return response.text


def table(text):
    return text.split("\n\n")[2].splitlines()


def test_the_table_has_the_figures_of_statsmodels(server):
    header, *rows = table(summary(server))
    fit = sm.OLS(Y, sm.add_constant(X)).fit()
    expected = np.column_stack([fit.params, fit.bse, fit.tvalues, fit.pvalues, fit.conf_int()])
    assert "95% lower" in header
    assert [row.split()[0] for row in rows] == ["(intercept)", "x0", "x1", "x2"]
    assert np.array([row.split()[1:] for row in rows], float) == pytest.approx(expected, rel=1e-5)


def test_a_model_without_inference_says_why(server):
    text = summary(server, alpha=1, fit_intercept=False, test_size=0.2, cv=3)
    assert [row.split()[0] for row in table(text)] == ["term", "x0", "x1", "x2"]
    assert [row.split()[0] for row in text.split("\n\n")[3].splitlines()[1:]] == [
        "train",
        "test",
        "cv",
    ]
    assert server.fit(X=X.tolist(), y=Y.tolist(), alpha=1)["inference_note"] in text


def test_names_cannot_drive_the_terminal(server):
    names = ["a\x1b[2Jb", "c\r\nd\x07", "e\u202ef\x9b"]
    text = summary(server, feature_names=names, target="\x1b]0;title\x07")
    assert text.replace("\n", "").isprintable()
    assert [row.split()[0] for row in table(text)[2:]] == [
        r"a\x1b[2Jb",
        r"c\r\nd\x07",
        r"e\u202ef\x9b",
    ]


def test_wide_and_combining_characters_line_up(server):
    lines = table(summary(server, feature_names=["面积", "q\u0307", "\u2764\ufe0f"]))
    as_cells = [
        line.replace("面积", "....").replace("\u0307", "").replace("\u2764\ufe0f", "..")
        for line in lines
    ]
    assert len(set(map(len, as_cells))) == 1


def test_a_date_has_its_unit_stated(server):
    content = "day,y\n2024-01-01,1\n2024-01-05,3\n2024-02-01,2\n"
    text = server.http.post("/fit?target=y", content=content, headers=PLAIN).text
    assert "day is in days since 1970-01-01 UTC." in text
