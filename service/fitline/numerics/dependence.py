"""Cross-products that keep their digits when some columns all but repeat the others.

Doubles lose what little of such a column is its own. So that remainder is computed row by row and
multiplied in the column's place, and the column's products are put together from it in wide
arithmetic. The result is as accurate as a QR factor of the rows, for one more light pass.
"""

from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.numerics.wide import Wide


@dataclass(frozen=True, eq=False)
class Dependence:
    """Each `weak` column is nearly the `strong` ones times its `loadings`."""

    strong: Ints
    weak: Ints
    loadings: Floats  # [strong, weak]

    @staticmethod
    def find(gram: Floats, least_pivot: float) -> "Dependence":
        """The last column, which is the target, always counts as weak."""
        from scipy.linalg import lapack, solve_triangular  # Slow to import, and seldom needed.

        present = np.flatnonzero(gram.diagonal()[:-1] > 0)
        lengths = np.sqrt(gram.diagonal()[present])
        unit = gram[np.ix_(present, present)] / lengths / lengths[:, None]
        upper, order, rank, _ = lapack.dpstrf(unit, tol=least_pivot)  # Cholesky, with pivoting.
        order -= 1
        strong, weak = present[order[:rank]], np.append(present[order[rank:]], len(gram) - 1)
        upper = np.triu(upper[:rank, :rank]) * lengths[order[:rank]]
        halfway = solve_triangular(upper, gram[np.ix_(strong, weak)], trans="T", check_finite=False)
        loadings = solve_triangular(upper, halfway, check_finite=False)
        return Dependence(strong, weak, loadings.astype(np.float64))

    def to_remainders(self, width: int) -> Floats:
        """The matrix by which all the columns give what is left of each weak one."""
        matrix = np.zeros((width, len(self.weak)))
        matrix[self.strong] = -self.loadings
        matrix[self.weak, np.arange(len(self.weak))] = 1
        return matrix

    def mended(self, gram: Floats, by_remainders: Floats, remainders: Floats) -> Wide:
        """`gram` with the weak columns' products made anew.

        It takes all the columns' products with the remainders, and the remainders' own.
        """
        strong, weak, loadings = self.strong, self.weak, Wide.of(self.loadings)
        strong_by_remainders = Wide.of(by_remainders[strong])
        strong_by_weak = Wide.of(gram[np.ix_(strong, strong)]) @ loadings + strong_by_remainders
        weak_by_weak = (
            loadings.T @ strong_by_weak + strong_by_remainders.T @ loadings + Wide.of(remainders)
        )
        result = Wide.of(gram.copy())
        result[np.ix_(strong, weak)] = strong_by_weak
        result[np.ix_(weak, strong)] = strong_by_weak.T
        result[np.ix_(weak, weak)] = weak_by_weak
        return result
