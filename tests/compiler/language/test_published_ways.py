"""Agents and a VAE, each against a twin in plain PyTorch."""

from itertools import pairwise

import pytest
import torch
from torch import nn
from torch.distributions import Normal
from torch.testing import assert_close

import fcgen
from tests.compiler.gallery.twins import VAE
from tests.compiler.language.test_published import build
from tests.tools import ROOT


def copy_weights(model, twin):
    """Both construct their layers in one order."""
    values = zip(twin.state_dict(), model.state_dict().values(), strict=True)
    twin.load_state_dict(dict(values))
    return twin


class RecurrentAgent(nn.Module):
    """Reads a whole rollout, (steps, batch, ...), as PPO's update does."""

    def __init__(self, observations=8, actions=4, hidden=64):
        super().__init__()
        self.encoder = nn.Linear(observations, hidden)
        self.lstm = nn.LSTM(hidden, hidden)
        self.critic = nn.Linear(hidden, 1)
        self.actor = nn.Linear(hidden, actions)

    def forward(self, observations, dones, allowed=None):
        state = 2 * [torch.zeros(1, dones.shape[1], self.lstm.hidden_size)]
        outputs = []
        for x, done in zip(self.encoder(observations).tanh(), dones, strict=True):
            state = [torch.where(done[:, None], 0.0, part) for part in state]
            output, state = self.lstm(x[None], state)
            outputs.append(output)
        features = torch.cat(outputs)
        logits = self.actor(features)
        if allowed is not None:
            logits = torch.where(allowed, logits, -1e4)
        return logits, self.critic(features)


@pytest.mark.parametrize("is_masked", [False, True])
def test_the_recurrent_agent_one_call_at_a_time(is_masked):
    torch.manual_seed(0)
    model = build("recurrent_ppo", observations=3, actions=5, hidden=6)
    twin = copy_weights(model, RecurrentAgent(3, 5, 6))
    observations, dones = torch.randn(9, 4, 3), torch.rand(9, 4) < 0.3
    allowed = [torch.rand(9, 4, 5) < 0.7] if is_masked else []
    h = c = torch.zeros(4, 6)
    steps = []
    for x, done, *mask in zip(observations, dones, *allowed, strict=True):
        logits, value, h, c = model(x, done, h, c, *mask)
        steps.append((logits, value))
    got = tuple(map(torch.stack, zip(*steps, strict=True)))
    expected = twin(observations, dones, *allowed)
    assert_close(got, expected)
    # The gradient flows back through the state, from call to call.
    gradients = [
        torch.autograd.grad(out[1][-1].sum(), next(each.parameters()))
        for out, each in ((got, model), (expected, twin))
    ]
    assert_close(*gradients)


def dense(sizes, activation):
    layers = []
    for before, after in pairwise(sizes):
        layers += [nn.Linear(before, after), activation()]
    return layers


class SAC(nn.Module):
    def __init__(self, observations, actions, hidden, critics, activation):
        super().__init__()
        self.trunk = nn.Sequential(*dense([observations, *hidden], activation))
        self.mean = nn.Linear(hidden[-1], actions)
        self.log_std = nn.Linear(hidden[-1], actions)
        sizes = [observations + actions, *hidden]
        self.critics = nn.ModuleList(
            nn.Sequential(*dense(sizes, activation), nn.Linear(hidden[-1], 1))
            for _ in range(critics)
        )

    def act(self, state):
        features = self.trunk(state)
        policy = Normal(self.mean(features), self.log_std(features).clamp(-20, 2).exp())
        raw = policy.rsample()
        action = raw.tanh()
        log_prob = policy.log_prob(raw) - torch.log(1 - action.square() + 1e-6)
        return action, log_prob.sum(-1)

    def judge(self, state, action):
        pair = torch.cat([state, action], -1)
        return torch.cat([critic(pair) for critic in self.critics], -1)


@pytest.mark.parametrize(
    "hidden, critics, word, activation",
    [([8, 8], 2, "relu", nn.ReLU), ([4, 5, 6], 3, "silu", nn.SiLU)],
)
def test_sac(hidden, critics, word, activation):
    torch.manual_seed(0)
    sizes = {"observations": 3, "actions": 2, "hidden": hidden, "critics": critics}
    model = build("sac", **sizes, activation=word)
    twin = copy_weights(model, SAC(**sizes, activation=activation))
    state, action = torch.randn(5, 3), torch.rand(5, 2)

    def seeded(function, *inputs):
        torch.manual_seed(1)
        return function(*inputs)

    acted, judged = seeded(twin.act, state), twin.judge(state, action)
    assert_close(seeded(model.act, state), acted)
    assert_close(model.judge(state, action), judged)
    out = seeded(model, state, action)
    assert_close((out.sample, out.log_prob, out.q), (*acted, judged))


def test_the_vae_encodes_and_decodes_and_forward_calls_both():
    model, x = fcgen.load(ROOT / "specs/vae.yaml")(6, 5, 2).eval(), torch.rand(3, 6)
    twin, z = copy_weights(model, VAE(6, 5, 2)).eval(), torch.randn(4, 2)
    assert_close(model.encode(x), twin.encode(x))
    assert_close(model.decode(z), twin.decode(z))
    assert_close(tuple(model(x)), tuple(twin(x)))
    model.encode, model.decode = lambda x: (x[:, :2], x[:, 2:4]), lambda z: -z
    assert_close(tuple(model(x)), (-x[:, :2], x[:, :2], x[:, 2:4]))
