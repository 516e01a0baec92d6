import numpy as np
import pytest

from npusim.hw.memory.banks import NEVER_BEFORE, NO_LIMIT, Buffer, Uses
from tests.hw.bench import SLOW, U55, U65, add_pool, constants, convolution, port_count
from tests.streams import Stream


def uses(sizes, slots, earlier=None):
    """Each is given room alone, in a buffer that never moves."""
    numbers = np.arange(len(sizes))
    last_uses = np.array([(earlier or {}).get(number, NEVER_BEFORE) for number in numbers])
    return Uses(np.array(sizes), np.full(len(sizes), slots), last_uses, np.zeros(len(sizes), int), numbers)


@pytest.mark.parametrize(
    ("capacity", "slots", "size", "waits_for"),
    [(100, 3, 40, 0), (100, 3, 41, 1), (100, 3, 71, 2), (100, 3, 500, 2), (0, 2, 1, 1), (0, 3, 500, 0)],
)
def test_a_new_entry_waits_for_the_users_of_those_it_displaces(capacity, slots, size, waits_for):
    buffer = Buffer(capacity, uses([30, 30, size], slots))
    assert buffer.room_after(np.array([1, 2, 3])).tolist() == [0, 0, waits_for]


def test_an_entry_that_is_used_again_outlasts_one_that_came_after_it():
    first, second = 0, 1
    buffer = Buffer(NO_LIMIT, uses([1] * 6, slots=2, earlier={2: first, 4: 2, 5: second}))
    assert buffer.is_missing.tolist() == [True, True, False, True, False, True]
    assert buffer.room_after(np.arange(1, 7)).tolist() == [0, 0, 0, 2, 2, 4]


def test_entries_that_come_together_do_not_wait_for_each_other():
    buffer = Buffer(100, uses([60] * 4, slots=4)._replace(together_from=np.array([0, 1, 1, 3])))
    assert buffer.room_after(np.arange(1, 5)).tolist() == [0, 1, 1, 3]


@pytest.mark.parametrize("npu", [U55, U65])
@pytest.mark.parametrize("ahead", [2, 3])
def test_input_is_fetched_as_many_blocks_ahead_as_the_read_buffer_holds(npu, ahead, timed):
    stream, blocks = Stream(npu), 12
    add_pool(stream, (4 * blocks, 4, 16))
    beats = ahead * 4 * 4 * 16 // constants(npu).bus_bytes
    buffer_alone = {"npu_ifm_buffer": beats, "npu_ifm_in_flight": 0}
    near, far = (timed(stream, sram_read_latency=at, **buffer_alone).cycles for at in (SLOW, SLOW + 100))
    assert far - near == 100 * blocks // ahead


@pytest.mark.parametrize("npu", [U55, U65])
@pytest.mark.parametrize(("ifm_depth", "reads"), [(32, 1), (256, 3)])
def test_input_that_stays_in_the_banks_serves_every_block_in_depth(npu, ifm_depth, reads, timed):
    result = timed(convolution(npu, (4, 4, 3 * 16), ifm_depth))
    assert port_count(result, "sram", "RD_DATA_BEAT_RECEIVED") == reads * 4 * 4 * ifm_depth // constants(npu).bus_bytes
