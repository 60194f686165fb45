"""Follow the heat of three chips as it spreads through the copper of a circuit board.

    python examples/heat.py --output board.png --compare
    python examples/heat.py --width 4000 --steps 50 --dask 1250

One kernel serves both: Dask runs it on each block, with a rim of the neighbouring blocks' cells.
It needs Pillow, SciPy for --compare, and Dask for --dask.
"""

import argparse
import sys
import time
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

import lanewise as lw

Field = NDArray[np.float32]

# The share of a difference in temperature that crosses to a neighbour in one step. Past a quarter,
# the method is unstable.
COPPER, RESIN = 0.24, 0.012
COOLING = 2e-5  # the share that the air takes
STEPS_IN_A_GRAPH = 10  # Dask slows down on longer graphs
TOLERANCE = 1e-3  # of the highest temperature

CHIPS = ((0.17, 0.19, 1.0), (0.50, 0.42, 0.8), (0.81, 0.22, 0.6))  # x, y in widths, and power
PALETTE = ((4, 4, 18), (58, 16, 104), (172, 44, 98), (243, 120, 38), (255, 250, 190))


class Board(NamedTuple):
    conductivity: Field
    power: Field


# "exact" gives the same bits wherever a cell falls: inside a block or at its edge, on any worker.
@lw.kernel(math="exact")
def step(
    before: lw.Array2[lw.f32],
    conductivity: lw.Array2[lw.f32],
    power: lw.Array2[lw.f32],
    after: lw.Array2[lw.f32],
) -> None:
    y, x = lw.index2()
    height, width = before.shape

    def inflow(row: int, column: int) -> lw.f32:
        rate: lw.f32 = min(conductivity[y, x], conductivity[row, column])
        difference: lw.f32 = before[row, column] - before[y, x]
        return rate * difference

    # A cell on the edge is its own neighbour, so nothing flows through the edge.
    flow = inflow(max(y - 1, 0), x) + inflow(min(y + 1, height - 1), x)
    flow += inflow(y, max(x - 1, 0)) + inflow(y, min(x + 1, width - 1))
    after[y, x] = before[y, x] + (flow + power[y, x] - COOLING * before[y, x])


def simulate(board: Board, steps: int) -> Field:
    """How much warmer than the air each cell becomes."""
    heat, spare = np.zeros_like(board.power), np.empty_like(board.power)
    for _ in range(steps):
        step[heat.shape](heat, board.conductivity, board.power, spare)
        heat, spare = spare, heat
    return heat


def simulate_on_dask(board: Board, steps: int, block: int) -> Field:
    """The same, on Dask's threads, or on the cluster of a `distributed.Client` if one is open."""
    from lanewise.interop.dask import Output, map_overlap

    da = import_module("dask.array")  # optional, and only partly typed
    conductivity, power = (da.from_array(field, block).persist() for field in board)
    heat = da.zeros_like(power)
    for done in range(1, steps + 1):
        heat = map_overlap(step, heat, conductivity, power, Output(np.float32), depth=1)
        if done % STEPS_IN_A_GRAPH == 0:
            heat = heat.persist()
    return np.asarray(heat)


def simulate_with_scipy(board: Board, steps: int) -> NDArray[np.float64]:
    """The same equation as a sparse matrix, in doubles."""
    sparse = import_module("scipy").sparse
    cells = np.arange(board.power.size).reshape(board.power.shape)
    first = np.concatenate([cells[:-1].ravel(), cells[:, :-1].ravel()])
    second = np.concatenate([cells[1:].ravel(), cells[:, 1:].ravel()])
    conductivity = board.conductivity.ravel().astype(np.float64)
    rates = np.minimum(conductivity[first], conductivity[second])
    links = sparse.coo_array((rates, (first, second)), shape=(cells.size, cells.size))
    laplacian = sparse.csgraph.laplacian(links + links.T).tocsr()
    heat = np.zeros(cells.size)
    for _ in range(steps):
        heat += board.power.ravel() - laplacian @ heat - COOLING * heat
    return heat.reshape(cells.shape)


def make_board(width: int) -> Board:
    """Each chip sits on a copper pad, from which tracks fan out."""
    size = width, max(width * 5 // 8, 1)
    copper, power = Image.new("F", size, RESIN), Image.new("F", size, 0)
    etch, place = ImageDraw.Draw(copper), ImageDraw.Draw(power)
    for x, y, watts in CHIPS:
        centre = complex(x, y) * width
        for side in (1, 1j, -1, -1j):
            for pin in range(-2, 3):
                bends = (0.02j * pin, 0.075 + 0.02j * pin, 0.11 + 0.04j * pin, 0.19 + 0.04j * pin)
                track = [centre + side * bend * width for bend in bends]
                etch.line([(p.real, p.imag) for p in track], COPPER, max(width // 100, 1))
        etch.regular_polygon((x * width, y * width, 0.075 * width), 4, fill=COPPER)
        place.regular_polygon((x * width, y * width, 0.045 * width), 4, fill=0.02 * watts)
    return Board(np.asarray(copper), np.asarray(power))


def to_picture(board: Board, heat: Field) -> Image.Image:
    """Colours as a thermal camera's, with the copper a little brighter."""
    level = 0.95 * np.sqrt(heat / (heat.max() or 1)) + 0.05 * (board.conductivity > 2 * RESIN)
    stops, shades = np.linspace(0, 255, len(PALETTE)), np.arange(256)
    colours = np.empty((256, 3), np.uint8)
    for channel in range(3):
        colours[:, channel] = np.interp(shades, stops, [colour[channel] for colour in PALETTE])
    picture = Image.fromarray((255 * level).round().astype(np.uint8))
    picture.putpalette(colours.tobytes())
    return picture


def compare(board: Board, steps: int, heat: Field) -> None:
    start = time.perf_counter()
    try:
        expected = simulate_with_scipy(board, steps)
    except ImportError:
        sys.exit("--compare needs SciPy: pip install scipy")
    print(f"scipy.sparse took {time.perf_counter() - start:.2f} s")
    difference = np.abs(heat - expected).max()
    if not difference <= TOLERANCE * expected.max():
        sys.exit(f"The results differ by up to {difference:.2g} degrees")
    print(f"The results agree: they differ by {difference:.2g} degrees at most")


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a positive whole number, not {text!r}")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description="Simulate the heat in a circuit board.")
    parser.add_argument("--output", type=Path, default="board.png", help="default: %(default)s")
    parser.add_argument("--width", type=positive, default=480, help="default: %(default)s")
    parser.add_argument("--steps", type=positive, default=8000, help="default: %(default)s")
    parser.add_argument("--dask", type=positive, metavar="SIDE", help="use blocks of this side")
    parser.add_argument("--compare", action="store_true", help="check and time scipy.sparse too")
    options = parser.parse_args()
    board, start = make_board(options.width), time.perf_counter()
    if options.dask:
        try:
            heat = simulate_on_dask(board, options.steps, options.dask)
        except ImportError:
            sys.exit('--dask needs Dask: pip install "dask[array,distributed]"')
    else:
        heat = simulate(board, options.steps)
    seconds = time.perf_counter() - start
    try:
        to_picture(board, heat).save(options.output)
    except (OSError, ValueError) as error:
        sys.exit(f"cannot write {options.output}: {getattr(error, 'strerror', None) or error}")
    print(f"Saved {options.output}: up to {heat.max():.1f} degrees warmer, in {seconds:.2f} s")
    if options.compare:
        compare(board, options.steps, heat)


if __name__ == "__main__":
    main()
