import pytest

from tests.dashboard import chromium


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched
