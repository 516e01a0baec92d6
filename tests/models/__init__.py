"""Seeded models of one or a few operators, for every TFLite operator that Vela places on an Ethos-U."""

from tests.models import activation, convolution, elementwise, indexing, networks, pooling, shape, stateful
from tests.models.support import make_case

CASES = tuple(
    make_case(case_id, recipe)
    for module in (convolution, elementwise, pooling, activation, shape, indexing, stateful, networks)
    for case_id, recipe in module.RECIPES.items()
)
BY_ID = {case.id: case for case in CASES}
