import functools

import pytest

from metastores.helpers import Table


@pytest.fixture
def create(request, spark, maintd, kind):
    return functools.partial(Table, request, kind)
