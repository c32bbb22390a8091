"""The gallery's networks as people write them by hand, to compare and to time against.

Each registers its weights in the order of its generated twin.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Dense(nn.Module):
    def __init__(self, sizes, between=torch.relu, last=lambda x: x):
        super().__init__()
        self.linears = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(sizes))
        self.between, self.last = between, last

    def forward(self, x):
        x = x.flatten(1)
        for linear in self.linears[:-1]:
            x = self.between(linear(x))
        return self.last(self.linears[-1](x))


class FCN(nn.Module):
    def __init__(self, in_size=10, hidden_sizes=(256, 256), out_size=5):
        super().__init__()
        sizes, layers = [in_size, *hidden_sizes], []
        for before, after in pairwise(sizes):
            layers += [nn.Linear(before, after), nn.BatchNorm1d(after), nn.ReLU()]
        self.net = nn.Sequential(*layers, nn.Linear(sizes[-1], out_size))

    def forward(self, x):
        return self.net(x)


class PeriodicMLP(nn.Module):
    def __init__(
        self,
        in_size=10,
        frequencies=16,
        sigma=0.1,
        dim=8,
        hidden_sizes=(128, 128),
        out_size=1,
    ):
        super().__init__()
        self.c = nn.Parameter(torch.empty(in_size, frequencies).normal_(std=sigma))
        bound = 1 / math.sqrt(2 * frequencies)
        weight = torch.empty(in_size, 2 * frequencies, dim).uniform_(-bound, bound)
        self.weight = nn.Parameter(weight)
        self.bias = nn.Parameter(torch.zeros(in_size, dim))
        self.mlp = Dense([in_size * dim, *hidden_sizes, out_size])

    def forward(self, x):
        embedded = []
        for i, column in enumerate(x.T):
            v = math.tau * torch.outer(column, self.c[i])
            waves = torch.hstack([v.cos(), v.sin()])
            embedded.append(F.relu(waves @ self.weight[i] + self.bias[i]))
        return self.mlp(torch.hstack(embedded))


class MnistCNN(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Conv2d(1, 32, 3), nn.Conv2d(32, 64, 3)
        self.hidden, self.out = nn.Linear(64 * 12 * 12, 128), nn.Linear(128, 10)

    def forward(self, x):
        x = F.max_pool2d(F.relu(self.second(F.relu(self.first(x)))), 2)
        x = F.relu(self.hidden(F.dropout(x, 0.25, self.training).flatten(1)))
        return self.out(F.dropout(x, 0.5, self.training))


class VAEOutput(NamedTuple):
    recon: Tensor
    mu: Tensor
    log_var: Tensor


class VAE(nn.Module):
    def __init__(self, features=784, hidden=400, latent=20):
        super().__init__()
        self.narrow = nn.Linear(features, hidden)
        self.mean, self.log_var = nn.Linear(hidden, latent), nn.Linear(hidden, latent)
        self.widen, self.out = nn.Linear(latent, hidden), nn.Linear(hidden, features)

    def encode(self, x):
        x = self.narrow(x).relu()
        return self.mean(x), self.log_var(x)

    def decode(self, z):
        return self.out(self.widen(z).relu()).sigmoid()

    def forward(self, x):
        mean, log_var = self.encode(x)
        z = mean
        if self.training:
            z = mean + (log_var / 2).exp() * torch.randn_like(mean)
        return VAEOutput(self.decode(z), mean, log_var)


class PPOAgent(nn.Module):
    def __init__(self, observations=17, actions=6):
        super().__init__()
        self.log_std = nn.Parameter(torch.zeros(1, actions))
        self.critic = Dense([observations, 64, 64, 1], torch.tanh)
        self.actor = Dense([observations, 64, 64, actions], torch.tanh)

    def forward(self, x):
        return self.actor(x), self.log_std.exp().expand(len(x), -1), self.critic(x)


class WideAndDeep(nn.Module):
    def __init__(self):
        super().__init__()
        self.wide, self.table = nn.Linear(100, 1), nn.Embedding(1000, 16)
        self.tower = Dense([8 * 16, 128, 64], last=torch.relu)
        self.deep = nn.Linear(64, 1, bias=False)

    def forward(self, crossed, categories):
        return self.wide(crossed) + self.deep(self.tower(self.table(categories)))


def autoencoder():
    decoder = Dense([16, 64, 256, 784], last=torch.sigmoid)
    return nn.Sequential(Dense([784, 256, 64, 16]), decoder)


def normed_conv(before, after, kernel, stride=1):
    conv = nn.Conv2d(before, after, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(after))


class Residual(nn.Module):
    def __init__(self, before, after):
        super().__init__()
        stride = after // before
        self.first = normed_conv(before, after, 3, stride)
        self.second = normed_conv(after, after, 3)
        self.shortcut = normed_conv(before, after, 1, stride) if stride > 1 else None

    def forward(self, x):
        y = self.second(self.first(x).relu_())
        y += x if self.shortcut is None else self.shortcut(x)
        return y.relu_()


class ResNet18(nn.Module):
    def __init__(self, num_classes=1000):
        super().__init__()
        widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
        self.stem = normed_conv(3, 64, 7, 2)
        self.blocks = nn.Sequential(*(Residual(*pair) for pair in pairwise(widths)))
        self.head = nn.Linear(512, num_classes)

    def forward(self, x):
        x = F.max_pool2d(self.stem(x).relu_(), 3, 2, 1)
        return self.head(self.blocks(x).mean((2, 3)))


def two_convs(before, after):
    first, second = normed_conv(before, after, 3), normed_conv(after, after, 3)
    return nn.Sequential(first, nn.ReLU(True), second, nn.ReLU(True))


class UNet(nn.Module):
    def __init__(self, base=64):
        super().__init__()
        widths = [base * 2**level for level in range(5)]
        self.down = nn.ModuleList(two_convs(*pair) for pair in pairwise([3, *widths]))
        self.up = nn.ModuleList(
            nn.ModuleList([nn.ConvTranspose2d(wide, thin, 2, 2), two_convs(wide, thin)])
            for wide, thin in pairwise(widths[::-1])
        )
        self.head = nn.Conv2d(base, 2, 1)

    def forward(self, x):
        skips = []
        for level, convs in enumerate(self.down):
            x = convs(F.max_pool2d(x, 2) if level else x)
            skips.append(x)
        for (grow, convs), skip in zip(self.up, skips[-2::-1], strict=True):
            x = F.pad(grow(x), [0, skip.shape[3] % 2, 0, skip.shape[2] % 2])
            x = convs(torch.cat([skip, x], 1))
        return self.head(x)


class LanguageModel(nn.Module):
    def __init__(self, vocab_size=33278, width=200):
        super().__init__()
        self.table = nn.Embedding(vocab_size, width)
        self.lstm = nn.LSTM(width, width, 2, dropout=0.2, batch_first=True)
        self.head, self.drop = nn.Linear(width, vocab_size), nn.Dropout(0.2)
        self.head.weight = self.table.weight

    def forward(self, tokens):
        return self.head(self.drop(self.lstm(self.drop(self.table(tokens)))[0]))


class TransformerBlock(nn.Module):
    def __init__(self, width, heads, dropout):
        super().__init__()
        self.heads = heads
        self.before_attention = nn.LayerNorm(width)
        self.qkv, self.mix = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.before_mlp = nn.LayerNorm(width)
        self.grow = nn.Linear(width, 4 * width)
        self.shrink = nn.Linear(4 * width, width)
        self.drop = nn.Dropout(dropout)

    def forward(self, x):
        parts = self.qkv(self.before_attention(x)).chunk(3, -1)
        q, k, v = (p.unflatten(-1, (self.heads, -1)).transpose(1, 2) for p in parts)
        rate = self.drop.p * self.training
        y = F.scaled_dot_product_attention(q, k, v, None, rate, is_causal=True)
        x = x + self.drop(self.mix(y.transpose(1, 2).flatten(2)))
        y = F.gelu(self.grow(self.before_mlp(x)), approximate="tanh")
        return x + self.drop(self.shrink(y))


class GPT2(nn.Module):
    def __init__(
        self, vocab_size=50257, context=1024, width=768, depth=12, heads=12, dropout=0.1
    ):
        super().__init__()
        self.words = nn.Embedding(vocab_size, width)
        self.places = nn.Embedding(context, width)
        blocks = (TransformerBlock(width, heads, dropout) for _ in range(depth))
        self.blocks, self.drop = nn.Sequential(*blocks), nn.Dropout(dropout)
        self.norm, self.head = nn.LayerNorm(width), nn.Linear(width, vocab_size, False)
        self.head.weight = self.words.weight
        for module in self.modules():
            if isinstance(module, nn.Linear | nn.Embedding):
                nn.init.normal_(module.weight, std=0.02)
            if isinstance(module, nn.Linear) and module.bias is not None:
                nn.init.zeros_(module.bias)

    def forward(self, tokens):
        x = self.words(tokens) + self.places.weight[: tokens.shape[1]]
        return self.head(self.norm(self.blocks(self.drop(x))))

    @classmethod
    def sized(cls, name, **arguments):
        width, depth, heads = {
            "small": (768, 12, 12),
            "medium": (1024, 24, 16),
            "large": (1280, 36, 20),
            "xl": (1600, 48, 25),
        }[name]
        return cls(width=width, depth=depth, heads=heads, **arguments)


class SelfAttention(nn.Module):
    def __init__(self, width, heads, key_bias):
        super().__init__()
        self.heads = heads
        self.q = nn.Linear(width, width)
        self.k = nn.Linear(width, width, bias=key_bias)
        self.v = nn.Linear(width, width)
        self.out = nn.Linear(width, width)

    def forward(self, x):
        parts = [each(x).chunk(self.heads, -1) for each in (self.q, self.k, self.v)]
        mixed = []
        for q, k, v in zip(*parts, strict=True):
            scores = q @ k.transpose(1, 2) / math.sqrt(q.shape[-1])
            mixed.append(scores.softmax(-1) @ v)
        return self.out(torch.cat(mixed, -1))


class EncoderLayer(nn.Module):
    def __init__(self, width, heads, key_bias=True, eps=1e-5):
        super().__init__()
        self.first = nn.LayerNorm(width, eps)
        self.attention = SelfAttention(width, heads, key_bias)
        self.second = nn.LayerNorm(width, eps)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x):
        x = x + self.attention(self.first(x))
        return x + self.down(F.gelu(self.up(self.second(x))))


def sinusoids(length, width):
    """Sines in the first half of each row, and cosines in the second."""
    step = math.log(10_000) / (width // 2 - 1)
    rates = torch.exp(-step * torch.arange(width // 2))
    angles = torch.outer(torch.arange(float(length)), rates)
    return torch.hstack([angles.sin(), angles.cos()])


class WhisperEncoder(nn.Module):
    def __init__(self, mels, context, width, depth, heads):
        super().__init__()
        self.register_buffer("places", sinusoids(context, width))
        self.first = nn.Conv1d(mels, width, 3, padding=1)
        self.second = nn.Conv1d(width, width, 3, stride=2, padding=1)
        layers = (EncoderLayer(width, heads, key_bias=False) for _ in range(depth))
        self.layers, self.norm = nn.Sequential(*layers), nn.LayerNorm(width)

    def forward(self, x):
        x = F.gelu(self.second(F.gelu(self.first(x))))
        return self.norm(self.layers(x.permute(0, 2, 1) + self.places))


class ViT(nn.Module):
    def __init__(self, image_size, patch, width, depth, heads, classes):
        super().__init__()
        count = (image_size // patch) ** 2
        self.token = nn.Parameter(torch.zeros(1, 1, width))
        self.places = nn.Parameter(0.02 * torch.randn(count + 1, width))
        self.patches = nn.Conv2d(3, width, patch, patch)
        layers = (EncoderLayer(width, heads, eps=1e-6) for _ in range(depth))
        self.layers = nn.Sequential(*layers)
        self.norm, self.head = nn.LayerNorm(width, 1e-6), nn.Linear(width, classes)

    def forward(self, x):
        x = self.patches(x).flatten(2).transpose(1, 2)
        x = torch.cat([self.token.repeat(len(x), 1, 1), x], 1) + self.places
        return self.head(self.norm(self.layers(x)[:, 0]))


class DLRM(nn.Module):
    def __init__(self, sizes=(1000, 50, 300, 7), dim=16, bottom=(64, 32), top=(64, 32)):
        super().__init__()
        self.bottom = Dense([13, *bottom, dim], last=torch.relu)
        self.tables = nn.ModuleList(nn.Embedding(rows, dim) for rows in sizes)
        pairs = math.comb(len(sizes) + 1, 2)
        self.top = Dense([dim + pairs, *top, 1])

    def forward(self, numbers, codes):
        vectors = [self.bottom(numbers)]
        for table, column in zip(self.tables, codes.T, strict=True):
            vectors.append(table(column))
        products = [
            (one * other).sum(1, keepdim=True)
            for at, one in enumerate(vectors)
            for other in vectors[:at]
        ]
        return self.top(torch.cat([vectors[0], *products], 1))


class PixelAttention(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.norm = nn.GroupNorm(32, channels, 1e-6)
        self.qkv = nn.Linear(channels, 3 * channels)
        self.out = nn.Linear(channels, channels)

    def forward(self, x):
        q, k, v = self.qkv(self.norm(x).permute(0, 2, 3, 1)).chunk(3, -1)
        scores = torch.einsum("bhwc,byxc->bhwyx", q, k) / math.sqrt(x.shape[1])
        weights = scores.flatten(3).softmax(-1)
        mixed = torch.einsum("bhwp,bpc->bhwc", weights, v.flatten(1, 2))
        return x + self.out(mixed).permute(0, 3, 1, 2)


class TimedResidual(nn.Module):
    def __init__(self, before, after, time, attends, dropout):
        super().__init__()
        self.time = nn.Linear(time, after)
        self.first = nn.Sequential(
            nn.GroupNorm(32, before, 1e-6), nn.SiLU(), nn.Conv2d(before, after, 3, 1, 1)
        )
        self.second = nn.Sequential(
            nn.GroupNorm(32, after, 1e-6),
            nn.SiLU(),
            nn.Dropout(dropout),
            nn.Conv2d(after, after, 3, 1, 1),
        )
        self.project = nn.Conv2d(before, after, 1) if before != after else nn.Identity()
        self.attend = PixelAttention(after) if attends else nn.Identity()

    def forward(self, x, time):
        h = self.first(x) + self.time(F.silu(time))[..., None, None]
        return self.attend(self.project(x) + self.second(h))


class DDPM(nn.Module):
    def __init__(
        self, base=128, multipliers=(1, 2, 2, 2), blocks=2, attend=(1,), dropout=0.1
    ):
        super().__init__()
        self.base, widths = base, [base]
        self.time = Dense([base, 4 * base, 4 * base], F.silu)
        self.stem = nn.Conv2d(3, base, 3, 1, 1)

        def block(before, after, attends):
            return TimedResidual(before, after, 4 * base, attends, dropout)

        self.down = nn.ModuleList()
        for level, times in enumerate(multipliers):
            for _ in range(blocks):
                self.down.append(block(widths[-1], base * times, level in attend))
                widths.append(base * times)
            if level < len(multipliers) - 1:
                self.down.append(nn.Conv2d(widths[-1], widths[-1], 3, 2, 1))
                widths.append(widths[-1])
        width = widths[-1]
        self.middle = nn.ModuleList(block(width, width, a) for a in (True, False))
        self.up = nn.ModuleList()
        for level, times in reversed(list(enumerate(multipliers))):
            for _ in range(blocks + 1):
                self.up.append(
                    block(width + widths.pop(), base * times, level in attend)
                )
                width = base * times
            if level:
                self.up.append(nn.Conv2d(width, width, 3, 1, 1))
        self.norm = nn.GroupNorm(32, width, 1e-6)
        self.head = nn.Conv2d(width, 3, 3, 1, 1)

    def forward(self, image, step):
        angles = torch.outer(step.float(), torch.logspace(0, -4, self.base // 2))
        time = self.time(torch.cat([angles.sin(), angles.cos()], 1))
        skips = [self.stem(image)]
        for layer in self.down:
            is_conv = isinstance(layer, nn.Conv2d)
            skips.append(layer(skips[-1]) if is_conv else layer(skips[-1], time))
        x = skips[-1]
        for layer in self.middle:
            x = layer(x, time)
        for layer in self.up:
            if isinstance(layer, nn.Conv2d):
                x = layer(F.interpolate(x, scale_factor=2))
            else:
                x = layer(torch.cat([x, skips.pop()], 1), time)
        return self.head(F.silu(self.norm(x)))


def copy_weights(source, twin):
    values = source.state_dict().values()
    twin.load_state_dict(dict(zip(twin.state_dict(), values, strict=True)))
    return twin
