import pytest

from tests.hw.bench import IDEAL


@pytest.fixture
def timed(tmp_path):
    """Times a stream in ideal memory. A keyword such as `sram_read_latency` sets `sram.read_latency`."""

    def estimate(stream, **settings):
        overrides = IDEAL | {name.replace("_", ".", 1): value for name, value in settings.items()}
        return stream.simulator(tmp_path, memory_mode="Shared_Sram", overrides=overrides).estimate()

    return estimate
