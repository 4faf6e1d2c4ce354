from functools import partialmethod

import numpy as np
import pytest

from tabq.learning.approximate.architecture import support
from tabq.learning.approximate.encoders import Images, Vectors
from tabq.learning.approximate.inference import dueling, forward, ranking
from tabq.learning.approximate.settings import settle
from tabq.learning.approximate.training import DeepTraining, architecture_for
from tabq.learning.transition import Transition

torch = pytest.importorskip("torch")
from tabq.learning.approximate.losses import dqn_losses, project  # noqa: E402
from tabq.learning.approximate.torch_layers import torch_layers  # noqa: E402

ONLINE = [[1.0, 9.0, 2.0]]
TARGET = [[5.0, 3.0, 7.0]]


def constant_networks(online=ONLINE, target=TARGET, **given):
    """Whatever the input, the two networks' last layers give these outputs."""
    settings = settle({"dueling": False, "hidden": 2, "device": "cpu", "gamma": 0.5} | given)
    training = DeepTraining(Vectors({"range": [0, 2]}), 3, settings)
    for part, outputs in (("online", online), ("target", target)):
        training.weights[part]["2.weight"][:] = 0
        training.weights[part]["2.bias"][:] = np.ravel(outputs)
    return training


def losses_of(training, step, huber_delta=1):
    return dqn_losses(training.optimiser, training.settings, step, huber_delta)


def one_step(reward, discount, allowed=(1, 1, 1), ends=False):
    """It takes action 2."""
    seen = np.zeros(2, "f4")
    fields = (seen, 2, float(reward), seen, ends, False, float(discount), np.array(allowed, bool))
    return Transition(*(np.array([field]) for field in fields))


@pytest.mark.parametrize(
    ("double", "allowed", "discount", "expected"),
    [
        (False, [1, 1, 1], 0.5, 10 + 0.5 * 7),  # the 2015 rule
        (True, [1, 1, 1], 0.5, 10 + 0.5 * 3),
        (False, [1, 1, 0], 0.5, 10 + 0.5 * 5),
        (True, [1, 0, 1], 0.5, 10 + 0.5 * 7),
        (True, [1, 1, 1], 0.0, 10),
    ],
)
def test_targets_by_hand(double, allowed, discount, expected):
    found = losses_of(constant_networks(double=double), one_step(10, discount, allowed))
    assert (found.q.item(), found.errors.item()) == (2, expected - 2)


def test_nothing_follows_an_ending():
    found = losses_of(constant_networks(), one_step(10, 0.5, ends=True))
    assert found.errors.item() == 10 - 2


def test_the_projection_by_hand():
    atoms, chances = torch.tensor([-1.0, 0, 1, 5]), torch.tensor([[0.1, 0.2, 0.3, 0.4]] * 2)
    returns = torch.tensor([[-0.5, 0, 2, 5], [-7, -1, 0.25, 9]])
    expected = [[0.05, 0.05 + 0.2, 0.225, 0.075 + 0.4], [0.1 + 0.2, 0.225, 0.075, 0.4]]
    assert project(returns, chances, atoms).numpy() == pytest.approx(np.array(expected))


@pytest.mark.parametrize("bound", [0.01, 1, 100, 1e6])
def test_the_atoms_span_the_bound_and_the_projection_keeps_the_mean(bound):
    rng, atoms = np.random.default_rng(0), support(bound)
    returns, chances = rng.uniform(-bound, bound, (9, 51)), rng.dirichlet(np.ones(51), 9)
    found = project(*map(torch.tensor, (returns, chances, atoms.astype(float)))).numpy()
    assert atoms[[0, 25, 50]] == pytest.approx([-bound, 0, bound])
    assert found @ atoms == pytest.approx((returns * chances).sum(1), abs=1e-6 * bound)


@pytest.mark.parametrize(
    ("double", "allowed", "atom"),
    [(False, [1, 1, 1], 40), (True, [1, 1, 1], 30), (False, [1, 1, 0], 35)],
)
def test_the_distributional_loss_by_hand(double, allowed, atom):
    """Each of the target network's returns is certain, so the loss is one log chance."""
    online, target = np.zeros((3, 51)), np.zeros((3, 51))
    online[1, 50], online[2] = 99, -np.arange(51) / 10
    target[[0, 1, 2], [35, 30, 40]] = 99
    training = constant_networks(online, target, distributional=True, double=double)
    loss = losses_of(training, one_step(0, 1, allowed)).losses.item()
    assert loss == pytest.approx(atom / 10 + np.log(np.exp(online[2]).sum()), rel=1e-5)


