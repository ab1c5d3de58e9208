"""Short-time Fourier transforms of 8 kHz audio: frames of 25 ms, every 10 ms."""

import torch
from torch import Tensor

SAMPLE_RATE, FFT = 8000, 256

_WINDOW, _HOP = 200, 80


def analyse(waveforms: Tensor, *, padded: bool = True) -> Tensor:
    """Complex, [n, bins, frames]."""
    window = torch.hann_window(_WINDOW)
    return torch.stft(waveforms, FFT, _HOP, _WINDOW, window, center=padded, return_complex=True)


def synthesise(spectra: Tensor, samples: int) -> Tensor:
    """Undo `analyse`, if it padded."""
    return torch.istft(spectra, FFT, _HOP, _WINDOW, torch.hann_window(_WINDOW), length=samples)
