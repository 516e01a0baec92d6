import json

from tests.streams import Stream


def test_good_model_then_the_wrong_npu(npusim, demo_model):
    assert npusim("compile", demo_model, "-o", "build").status == 0
    good = npusim("check", "build/cmdstream.bin")
    assert (good.status, good.out.split()[-2:]) == (0, ["Findings", "none"])
    wrong = npusim("check", "build/cmdstream.bin", "--npu", "ethos-u65-256", "--json")
    assert wrong.status == 1
    assert [finding["kind"] for finding in json.loads(wrong.out)["findings"]] == ["wrong_npu"]


def test_stream_that_cannot_run_gets_all_its_findings(npusim, tmp_path):
    stream = Stream("u55-128")
    x, y = stream.empty((4, 4, 16), "int8"), stream.empty((4, 4, 16), "int8")
    stream.dma(x, y)
    stream.elementwise("abs", y, None, x._replace(region=0))
    (tmp_path / "bad.bin").write_bytes(stream.to_bytes()[:-4])
    finished = npusim("check", "bad.bin", "--npu", "u55-128", "--region", "1=300")
    assert finished.status == 1
    for text in ("missing_dma_wait 'op0_abs_4x4x16'", "outside_region", "read_only_port", "missing_stop", "Remedy"):
        assert text in finished.out


def test_unknown_command_is_a_finding_and_a_missing_file_is_not(npusim, tmp_path):
    stream = Stream("u55-128")
    stream.emit("OP_DMA_WAIT")
    (tmp_path / "bad.bin").write_bytes(stream.to_bytes()[:-4] + b"\xff\x03\0\0")
    finished = npusim("check", "bad.bin", "--npu", "u55-128", "--json")
    (finding,) = json.loads(finished.out)["findings"]
    assert (finished.status, finding["kind"], finding["offset"]) == (1, "bad_command", 4)
    assert npusim("check", "absent.bin").status == 2
