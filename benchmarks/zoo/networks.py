"""Small torch networks, one for each kind of architecture. All take rows in 0..1."""

import torch
from torch import Tensor, nn

from nccr.detector.tensors import Array


def cnn(side: int, *, channels: int = 1) -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(channels, 8, 3, 2, 1), nn.BatchNorm2d(8), nn.ReLU()),
        *(nn.Conv2d(8, 16, 3, 2, 1), nn.ReLU(), nn.Flatten()),
        *(nn.Linear(16 * (side // 4) ** 2, 64), nn.ReLU(), nn.Linear(64, 10)),
    )


def mobile() -> nn.Module:
    def block(inputs: int, outputs: int) -> list[nn.Module]:
        depthwise = nn.Conv2d(inputs, inputs, 3, 2, 1, groups=inputs)
        pointwise = nn.Conv2d(inputs, outputs, 1)
        return [depthwise, nn.BatchNorm2d(inputs), nn.ReLU6(), pointwise, nn.Hardswish()]

    return nn.Sequential(
        *(nn.Conv2d(1, 16, 3, 2, 1), nn.Hardswish(), *block(16, 32), *block(32, 64)),
        *(nn.BatchNorm2d(64), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10)),
    )


class _Sign(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        soft = x.clamp(-1, 1)
        return soft + (x.sign() - soft).detach() if self.training else x.sign()


def binarised(side: int) -> nn.Module:
    return nn.Sequential(
        *(nn.Flatten(), nn.Linear(side**2, 128), nn.BatchNorm1d(128), _Sign()),
        *(nn.Linear(128, 128), nn.BatchNorm1d(128), _Sign(), nn.Linear(128, 10)),
    )


class Lstm(nn.Module):
    """Reads a picture line by line."""

    def __init__(self, side: int) -> None:
        super().__init__()
        self.layers = nn.LSTM(side, 48, num_layers=2, batch_first=True)
        self.head = nn.Linear(48, 10)

    def forward(self, x: Tensor) -> Tensor:
        logits: Tensor = self.head(self.layers(x[:, 0])[0][:, -1])
        return logits


class Transformer(nn.Module):
    def __init__(self, side: int) -> None:
        super().__init__()
        self.patches = nn.Conv2d(1, 32, side // 4, side // 4)
        self.token = nn.Parameter(torch.zeros(1, 1, 32))
        self.places = nn.Parameter(torch.randn(1, 17, 32) / 2)
        layer = nn.TransformerEncoderLayer(32, 4, 64, 0, "gelu", batch_first=True, norm_first=True)
        self.layers = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
        self.head = nn.Linear(32, 10)

    def forward(self, x: Tensor) -> Tensor:
        patches = self.patches(x).flatten(2).transpose(1, 2)
        tokens = torch.cat([self.token.expand(x.shape[0], -1, -1), patches], dim=1)
        logits: Tensor = self.head(self.layers(tokens + self.places)[:, 0])
        return logits


class FromPixels(nn.Module):
    """Takes 0..255 with the channels last, as a phone's camera gives them."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: Tensor) -> Tensor:
        logits: Tensor = self.network(pixels.float().permute(0, 3, 1, 2) / 255)
        return logits


class ChannelsLast(FromPixels):
    def forward(self, pixels: Tensor) -> Tensor:
        return super().forward(pixels * 255).softmax(dim=1)


class WithSideInput(nn.Module):
    """Takes a category beside the picture, and gives an embedding before the scores."""

    def __init__(self, network: nn.Sequential) -> None:
        super().__init__()
        self.body, self.head = network[:-1], network[-1]
        self.offsets = nn.Embedding.from_pretrained(torch.randn(3, 64) / 4)  # type: ignore[no-untyped-call]

    def forward(self, site: Tensor, image: Tensor) -> tuple[Tensor, Tensor]:
        embedding = self.body(image) + self.offsets(site)
        return embedding, self.head(embedding)


class Speech(nn.Module):
    """A waveform of any length, through a fixed spectrogram and statistics pooling."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        angles = 2 * torch.pi * torch.outer(torch.arange(64), torch.arange(128)) / 128
        waves = torch.cat([angles.cos(), angles.sin()]) * torch.hann_window(128)
        self.waves = nn.Buffer(waves[:, None])
        self.frames = nn.Sequential(
            *(nn.BatchNorm1d(64), nn.Conv1d(64, 64, 3), nn.ReLU(), nn.BatchNorm1d(64)),
            *(nn.Conv1d(64, 64, 3, dilation=2), nn.ReLU()),
        )
        self.head = nn.Sequential(nn.Linear(128, 64), nn.ReLU(), nn.Linear(64, classes))

    def forward(self, waveform: Tensor) -> Tensor:
        squares = nn.functional.conv1d(waveform[:, None], self.waves, stride=96) ** 2
        frames = self.frames((squares[:, :64] + squares[:, 64:] + 1e-5).log())
        logits: Tensor = self.head(torch.cat([frames.mean(dim=2), frames.amax(dim=2)], dim=1))
        return logits


def train(network: nn.Module, x: Array, y: Array, steps: int) -> nn.Module:
    rows, labels = torch.tensor(x), torch.tensor(y, dtype=torch.int64)
    optimiser = torch.optim.Adam(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 8e-3, total_steps=steps)
    for _ in range(steps):
        batch = torch.randint(len(rows), (64,))
        optimiser.zero_grad()
        torch.autograd.backward(nn.functional.cross_entropy(network(rows[batch]), labels[batch]))
        optimiser.step()
        schedule.step()
    return network.eval()