def test_a_noisy_layer_has_the_mean_and_variance_of_its_paper():
    layer, x = torch_layers(np.random.default_rng(0))["noisy linear"], torch.tensor([[3.0, 4.0]])
    values = {"weight": [[1.0, 2]], "bias": [5.0], "weight_sigma": [[1.0, 1]], "bias_sigma": [2.0]}
    weights = {name: torch.tensor(value) for name, value in values.items()}
    outputs = np.array([layer(x, **weights).item() for _ in range(4000)])
    square = np.sqrt(2 / np.pi)  # of a factor sign(z) sqrt|z|, on average
    assert outputs.mean() == pytest.approx(16, abs=0.25)
    assert outputs.var() == pytest.approx(square * (25 * square + 4), rel=0.1)


def test_the_dueling_head_by_hand():
    assert dueling(np.array([[10.0, 1, 2, 6]])).tolist() == [[8, 9, 13]]


@pytest.mark.parametrize("rainbow", [True, False])
@pytest.mark.parametrize(
    "encoder",
    [
        Vectors({"range": [0, 5]}),
        Images((1, 5, 3), 1, 255),
        Images((7, 7, 4), 1, 1, "bool"),
        Images((4, 40, 37), 4, 255),
    ],
)
def test_numpy_and_pytorch_compute_the_same_network(encoder, rainbow):
    parts = dict.fromkeys(
        ("dueling", "distributional", "noisy", "layer_norm", "standardise"), rainbow
    )
    rng, layers = np.random.default_rng(0), architecture_for(encoder, 4, settle(parts))
    weights = {k: w * (0 if "sigma" in k else 3) for k, w in layers.initial_weights(rng).items()}
    if rainbow:
        weights["0.mean"], weights["0.gain"] = (
            rng.random(encoder.input_shape, "f4"),
            np.ones(1, "f4") / 2,
        )
    x = rng.normal(size=(2, *encoder.input_shape)).astype("f4")
    tensors = {name: torch.from_numpy(w) for name, w in weights.items()}
    expected = forward(layers, tensors, kinds=torch_layers(rng))(torch.from_numpy(x)).numpy()
    assert forward(layers, weights)(x) == pytest.approx(expected, abs=1e-4)


def test_a_dueling_head_ranks_the_actions_by_their_advantages():
    rng, layers = (
        np.random.default_rng(0),
        architecture_for(Vectors({"range": [0, 5]}), 4, settle({})),
    )
    weights, x = layers.initial_weights(rng), rng.normal(size=(9, 5)).astype("f4")
    q, scores = (function(layers, weights)(x) for function in (forward, ranking))
    assert np.diff(scores) == pytest.approx(np.diff(q), abs=1e-6)


@pytest.mark.parametrize(
    ("given", "slope"),
    [
        ({"double": False, "huber": False}, 2 - (10 + 0.5 * 7)),
        ({"double": True, "huber": False}, 2 - (10 + 0.5 * 3)),
        ({"double": True, "huber": True}, -4),
    ],
)
def test_the_gradient_and_the_first_step_by_hand(given, slope):
    training = constant_networks(**given)
    losses = losses_of(training, one_step(10, 0.5), huber_delta=4).losses
    training.optimiser.step(losses.sum() / 2, rate=0.25)
    # Adam's first mean is a tenth of the gradient, and its first step is the learning rate.
    assert 10 * training.weights["exp_avg"]["2.bias"] == pytest.approx([0, 0, slope / 2])
    assert training.weights["online"]["2.bias"] == pytest.approx([1, 9, 2.25])
    assert training.weights["target"]["2.bias"].tolist() == TARGET[0]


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

    settings = QUICK | {"steps": 200, "observe": "pixels", "algorithm": "rainbow"}
    shared = tabq.train("corridor", **settings).training
    monkeypatch.setattr(torch.Tensor, "to", partialmethod(torch.Tensor.to, copy=True))
    apart = tabq.train("corridor", **settings).training
    np.testing.assert_equal(shared.weights, apart.weights)


def test_only_a_large_network_is_taken_to_a_gpu_unasked(monkeypatch):
    from tabq.learning.approximate.optimiser import _device

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    encoders = Vectors({"range": [0, 5]}), Images((4, 84, 84), 4, 255)
    small, large = (architecture_for(encoder, 4, settle({})) for encoder in encoders)
    asked = [("auto", small), ("auto", large), ("gpu", small), ("cpu", large)]
    assert [_device(*each).type for each in asked] == ["cpu", "cuda", "cuda", "cpu"]
