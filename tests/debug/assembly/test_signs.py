import pytest

import npusim


@pytest.mark.parametrize("npu", ["u55-128", "u85-256"])
@pytest.mark.parametrize(
    ("precision", "command", "shown"),
    [
        ("signed=1 precision=b8", "SET_OFM_ZERO_POINT 65532", "value=-4"),
        ("signed=1 precision=b16", "SET_ACTIVATION_MIN 32768", "value=-32768"),
        ("signed=0 precision=b16", "SET_ACTIVATION_MAX 65535", "value=65535"),
        ("signed=0 precision=b16", "SET_OFM_ZERO_POINT 32768", "value=32768"),
        ("signed=0 precision=b16", "SET_IFM_ZERO_POINT 65532", "value=-4"),
        ("signed=1 precision=b8", "SET_IFM_STRIDE_Y 0xfffffffffff0", "bytes=-16"),
        ("signed=1 precision=b8", "SET_IFM_BASE1 0xfffffffffff0", "address=-0x10"),
        ("signed=1 precision=b8", "SET_OFM_WIDTH_M1 65532", "value=65532"),
    ],
)
def test_a_register_is_shown_with_the_sign_of_its_use_and_assembles_alike(npu, precision, command, shown):
    lines = [f".npu {npu}", command, f"SET_OFM_PRECISION {precision}", "SET_IFM_PRECISION signed=1", "OP_STOP"]
    program = npusim.asm("\n".join(lines))
    listing = npusim.disasm(program)
    [line] = (line for line in str(listing).splitlines() if command.split()[0] in line)
    assert line.split()[-1] == shown
    [value] = listing.to_dict()["streams"][0]["operations"][0]["commands"][0]["fields"].values()
    assert value == int(shown.partition("=")[2], 0)
    [before], [after] = program.npu_nodes, npusim.asm(str(listing)).npu_nodes
    assert after.payload.stream == before.payload.stream
