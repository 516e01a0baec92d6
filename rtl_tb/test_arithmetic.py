"""The blocks that turn weights and input into results."""

import pytest

_LONG_RUN = "a_run_past_the_counter"


def test_weight_decoder(bench):
    bench("npu_weight_decoder", "weight_decoder", tests=f"^(?!.*{_LONG_RUN})")


def test_weight_decoder_with_a_short_run_counter(bench):
    bench("npu_weight_decoder", "weight_decoder", {"RunBits": 12}, tests=_LONG_RUN)


def test_output_stage(bench):
    bench("npu_output_stage", "output_stage", {"TagBits": 16})


@pytest.mark.parametrize("outputs", [4, 8])
def test_mac_array(bench, outputs):
    bench("npu_mac_array", "mac_array", {"Outputs": outputs})


def test_banks(bench):
    bench("npu_banks", "banks")
