import pytest

from tests.adapters.builders import BUILDERS
from tradefloor.testing import CHECKS, check_adapter


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("framework", BUILDERS)
def test_the_adapter_keeps_the_contract(framework, check):
    assert check_adapter(BUILDERS[framework], [check]) == []
