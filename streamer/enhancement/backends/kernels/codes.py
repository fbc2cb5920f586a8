"""Between a frame's codes and rows of floats. These loops are plain, so that they stop at the row's end."""

from numpy import float32, int32, ndarray, uintp

from streamer.enhancement.backends.kernels.layout import CACHE_LINE, MARGIN, Pixels, inlined, kernel
from streamer.enhancement.backends.kernels.vectors import prefetch

# Added to every sample. Grey or black would decay into denormal numbers, which are slow on many CPUs.
NOT_QUITE_ZERO = float32(1e-6)


@inlined
def read_row(pixels: Pixels, y: int, width: int, luma: ndarray, cb: ndarray, cr: ndarray) -> None:
    """Luma's row `y` and, if it is the first to have them, its chroma. Edges repeat, up to `width`."""
    rows, step = (luma[MARGIN:], cb[MARGIN:], cr[MARGIN:]), pixels.column_step
    if pixels.is_packed:
        _unpack(pixels.codes[0][min(y, pixels.height - 1)], pixels.levels, *rows, pixels.width)
    for plane in range(3 if y % pixels.row_step == 0 else 1):
        row_step, column_step = (pixels.row_step, step) if plane else (1, 1)
        codes, row, given = pixels.codes[plane], rows[plane], -(-pixels.width // column_step)
        if not pixels.is_packed:
            source, scale = codes[min(y // row_step, len(codes) - 1)], float32(1) / pixels.levels[1, plane]
            offset = NOT_QUITE_ZERO - pixels.levels[0, plane] * scale
            for x in range(given):
                row[x] = float32(source[x]) * scale + offset
        for x in range(given, width // column_step):
            row[x] = row[given - 1]


@inlined
def prefetch_row(pixels: Pixels, y: int) -> None:
    """So that `read_row` does not wait for memory."""
    for plane in range(3 if y % pixels.row_step == 0 and not pixels.is_packed else 1):
        codes = pixels.codes[plane]
        row = codes[min(y // pixels.row_step if plane else y, len(codes) - 1)]
        for x in range(0, len(row), CACHE_LINE // row.itemsize):
            prefetch(row, x)


@inlined
def write_row(pixels: Pixels, y: int, luma: ndarray, cb: ndarray, cr: ndarray) -> None:
    """Luma's row `y` and, if it is the first to have them, its chroma."""
    rows, largest = (luma[MARGIN:], cb[MARGIN:], cr[MARGIN:]), pixels.largest
    if pixels.is_packed:
        _pack(*rows, pixels.levels[3:], largest, pixels.results[0][y], pixels.width)
        return
    for plane in range(3 if y % pixels.row_step == 0 else 1):
        result, row = pixels.results[plane][y // pixels.row_step if plane else y], rows[plane]
        zero, span = pixels.levels[0, plane], pixels.levels[1, plane]
        for x in range(len(result)):
            result[x] = _code(row[x] * span + zero, largest)


@kernel
def _unpack(codes: ndarray, matrix: ndarray, luma: ndarray, cb: ndarray, cr: ndarray, width: int) -> None:
    to_luma, to_cb, to_cr = _weights(matrix, 0), _weights(matrix, 1), _weights(matrix, 2)
    for x in range(width):
        pixel = (
            float32(codes[uintp(3 * x)]),
            float32(codes[uintp(3 * x + 1)]),
            float32(codes[uintp(3 * x + 2)]),
        )
        luma[x], cb[x], cr[x] = _dot(to_luma, pixel), _dot(to_cb, pixel), _dot(to_cr, pixel)


@kernel
def _pack(
    luma: ndarray, cb: ndarray, cr: ndarray, matrix: ndarray, largest: float32, codes: ndarray, width: int
) -> None:
    first, second, third = _weights(matrix, 0), _weights(matrix, 1), _weights(matrix, 2)
    for x in range(width):
        pixel = luma[x], cb[x], cr[x]
        codes[uintp(3 * x)] = _code(_dot(first, pixel), largest)
        codes[uintp(3 * x + 1)] = _code(_dot(second, pixel), largest)
        codes[uintp(3 * x + 2)] = _code(_dot(third, pixel), largest)


@inlined
def _weights(matrix: ndarray, row: int) -> tuple[float32, ...]:
    return matrix[row, 0], matrix[row, 1], matrix[row, 2]


@inlined
def _dot(weights: tuple[float32, ...], pixel: tuple[float32, ...]) -> float32:
    return NOT_QUITE_ZERO + weights[0] * pixel[0] + weights[1] * pixel[1] + weights[2] * pixel[2]


@inlined
def _code(value: float32, largest: float32) -> int32:
    return int32(min(max(value, float32(0)), largest) + float32(0.5))
