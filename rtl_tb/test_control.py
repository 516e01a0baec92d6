"""The blocks that take orders from the host and from the command stream."""


def test_host_registers(bench):
    bench("npu_host_registers", "host_registers")


def test_subset(bench):
    bench("npu_command_check", "command_check")


def test_fetcher_decoder_and_sequencer(bench):
    bench("npu_control", "control")
