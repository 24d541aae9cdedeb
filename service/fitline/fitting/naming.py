"""A warning that names some of a model's variables."""

from collections.abc import Iterable, Iterator

from fitline.errors import Notice, listing
from fitline.model.model import Model


def naming(model: Model, variables: Iterable[int], code: str, message: str) -> Iterator[Notice]:
    """A warning that lists these variables in place of {}, if there are any."""
    if variables := sorted(variables):
        names = listing(model.variable_names[variable] for variable in variables)
        yield Notice(code=code, message=message.format(names), columns=model.features_of(variables))
