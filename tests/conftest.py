import gc
import os
from pathlib import Path

import pytest

from npusim.compiler import vela, vela_command
from npusim.demo.network import demo_network
from npusim.explore.advice import workers
from tests import quick
from tests.warm_vela import WarmVela

ALLOCATIONS_A_COLLECTION = 100_000  # as the command line has it


def pytest_addoption(parser):
    parser.addoption("--all-npus", action="store_true", help="run each operator test on every NPU, not on one in turn")
    parser.addoption("--quick", action="store_true", help="run a few cases of each test that is not marked slow")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--quick"):
        items[:] = quick.sample(items)


def pytest_collection_finish():
    """Python's collector would otherwise visit every module and every test again and again."""
    gc.freeze()
    gc.set_threshold(ALLOCATIONS_A_COLLECTION)


@pytest.fixture(scope="session", autouse=True)
def _private_vela_cache(tmp_path_factory):
    """Keeps the tests out of the user's cache, unless NPUSIM_CACHE names one."""
    with pytest.MonkeyPatch.context() as patch:
        if not os.environ.get("NPUSIM_CACHE"):
            own = tmp_path_factory.getbasetemp()
            shared_by_workers = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
            patch.setenv("NPUSIM_CACHE", str(shared_by_workers / "cache"))
        yield


@pytest.fixture(scope="session", autouse=True)
def warm_vela():
    warm = WarmVela(vela_command.find_vela().words, vela_command.run)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(vela, "run", warm.run)
        yield warm
    warm.close()


@pytest.fixture(scope="session", autouse=True)
def advice_in_this_process():
    """The tests share out the cores already, and each worker would start a warm Vela of its own."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(workers, "cores", lambda: 1)
        yield


@pytest.fixture(scope="session")
def data():
    """The folder of real files, which holds corpus/ and timing/."""
    if not os.environ.get("NPUSIM_DATA"):
        pytest.skip("NPUSIM_DATA is not set")
    return Path(os.environ["NPUSIM_DATA"]).resolve()


@pytest.fixture(scope="session")
def demo_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "demo.tflite"
    path.write_bytes(demo_network())
    return path
