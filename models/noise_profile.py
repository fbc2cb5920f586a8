"""A noise profile: what the restorer knows of a whole frame. See `restorer`."""

from dataclasses import dataclass
from typing import Generic

from streamer.models.tone import Values, split

BLOCK = 8  # the side of what is steered as one
ALIGNMENT = 32  # planes are padded to a multiple of this, so that each level has half the size of the last
LEVELS = 4  # of each plane's pyramid
MEASURES, CONTROLS = 16, 8
RELATIVE_MEASURES = 13  # the first ones, whose knees grow with the noise
MOST_KEPT = 0.95  # of the past, so that nothing lingers for more than about 20 frames
DRIFT_PACE = 0.3
LEAST_CAUTION = 0.05
# Chroma at full size has twice the noise of 4:2:0.
FINE_CHROMA_LIMIT = 1 / 2**2


@dataclass(frozen=True)
class NoiseProfile(Generic[Values]):
    """All but the biases are logs. Tensors have a batch's axis first."""

    grain: Values  # the sensor's noise in luma, in codes
    knees: Values  # the value of each measure that counts for a half
    luma_tolerances: Values  # over time, and then at each level
    chroma_tolerances: Values
    biases: Values  # of the steering network's hidden layer

    @classmethod
    def unpacked(cls, values: Values) -> "NoiseProfile[Values]":
        """The fields are views of `values`."""
        sizes = 1, MEASURES, 1 + LEVELS, 1 + LEVELS
        return cls(*split(values, (*sizes, values.shape[-1] - sum(sizes))))
