import numpy as np

from tabq.randomness import bits, stream_at


def test_the_draws_are_splitmix64s_however_a_stream_is_split():
    # The reference implementation's first outputs from the seed 1234567.
    expected = [6457827717110365317, 3203168211198807973, 9817491932198370423]
    rng = stream_at(np.array([1234567], np.uint64))
    with np.errstate(over="ignore"):
        first = bits(rng)
        resumed = stream_at(rng[:1])
        assert [first, bits(rng), bits(rng)] == expected
        assert [bits(resumed), bits(resumed)] == expected[1:]
