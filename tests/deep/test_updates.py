import numpy as np
import pytest

from tabq.deep.buffer import Batch
from tabq.deep.encoders import Images, Vectors
from tabq.deep.network import Network
from tabq.deep.settings import settle
from tabq.deep.training import DeepTraining

torch = pytest.importorskip("torch")
from tabq.deep import updates  # noqa: E402

ONLINE = [[1.0, 9.0, 2.0]]
TARGET = [[5.0, 3.0, 7.0]]


@pytest.mark.parametrize(
    ("choosing", "allowed", "discount", "expected"),
    [
        (TARGET, [1, 1, 1], 0.5, 1 + 0.5 * 7),  # the 2015 rule
        (ONLINE, [1, 1, 1], 0.5, 1 + 0.5 * 3),  # Double DQN
        (TARGET, [1, 1, 0], 0.5, 1 + 0.5 * 5),
        (ONLINE, [1, 0, 1], 0.5, 1 + 0.5 * 7),
        (ONLINE, [1, 1, 1], 0.0, 1),
    ],
)
def test_targets_by_hand(choosing, allowed, discount, expected):
    parts = ([1.0], [discount], choosing, TARGET, [list(map(bool, allowed))])
    assert updates.targets(*map(torch.tensor, parts)).tolist() == [expected]


def test_the_dueling_head_by_hand():
    network = Network((1,), 3, settle({}))
    assert network.head(np.array([[10.0, 1, 2, 6]])).tolist() == [[8, 9, 13]]


@pytest.mark.parametrize("dueling", [True, False])
@pytest.mark.parametrize("shape", [(5,), (3, 1, 5), (3, 7, 6), (4, 40, 37)])
def test_numpy_and_pytorch_compute_the_same_network(shape, dueling):
    rng, network = np.random.default_rng(0), Network(shape, 4, settle({"dueling": dueling}))
    weights, x = 3 * network.first_weights(rng), rng.normal(size=(2, *shape)).astype("f4")
    layers = network.layers(torch.from_numpy(weights))
    expected = updates.forward(network, layers, torch.from_numpy(x)).numpy()
    assert network.q_values(network.layers(weights), x) == pytest.approx(expected, abs=1e-4)


def constant_networks(**given):
    """Whatever the input, the online network says ONLINE and the target network TARGET."""
    settings = settle({"dueling": False, "hidden": 2, "device": "cpu"} | given)
    training = DeepTraining(Vectors({"range": [0, 2]}), 3, settings)
    for weights, q in ((training.weights, ONLINE), (training.target_weights, TARGET)):
        weights[:] = 0
        training.network.layers(weights)[-1].bias[:] = q[0]
    return training


@pytest.mark.parametrize(
    ("given", "slope"),
    [
        ({"double": False, "huber": False}, 2 - (10 + 0.5 * 7)),
        ({"double": True, "huber": False}, 2 - (10 + 0.5 * 3)),
        ({"double": True, "huber": True}, -4),
    ],
)
def test_the_gradient_and_the_first_step_by_hand(given, slope):
    training, seen = constant_networks(learning_rate=0.25, **given), np.zeros((1, 1, 1), "f4")
    steps = (np.array([2]), np.array([10.0]), np.array([0.5]))
    assert training.updater.find_gradient(Batch(seen, *steps, seen, np.ones((1, 3), bool)), 4) == 2
    assert training.updater.gradient[-3:].tolist() == [0, 0, slope]
    training.updater.step()  # Adam's first step is the learning rate, against the slope
    assert training.layers[-1].bias == pytest.approx([1, 9, 2.25])
    assert training.target_weights[-3:].tolist() == TARGET[0]


def test_images_reach_the_network_channels_first_from_0_to_1():
    image = np.zeros((4, 5, 3), np.uint8)
    image[1, 2, 0] = 51
    encoder = Images(image.shape, 1, 255)
    inputs = encoder.inputs(encoder.encode(image)[np.newaxis])
    assert inputs.shape == (1, 3, 4, 5)
    assert inputs[0, 0, 1, 2] == inputs.sum() == np.float32(0.2)


def test_a_device_with_memory_of_its_own_learns_the_same_weights(monkeypatch):
    """As near to a GPU as a CPU gets: every tensor is a copy."""
    from deep_envs import QUICK

    import tabq

    shared = tabq.train("corridor", steps=300, **QUICK).training
    monkeypatch.setattr(updates.Updater, "_tensor", lambda _, array: torch.tensor(array))
    apart = tabq.train("corridor", steps=300, **QUICK).training
    for name in ("weights", "target_weights", "moments"):
        assert np.array_equal(getattr(shared, name), getattr(apart, name))
