"""Two models on the same rows, and the warnings of a new version."""

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import log_loss

from fitline.errors import Refusal
from fitline.model.compare import compare
from fitline.model.scales import with_scale_warning
from fitline.tables.options import ReadOptions
from tests.core.test_drift import people
from tests.fitting import add_frame, blocks_of, codes, fit_frame, predict_frame


def compared(one, other, frame, block=None):
    return compare(one.model, other.model, blocks_of(frame, block), ReadOptions(), None)


def test_the_paired_test_is_students_on_the_rows_that_both_predict():
    training, batch = people(0, 200).query("cost > 0"), people(1, 300)
    one = fit_frame(training, formula="cost ~ bmi + smoker + income")
    other = fit_frame(training, formula="log(cost) ~ bmi + town")
    errors = np.array([predict_frame(each, batch) - batch.cost for each in (one, other)])
    errors = errors[:, ~np.isnan(errors).any(axis=0)]
    found = compared(one, other, batch, block=41)
    assert found.test["rows_left_out"] == 300 - errors.shape[1] > batch.income.isna().sum()
    assert found.test["p_value"] == pytest.approx(stats.ttest_rel(*errors**2).pvalue, 1e-9, 0)
    for metrics, own in zip((found.metrics, found.other_metrics), errors, strict=True):
        assert (metrics["mse"], metrics["bias"]) == pytest.approx((np.mean(own**2), own.mean()))
    assert (found.winner, compared(other, one, batch).winner) == ("model", "other")


def test_the_weights_of_either_model_weigh_both():
    frame = people(0, 200).assign(w=np.arange(200) % 4)
    one = fit_frame(frame, formula="cost ~ bmi")
    other = fit_frame(frame, formula="cost ~ smoker", weight_column="w")
    losses = [(predict_frame(each, frame) - frame.cost) ** 2 for each in (one, other)]
    expected = np.average(losses[0] - losses[1], weights=frame.w)
    assert compared(one, other, frame).test["difference"] == pytest.approx(expected)


def test_classifiers_are_compared_by_deviance_whichever_class_is_positive():
    frame = people(0, 300)
    one = fit_frame(frame, formula="smoker ~ cost")
    other = fit_frame(frame, formula="smoker ~ children", positive="no")
    chances = predict_frame(one, frame), 1 - predict_frame(other, frame)
    ours, theirs = (log_loss(frame.smoker, each) for each in chances)
    test = compared(one, other, frame).test
    assert (test["metric"], test["difference"]) == ("deviance", pytest.approx(2 * (ours - theirs)))


def test_a_target_of_0_and_1_is_compared_whichever_is_positive():
    frame = people(0, 300)
    frame["smoker"] = (frame.smoker == "yes").astype(int)
    one = fit_frame(frame, formula="smoker ~ cost", loss="logistic")
    other = fit_frame(frame, formula="smoker ~ children", positive="0")
    ours = log_loss(frame.smoker, predict_frame(one, frame))
    theirs = log_loss(frame.smoker, 1 - predict_frame(other, frame))
    assert compared(one, other, frame).test["difference"] == pytest.approx(2 * (ours - theirs))
    squared = fit_frame(frame, formula="smoker ~ cost")
    assert compared(one, squared, frame).test["metric"] == "mse"
    with pytest.raises(Refusal, match="cannot be compared"):
        compared(other, squared, frame)


def test_one_row_or_one_model_in_two_spellings_cannot_tell():
    frame = people(0, 500)
    one = fit_frame(frame, formula="cost ~ bmi + smoker")
    same = fit_frame(frame[::-1], formula="cost ~ smoker + I(bmi / 3)")
    assert compared(one, same, people(1, 2000)).test["p_value"] == 1
    assert compared(one, fit_frame(frame, formula="cost ~ children"), frame[:1]).winner is None


def test_different_targets_are_refused():
    frame = people(0, 50)
    models = [fit_frame(frame, formula=f"{target} ~ children") for target in ("cost", "bmi")]
    with pytest.raises(Refusal, match=r"'cost'.*'bmi'"):
        compared(*models, frame)


@pytest.mark.parametrize(("name", "factor"), [("cost", 100), ("income", 1e-3), ("bmi", 2.2)])
def test_a_column_on_another_scale_is_named(name, factor):
    before, frame = fit_frame(people(0, 100), target="cost"), people(1, 100)
    frame[name] *= factor
    warning = with_scale_warning(fit_frame(frame, target="cost"), before).report["warnings"][0]
    assert (warning["code"], warning["columns"]) == ("scale_changed", [name])


@pytest.mark.parametrize("rows", [15, 400])
def test_ordinary_weeks_raise_no_warning(rows):
    before = fit_frame(people(0, rows), target="cost")
    for week in range(1, 25):
        frame = people(week, rows)
        frame["cost"] *= 1.01**week
        now = fit_frame(frame, target="cost")
        assert "scale_changed" not in codes(with_scale_warning(now, before))
        assert "poor_fit" not in codes(add_frame(before, frame[: 2 + week**2]))
        before = now


@pytest.mark.parametrize(("rows", "factor"), [(1, 100), (10, 2), (3000, 1.3)])
@pytest.mark.parametrize("target", ["cost", "log(cost)"])
def test_an_append_warns_of_rows_that_fit_far_worse(target, rows, factor):
    model = fit_frame(people(0, 300).query("cost > 0"), formula=f"{target} ~ bmi + smoker")
    frame = people(1, rows).query("cost > 0")
    assert "poor_fit" not in codes(add_frame(model, frame))
    assert "poor_fit" in codes(add_frame(model, frame.assign(cost=frame.cost * factor)))
