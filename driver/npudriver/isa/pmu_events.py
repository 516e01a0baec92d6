"""Every event that the performance monitor can select, with the hardware's number for it.

The enumeration in the header of Arm's driver counts 0, 1, 2 and so on, and is not these numbers.
"""

# What each port counts, by its distance from the port's first number.
PORT_EVENTS = {
    "RD_TRANS_ACCEPTED": 0,
    "RD_TRANS_COMPLETED": 1,
    "RD_DATA_BEAT_RECEIVED": 2,
    "RD_TRAN_REQ_STALLED": 3,
    "WR_TRANS_ACCEPTED": 4,
    "WR_TRANS_COMPLETED_M": 5,
    "WR_TRANS_COMPLETED_S": 6,
    "WR_DATA_BEAT_WRITTEN": 7,
    "WR_TRAN_REQ_STALLED": 8,
    "WR_DATA_BEAT_STALLED": 9,
    "ENABLED_CYCLES": 12,
    "RD_STALL_LIMIT": 14,
    "WR_STALL_LIMIT": 15,
}
_U85_DECODERS = 4


def _by_port(**first_numbers: int) -> dict[str, int]:
    return {
        f"{port}_{event}": first + distance
        for port, first in first_numbers.items()
        for event, distance in PORT_EVENTS.items()
    }


def _by_decoder(**first_numbers: int) -> dict[str, int]:
    return {
        f"{event}{decoder}": first + decoder
        for event, first in first_numbers.items()
        for decoder in range(_U85_DECODERS)
    }


_EVERY_FAMILY = {
    "NO_EVENT": 0,
    "CYCLE": 17,
    "NPU_IDLE": 32,
    "CC_STALLED_ON_BLOCKDEP": 33,
    "NPU_ACTIVE": 35,
    "MAC_ACTIVE": 48,
    "MAC_DPU_ACTIVE": 51,
    "MAC_STALLED_BY_ACC": 54,
    "MAC_STALLED_BY_IB": 55,
    "AO_ACTIVE": 64,
    "AO_STALLED_BY_OB": 69,
    "WD_ACTIVE": 80,
    "WD_STALLED": 81,
    "WD_STALLED_BY_WD_BUF": 83,
    "AXI_LATENCY_ANY": 160,
    "AXI_LATENCY_32": 161,
    "AXI_LATENCY_64": 162,
    "AXI_LATENCY_128": 163,
    "AXI_LATENCY_256": 164,
    "AXI_LATENCY_512": 165,
    "AXI_LATENCY_1024": 166,
    "ECC_DMA": 176,
}

U55_EVENTS = {  # and the U65's
    **_EVERY_FAMILY,
    "CC_STALLED_ON_SHRAM_RECONFIG": 34,
    "MAC_ACTIVE_8BIT": 49,
    "MAC_ACTIVE_16BIT": 50,
    "MAC_STALLED_BY_WD_ACC": 52,
    "MAC_STALLED_BY_WD": 53,
    "MAC_ACTIVE_32BIT": 56,
    "MAC_STALLED_BY_INT_W": 57,
    "MAC_STALLED_BY_INT_ACC": 58,
    "AO_ACTIVE_8BIT": 65,
    "AO_ACTIVE_16BIT": 66,
    "AO_STALLED_BY_OFMP_OB": 67,
    "AO_STALLED_BY_OFMP": 68,
    "AO_STALLED_BY_ACC_IB": 70,
    "AO_STALLED_BY_ACC": 71,
    "AO_STALLED_BY_IB": 72,
    "WD_STALLED_BY_WS": 82,
    "WD_PARSE_ACTIVE": 84,
    "WD_PARSE_STALLED": 85,
    "WD_PARSE_STALLED_IN": 86,
    "WD_PARSE_STALLED_OUT": 87,
    "WD_TRANS_WS": 88,
    "WD_TRANS_WB": 89,
    "WD_TRANS_DW0": 90,
    "WD_TRANS_DW1": 91,
    "ECC_SB0": 177,
    "ECC_SB1": 433,
    **_by_port(AXI0=128, AXI1=384),
}

U85_EVENTS = {
    **_EVERY_FAMILY,
    "MAC_STALLED_BY_W_OR_ACC": 52,
    "MAC_STALLED_BY_W": 53,
    "AO_STALLED_BY_BS_OR_OB": 67,
    "AO_STALLED_BY_BS": 68,
    "AO_STALLED_BY_AB_OR_CB": 70,
    "AO_STALLED_BY_AB": 71,
    "AO_STALLED_BY_CB": 72,
    "WD_STALLED_BY_WS_FC": 84,
    "WD_STALLED_BY_WS_TC": 85,
    "WD_TRANS_WBLK": 89,
    "WD_TRANS_WS_FC": 90,
    "WD_TRANS_WS_TC": 91,
    **_by_decoder(
        WD_STALLED_BY_WS_SC=96,
        WD_PARSE_ACTIVE_SC=100,
        WD_PARSE_STALL_SC=104,
        WD_PARSE_STALL_IN_SC=108,
        WD_PARSE_STALL_OUT_SC=112,
        WD_TRANS_WS_SC=116,
        WD_TRANS_WB=120,
    ),
    "ECC_MAC_IB": 177,
    "ECC_MAC_AB": 178,
    "ECC_AO_CB": 179,
    "ECC_AO_OB": 180,
    "ECC_AO_LUT": 181,
    **_by_port(SRAM=128, EXT=384),  # summed over the ports of a kind
    **_by_port(SRAM0=512, SRAM1=528, SRAM2=544, SRAM3=560, EXT0=640, EXT1=656),
}
