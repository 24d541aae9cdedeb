"""Two sides take turns at a case, and must give the same answer."""

import time
from statistics import median

import numpy as np

from benchmarks.figures import Figure

FEWEST_ROUNDS, MOST_ROUNDS, SECONDS = 3, 9, 3


def compare(case, data, sides, smoke):
    """The case's figures. `sides` are fitline's and then the rival's."""
    trials = [getattr(side, case.work)(case, data) for side in sides]

    def round_of_turns(number):
        figures, results = [None, None], [None, None]
        for at in (0, 1) if number % 2 else (1, 0):
            time.sleep(0 if smoke else 0.1)  # The other side's BLAS threads spin for a while.
            figures[at], results[at] = case.measure(sides[at], trials[at], smoke)
        return figures, results

    def check(results):
        answers = [trial.answer(result) for trial, result in zip(trials, results, strict=True)]
        require_agreement(*answers, case.tolerance)

    check(round_of_turns(0)[1])  # This one warms both sides, and does not count.
    rounds, end = [], time.monotonic() + SECONDS
    for number in range(1, 1 + (1 if smoke else MOST_ROUNDS)):
        if number > FEWEST_ROUNDS and time.monotonic() > end:
            break
        figures, results = round_of_turns(number)
        rounds.append(figures)
    check(results)
    return [
        Figure(
            name,
            ours=median(ours[name] for ours, _ in rounds),
            theirs=median(theirs[name] for _, theirs in rounds),
            target=case.targets.get(name),
            ceiling=case.ceilings.get(name),
            series=[[ours[name], theirs[name]] for ours, theirs in rounds],
        )
        for name in rounds[0][0]
    ]


def require_agreement(ours, theirs, tolerance):
    """Each number to within `tolerance` of itself or, if it is near zero, of a typical one."""
    ours, theirs = np.asarray(ours, float), np.asarray(theirs, float)
    if ours.shape != theirs.shape:
        raise RuntimeError(f"The answers differ in shape: {ours.shape} against {theirs.shape}.")
    if not ours.size:
        return
    gaps = np.abs(ours - theirs) / np.maximum(np.abs(theirs), np.median(np.abs(theirs)))
    if not gaps.max() <= tolerance:  # So written that a NaN fails.
        at = int(gaps.argmax())
        raise RuntimeError(f"The answers differ at {at}: {ours[at]} against {theirs[at]}.")
