import random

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


@pytest.mark.parametrize("reuse", [0, 0.5])
def test_a_buffer_agrees_with_a_list_from_which_the_oldest_entry_leaves(reuse):
    rng, capacity, slots = random.Random(0), 100, 4
    held, last_use, sizes, earlier = {}, {}, [], {}  # the size of each entry, with the next to leave first
    missing, waits = [], [0]
    for use in range(300):
        entry = rng.randrange(max(use - 6, 0), use + 1) if rng.random() < reuse else use
        sizes.append(rng.randrange(0, 120 if use % 20 == 0 else 50))
        missing.append(entry not in held)
        waits.append(waits[-1])
        while missing[-1] and held and (len(held) == slots or sum(held.values()) + sizes[-1] > capacity):
            leaving = next(iter(held))
            waits[-1] = last_use[leaving] + 1
            del held[leaving]
        held[entry] = held.pop(entry, sizes[-1])
        earlier[use], last_use[entry] = last_use.get(entry, NEVER_BEFORE), use

    buffer = Buffer(capacity, uses(sizes, slots, earlier))
    assert buffer.is_missing.tolist() == missing
    assert buffer.room_after(np.arange(1, 301)).tolist() == waits[1:]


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
