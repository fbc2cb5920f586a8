"""FSIM and GMSD, which compare edges. Pictures are (H, W, 3) RGB from 0 to 1.

Zhang, Zhang, Mou and Zhang, "FSIM: A Feature Similarity Index for Image Quality Assessment", 2011.
Xue, Zhang, Mou and Bovik, "Gradient Magnitude Similarity Deviation", 2014.
"""

import math

import numpy as np
from scipy import fft, ndimage

YIQ = np.array([[0.299, 0.587, 0.114], [0.5959, -0.2746, -0.3213], [0.2115, -0.5227, 0.3112]])
PREWITT, SCHARR = np.array([1, 1, 1]) / 3, np.array([3, 10, 3]) / 16
WAVELENGTHS, ORIENTATIONS = np.array([6, 12, 24, 48]), 4
TINY = 1e-7


def gmsd(result: np.ndarray, reference: np.ndarray) -> float:
    padding = [(0, side % 2) for side in result.shape[:2]]
    lumas = (_averaged(np.pad(rgb @ YIQ[0] * 255, padding), 2) for rgb in (result, reference))
    first, second = (_gradient(luma, PREWITT) for luma in lumas)
    return float(_similarity(first, second, 170).std())


def fsim(result: np.ndarray, reference: np.ndarray) -> float:
    """The chromatic form, FSIMc."""
    step = max(1, round(min(result.shape[:2]) / 256))
    (y1, i1, q1), (y2, i2, q2) = (
        np.moveaxis(_averaged(rgb, step) @ YIQ.T * 255, 2, 0) for rgb in (result, reference)
    )
    phase1, phase2 = _phase_congruency(y1), _phase_congruency(y2)
    similarity = (
        _similarity(phase1, phase2, 0.85)
        * _similarity(_gradient(y1, SCHARR), _gradient(y2, SCHARR), 160)
        * np.abs(_similarity(i1, i2, 200) * _similarity(q1, q2, 200)) ** 0.03
    )
    return float(np.average(similarity, weights=np.maximum(phase1, phase2)))


def _similarity(first: np.ndarray, second: np.ndarray, stability: float) -> np.ndarray:
    return (2 * first * second + stability) / (first**2 + second**2 + stability)


def _averaged(pixels: np.ndarray, step: int) -> np.ndarray:
    rows, columns = (side // step for side in pixels.shape[:2])
    blocks = pixels[: rows * step, : columns * step].reshape(rows, step, columns, step, *pixels.shape[2:])
    return blocks.mean(axis=(1, 3))


def _gradient(luma: np.ndarray, smoothing: np.ndarray) -> np.ndarray:
    kernel = np.outer(smoothing, [1, 0, -1])
    across, down = (ndimage.correlate(luma, each, mode="constant") for each in (kernel, kernel.T))
    return np.hypot(across, down)


def _phase_congruency(luma: np.ndarray) -> np.ndarray:
    """Kovesi's measure: how well the scales agree in phase, beyond what noise would explain."""
    spectrum = fft.fft2(luma)
    energy, amplitude = np.zeros_like(luma), np.zeros_like(luma)
    for filters in _log_gabors(*luma.shape):
        responses = fft.ifft2(spectrum * filters)
        total = responses.sum(axis=0)
        turned = responses * total.conj() / (np.abs(total) + TINY)
        agreement = (turned.real - np.abs(turned.imag)).sum(axis=0)
        energy += np.maximum(agreement - _noise_ceiling(responses[0], filters), 0)
        amplitude += np.abs(responses).sum(axis=0)
    return (energy + TINY) / (amplitude + TINY)


def _noise_ceiling(finest: np.ndarray, filters: np.ndarray) -> float:
    """Two deviations above the mean of noise's Rayleigh distribution, judged at the finest scale."""
    power = np.median(np.abs(finest) ** 2) / math.log(2) / (filters[0] ** 2).sum()
    scale = math.sqrt(power * finest.size * (fft.ifft2(filters.sum(axis=0)).real ** 2).sum())
    return scale * (math.sqrt(math.pi / 2) + 2 * math.sqrt(2 - math.pi / 2)) / 1.7  # Kovesi's correction


def _log_gabors(height: int, width: int) -> np.ndarray:
    """Frequency responses, by orientation and then by scale."""
    down, across = (fft.fftfreq(side) * side / (side - side % 2) for side in (height, width))
    frequency = down[:, None] - 1j * across
    radius = np.abs(frequency)
    with np.errstate(divide="ignore"):
        bands = np.exp(-(np.log(radius * WAVELENGTHS[:, None, None]) ** 2) / (2 * math.log(0.55) ** 2))
    angles = np.arange(ORIENTATIONS)[:, None, None, None] * math.pi / ORIENTATIONS
    fans = np.exp(
        -(np.angle(frequency * np.exp(-1j * angles)) ** 2) / (2 * (math.pi / ORIENTATIONS / 1.2) ** 2)
    )
    return fans * bands / (1 + (radius / 0.45) ** 30)
