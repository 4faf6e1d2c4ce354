import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tabq import TabqError
from tabq.learning.approximate.buffer import PrioritisedBuffer, ReplayBuffer
from tabq.learning.approximate.encoders import Images, Vectors

NUMBER = Vectors({"reals": [[0], [1]]})


def frame(value):
    return np.array([[value]], np.float32)


def filled(episodes, size=50, kind=ReplayBuffer):
    """Each episode is (rewards, terminated). Observations count up from 0."""
    buffer, count = kind(size, NUMBER, 2), 0
    for rewards, terminated in episodes:
        buffer.begin_episode(0, frame(count), None)
        for index, reward in enumerate(rewards, 1):
            buffer.add(
                0, 0, reward, frame(count + index), None, terminated and index == len(rewards)
            )
        count += len(rewards) + 1
    return buffer


def test_three_step_returns_by_hand():
    buffer = filled([([1, 2, 4, 8], True), ([16, 32], False), ([64], False)])
    batch = buffer.batch(np.array([0, 1, 2, 3, 5, 6, 8]), n_steps=3, gamma=0.5)
    assert batch.reward.tolist() == [1 + 1 + 1, 2 + 2 + 2, 4 + 4, 8, 16 + 16, 32, 64]
    # A termination ends the sum. A time limit, or the present, leaves the rest to the network.
    assert batch.discount.tolist() == [0.125, 0.125, 0.25, 0.5, 0.25, 0.5, 0.5]
    assert batch.terminated.tolist() == [0, 1, 1, 1, 0, 0, 0]
    assert batch.truncated.tolist() == [0, 0, 0, 0, 1, 1, 1]
    assert batch.next_state.ravel().tolist() == [3, 4, 4, 4, 7, 7, 9]


def test_gamma_zero_leaves_the_first_reward():
    batch = filled([([3, 5], False)]).batch(np.array([0]), n_steps=2, gamma=0.0)
    assert (batch.reward[0], batch.discount[0]) == (3, 0)


def test_the_mask_is_that_of_the_state_bootstrapped_from():
    buffer = ReplayBuffer(9, NUMBER, 2)
    buffer.begin_episode(0, frame(0), np.array([True, True]))
    buffer.add(0, 1, 0, frame(1), np.array([True, False]), False)
    buffer.add(0, 0, 0, frame(2), np.array([False, True]), False)
    assert buffer.batch(np.array([0]), 1, 1.0).next_allowed.tolist() == [[True, False]]
    assert buffer.batch(np.array([0]), 2, 1.0).next_allowed.tolist() == [[False, True]]


def test_steps_are_drawn_uniformly_and_last_observations_never():
    buffer = filled([([1, 1], True), ([1], True), ([1], False)])
    counts = np.bincount(buffer.draw(40_000, np.random.default_rng(0)), minlength=7)
    assert counts / 40_000 == pytest.approx([0.25, 0.25, 0, 0.25, 0, 0.25, 0], abs=0.01)


def test_priorities_set_the_frequencies_and_the_weights_undo_them():
    buffer, slots = (
        filled([([1, 1], True), ([1], True)], 10, PrioritisedBuffer),
        np.array([0, 1, 3]),
    )
    buffer.reprioritise(slots, np.array([1, 4, 25], "f4"))  # their square roots are 1, 2 and 5
    shares = np.bincount(buffer.draw(40_000, np.random.default_rng(0)), minlength=5) / 40_000
    assert shares == pytest.approx([1 / 8, 2 / 8, 0, 5 / 8, 0], abs=0.01)
    assert buffer.importance(slots, 0) == pytest.approx([1, 2**-0.4, 5**-0.4])
    assert buffer.importance(slots, 10) == pytest.approx([1, 2**-0.7, 5**-0.7])
    assert buffer.importance(slots, 10**9) * [1, 2, 5] == pytest.approx([1, 1, 1])


def test_a_new_step_gets_the_highest_priority_and_none_gets_zero():
    buffer = filled([([1, 1], False)], kind=PrioritisedBuffer)
    buffer.reprioritise(np.array([0, 1]), np.array([9, 0], "f4"))
    buffer.add(0, 0, 1, frame(3), None, False)
    assert buffer.priorities[:3] == pytest.approx([3, 0.01, 3])


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    episodes=st.lists(
        st.tuples(st.integers(1, 9), st.booleans(), st.integers(0, 2)), min_size=1, max_size=12
    ),
    rows=st.integers(8, 30),
    depth=st.integers(1, 3),
    n_steps=st.integers(1, 40),
    envs=st.integers(1, 3),
    saved_rows=st.integers(5, 40),
)
def test_a_wrapped_ring_of_stacks_agrees_with_plain_lists(
    episodes, rows, depth, n_steps, envs, saved_rows
):
    shape = (depth, 3, 3) if depth > 1 else (3, 3)
    encoder = Images(shape, depth, 255)
    buffer, expected, count = ReplayBuffer(rows * envs, encoder, 2, envs), {}, 0
    for length, terminated, env in episodes:
        frames = np.arange(count, count + depth + length)
        count += len(frames)
        stacks = [frames[t : t + depth] for t in range(length + 1)]
        shown = [encoder.encode(np.repeat(stack, 9).reshape(shape)) for stack in stacks]
        rewards = frames[:length] + 1.0
        buffer.begin_episode(env % envs, shown[0], None)
        for t in range(length):
            buffer.add(
                env % envs, 0, rewards[t], shown[t + 1], None, terminated and t == length - 1
            )
            end = min(t + n_steps, length)
            total = sum(0.9 ** (i - t) * rewards[i] for i in range(t, end))
            discount = 0 if terminated and end == length else 0.9 ** (end - t)
            expected[shown[t].tobytes()] = (total, discount, shown[end].tobytes())

    # A file that holds only the newest slots must give the same steps.
    reopened, most_bytes = ReplayBuffer(buffer.size, encoder, 2, envs), saved_rows * envs * 29
    reopened.written, saved = buffer.arrays(most_bytes)
    assert sum(column.nbytes for column in saved.values()) <= most_bytes
    for name, view in reopened.arrays()[1].items():
        view[...] = saved[name]
    for ring in (buffer, reopened):
        batch = ring.batch(np.flatnonzero(ring.has_step), n_steps, 0.9)
        assert len(batch.reward) > 0
        for before, _, total, after, ends, _, discount, _ in zip(*batch[:8], strict=True):
            assert (total, 0 if ends else discount) == pytest.approx(expected[before.tobytes()][:2])
            assert after.tobytes() == expected[before.tobytes()][2]


def test_a_stack_of_four_stores_one_byte_for_each_pixel_of_one_frame():
    buffer = ReplayBuffer(100, Images((4, 84, 84), 4, 255), 6)
    assert buffer.frames.nbytes == 100 * 84 * 84


def test_a_buffer_too_large_for_memory_is_refused():
    with pytest.raises(TabqError, match=r"replay buffer .* needs 100,824\.0 GB.*--buffer-size"):
        ReplayBuffer(10**9, Images((210, 160, 3), 1, 255), 6)
