"""The problems of one part of a summary."""

from fitline.fitting.absorbed import Groups
from fitline.fitting.learn import learn
from fitline.fitting.problem import Problem
from fitline.fitting.smoothness import SmoothProblem
from fitline.fitting.summarise import SplitSummary
from fitline.options import FitOptions
from fitline.passes.summary import Part


class Problems:
    """There is one for each degree. Each is made when it is first asked for."""

    def __init__(self, sums: SplitSummary, part: Part, options: FitOptions) -> None:
        shape, absorbed = sums.frame.shape, sums.frame.absorbed
        self._learnt = learn(sums, part, options)
        self._groups = None
        if absorbed is not None:
            self._groups = Groups(part, is_shrunk=absorbed in shape.smoothed_variables)
        self._kind = SmoothProblem if shape.smooths or options.searches else Problem
        self._made: dict[int, Problem] = {}

    def width_at(self, degree: int) -> int:
        return self._learnt.design(degree).width

    def at(self, degree: int) -> Problem:
        if degree not in self._made:
            self._made[degree] = self._kind(self._learnt, degree, self._groups)
        return self._made[degree]
