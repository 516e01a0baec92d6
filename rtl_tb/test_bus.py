"""The blocks that move data over AXI."""


def test_channels_share_the_ports(bench):
    bench("npu_bus", "bus")


def test_dma_values(bench):
    bench("dma_on_bus", "dma", tests=r"dma\.(?!time_)")


def test_dma_time(bench):
    bench("dma_on_bus", "dma", tests=r"dma\.time_")
