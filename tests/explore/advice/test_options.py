import pytest

from npusim import Simulator, advise
from tests import handmade


@pytest.mark.slow
def test_on_a_board_the_memories_that_have_room_are_tried_and_no_other_npu(demo_model, tmp_path, caplog):
    board = handmade.write_board(tmp_path, handmade.BOARD + "[sram]\nmax_reads = 32\n[ext]\nmax_reads = 2")
    simulator = Simulator(demo_model, board=board)
    found = {advice.options: advice for advice in advise(simulator)}
    assert {options for options, advice in found.items() if advice.kind == "system"} == {
        ("--weights", "ram"),
        ("--weights", "psram"),
        ("--arena", "psram"),
        ("--set", "ext.max_reads=4"),
    }
    assert not any("--npu" in options for options in found)
    assert caplog.text == ""

    before, after = simulator.estimate(), Simulator(demo_model, board=board, weights="ram").estimate()
    host = 50e-6
    assert found["--weights", "ram"].saving == pytest.approx(1 - (after.seconds + host) / (before.seconds + host))


@pytest.mark.slow
def test_a_memory_with_room_for_the_weights_but_not_beside_the_arena_is_left_out(demo_model, tmp_path):
    board = handmade.write_board(tmp_path)
    weights, arena, _ = Simulator(demo_model, board=board).estimate().placement
    tight = Simulator(demo_model, board=board, overrides={"memory.ram.size": arena.size + weights.size // 2})
    tried = [advice.options for advice in advise(tight)]
    assert ("--weights", "psram") in tried
    assert ("--weights", "ram") not in tried
