"""The programs in `examples/`, at small sizes."""

import dataclasses
import sys
from importlib.resources import files
from importlib.util import find_spec

import numpy as np
import pytest
from PIL import ExifTags, Image
from scipy import ndimage

import lanewise as lw
from examples import edges, heat, kalman, kmeans, molecules, nbody, path_tracer, snow
from tests.harness import devices

PHOTOGRAPHS = files("skimage") / "data"


@pytest.fixture
def run(monkeypatch, tmp_path, capsys):
    """Runs an example in an empty folder, and gives what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(example, *arguments):
        monkeypatch.setattr(sys, "argv", [example.__name__, *map(str, arguments)])
        example.main()
        return capsys.readouterr().out

    return run


def sobel(image):
    image = np.asarray(image, np.float64)
    return np.hypot(*(ndimage.sobel(image, axis, mode="nearest") for axis in (0, 1)))


def luma(colours):
    return np.asarray(colours)[..., :3] @ [0.299, 0.587, 0.114]


def assert_shows_edges_of(brightness):
    expected = sobel(brightness)
    expected = 255 * np.minimum(expected / np.percentile(expected, edges.WHITE_PERCENTILE), 1)
    np.testing.assert_allclose(Image.open("edges.png"), expected, atol=0.6, strict=False)


@pytest.fixture
def cat():
    return Image.open(PHOTOGRAPHS / "chelsea.png").reduce(4)


@pytest.mark.parametrize("name", ["camera.png", "astronaut.png", "rocket.jpg"])
def test_edges_of_real_photographs(run, name):
    assert "The results agree" in run(edges, PHOTOGRAPHS / name, "--compare")
    assert_shows_edges_of(luma(Image.open(PHOTOGRAPHS / name).convert("RGB")))


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 1), (2, 2), (33, 67)])
def test_edges_at_the_border(shape):
    image = np.random.default_rng(1).random(shape, np.float32)
    np.testing.assert_allclose(edges.find_edges(image), sobel(image), atol=1e-5)


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA", "CMYK"])
def test_edges_in_each_mode(run, cat, mode):
    cat.convert(mode).save("cat.tif")
    run(edges, "cat.tif")
    assert_shows_edges_of(luma(cat.convert(mode).convert("RGB")))


@pytest.mark.parametrize(("dtype", "name"), [("<u2", "a.png"), (">u2", "a.tif"), ("f4", "a.tif")])
def test_edges_keep_the_low_bits_of_a_deep_picture(run, cat, dtype, name):
    faint = (np.asarray(cat.convert("L")) // 2).astype(int) + 156 * 256
    Image.fromarray(faint.astype(dtype)).save(name)
    run(edges, name)
    assert_shows_edges_of(faint)


def test_edges_ignore_what_is_transparent(run, cat):
    pixels = np.array(cat.convert("RGBA"))
    pixels[:, :50, 3] = 0
    Image.fromarray(pixels).save("cat.png")
    run(edges, "cat.png")
    pixels[:, :50] = 255
    assert_shows_edges_of(luma(pixels))


def test_edges_follow_the_cameras_orientation(run, cat):
    tags = Image.Exif()
    tags[ExifTags.Base.Orientation] = 6
    cat.save("cat.png", exif=tags)
    run(edges, "cat.png")
    assert_shows_edges_of(np.rot90(luma(cat), -1))


def test_a_blank_picture_has_no_edges(run):
    Image.new("L", (9, 5), 7).save("blank.png")
    assert "The results agree" in run(edges, "blank.png", "--compare")
    np.testing.assert_array_equal(Image.open("edges.png"), np.zeros((5, 9)))


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["absent.png"], "cannot read absent.png: No such file"),
        (["."], r"cannot read \.: "),
        (["notes.png"], "cannot read notes.png: it is not in an image format"),
        (["half.png"], "cannot read half.png: .*truncated"),
        (["cat.png", "--output", "absent/out.png"], "cannot write absent.out.png: No such file"),
        (["cat.png", "--output", "out.txt"], "cannot write out.txt: unknown file extension"),
        (["cat.png", "--output", "./cat.png"], "is the photograph itself"),
    ],
)
def test_edges_of_bad_files(run, cat, tmp_path, arguments, complaint):
    cat.save("cat.png")
    (tmp_path / "half.png").write_bytes((tmp_path / "cat.png").read_bytes()[:5000])
    (tmp_path / "notes.png").write_text("a shopping list")
    with pytest.raises(SystemExit, match=complaint):
        run(edges, *arguments)


def test_comparing_without_scipy(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "scipy", None)
    with pytest.raises(SystemExit, match="pip install scipy"):
        run(edges, PHOTOGRAPHS / "camera.png", "--compare")


def test_the_path_tracer_draws_what_python_draws(run):
    arguments = ("--width", 20, "--samples", 1)
    assert "220 paths" in run(path_tracer, *arguments, "--output", "compiled.png")
    with lw.use("python"):
        run(path_tracer, *arguments, "--output", "python.png")
    compiled, python = (np.asarray(Image.open(n), int) for n in ("compiled.png", "python.png"))
    assert compiled.shape == (11, 20, 3)
    assert compiled.std() > 30
    # Rounding can send a path that grazes a sphere the other way.
    assert np.mean(np.abs(compiled - python).max(axis=2) <= 1) > 0.98


def components(vectors):
    return np.array(vectors.tolist(), np.float64)


def test_the_stars_move_as_numpy_moves_them():
    bodies = nbody.make_galaxies(61)
    position, velocity = components(bodies["position"]), components(bodies["velocity"])
    for _ in range(10):
        position += velocity * nbody.TIME_STEP / 2
        offsets = position[None] - position[:, None]
        weights = bodies["mass"] * ((offsets**2).sum(axis=2) + nbody.SOFTENING) ** -1.5
        velocity += (offsets * weights[..., None]).sum(axis=1) * nbody.TIME_STEP
        position += velocity * nbody.TIME_STEP / 2
    moved = nbody.simulate(bodies, 10)
    # "fast" math may use an 11-bit reciprocal square root, which is cubed.
    np.testing.assert_allclose(components(moved["position"]), position, atol=1e-3)
    np.testing.assert_allclose(components(moved["velocity"]), velocity, atol=5e-3)


def test_a_star_is_photographed_where_it_is():
    def star(x, y):
        return dataclasses.astuple(nbody.Body(lw.vec3(x, y, 0.0), nbody.ZERO, 1.0))

    places = (-3.0, 1.5), (4.5, -3.0)
    bodies = np.array([star(*place) for place in places], lw.dtype(nbody.Body))
    picture = np.asarray(nbody.photograph(bodies, 80), int)
    brightness, scale = picture.sum(axis=2), 80 / nbody.VIEW
    brightest = np.argwhere(brightness >= np.sort(brightness, axis=None)[-2])
    assert brightest.tolist() == [[25 - y * scale, 40 + x * scale] for x, y in places]


def test_nbody_writes_a_picture(run):
    assert "30,000 interactions" in run(nbody, "--stars", 100, "--steps", 3, "--width", 64)
    picture = Image.open("galaxies.png")
    assert picture.size == (64, 40)
    assert np.ptp(picture) > 128


@pytest.mark.parametrize("example", [heat, kalman, molecules, nbody, path_tracer, snow])
def test_a_bad_width(run, example, capsys):
    with pytest.raises(SystemExit):
        run(example, "--width", "0")
    assert "--width: must be a" in capsys.readouterr().err


def test_kmeans_paints_a_photograph_as_scikit_learn_does(run, cat):
    cat.save("cat.png")
    assert "The results agree" in run(kmeans, "cat.png", "--colours", 5, "--compare")
    points = np.asarray(cat, np.float32).reshape(-1, 3)
    centres, labels, _ = kmeans.cluster_with_sklearn(points, kmeans.seed(points, 5))
    painted = np.asarray(Image.open("poster.png").convert("RGB")).reshape(-1, 3)
    assert np.mean(np.abs(painted - centres[labels]).max(axis=1) < 1) > 0.995


def test_kmeans_finds_blobs_with_many_features():
    random = np.random.default_rng(2)
    truth = random.integers(6, size=1000)
    points = (random.normal(0, 50, (6, 11))[truth] + random.normal(size=(1000, 11))).astype("f4")
    centres, labels, _ = kmeans.cluster(points, kmeans.seed(points, 6))
    means = np.array([points[truth == blob].mean(axis=0) for blob in range(6)])
    np.testing.assert_allclose(centres[labels], means[truth], atol=1e-3)


def test_kmeans_keeps_a_picture_that_has_few_colours(run):
    flag = np.repeat([[[0, 85, 164], [255, 255, 255], [239, 65, 53]]], 4, axis=0).astype(np.uint8)
    Image.fromarray(flag).save("flag.png")
    assert "3 colours" in run(kmeans, "flag.png")
    np.testing.assert_array_equal(Image.open("poster.png").convert("RGB"), flag)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["absent.png"], "cannot read absent.png: No such file"),
        (["deep.png"], "more than 8 bits"),
        (["cat.png", "--output", "./cat.png"], "is the photograph itself"),
    ],
)
def test_kmeans_of_bad_files(run, cat, arguments, complaint):
    cat.save("cat.png")
    Image.fromarray(np.full((2, 2), 999, np.uint16)).save("deep.png")
    with pytest.raises(SystemExit, match=complaint):
        run(kmeans, *arguments)


@pytest.mark.parametrize("width", [1, 3, 90])
def test_heat_spreads_as_scipy_spreads_it(run, width):
    assert "The results agree" in run(heat, "--width", width, "--steps", 200, "--compare")
    assert Image.open("board.png").width == width


def test_only_the_air_takes_heat_from_the_board():
    board = heat.make_board(90)
    kept = sum((1 - heat.COOLING) ** age for age in range(300))
    assert board.power.sum() > 1
    assert heat.simulate(board, 300).sum() == pytest.approx(board.power.sum() * kept, rel=1e-5)


def test_heat_has_the_same_bits_on_dask():
    if not find_spec("dask"):
        devices.require("dask", 'pip install "dask[array,distributed]"')
    board = heat.make_board(60)
    np.testing.assert_array_equal(heat.simulate_on_dask(board, 13, 29), heat.simulate(board, 13))


@pytest.mark.parametrize("size", [(7.5, 7.5, 7.5), (16.2, 9.0, 12.6)])
def test_the_forces_are_those_of_ase(size):
    """In a dense liquid, with atoms in every cell and on the walls."""
    counts = (np.array(size) / 1.15).astype(int)
    sites = np.indices(counts).reshape(3, -1).T
    shaken = sites + np.random.default_rng(3).uniform(-0.1, 0.1, sites.shape)
    positions = (shaken / counts % 1 * size).astype(np.float32)
    positions[0] = size[0], 0, size[2]
    box = molecules.Box.of(*size)
    forces, energies = molecules.interact(box, positions)
    expected, energy = molecules.interact_with_ase(box, positions)
    np.testing.assert_allclose(forces, expected, rtol=1e-4, atol=2e-3)
    assert energies.sum() == pytest.approx(energy, rel=1e-5)


def test_the_gas_condenses():
    box, gas = molecules.make_gas(100)
    before = molecules.interact(box, gas)[1].mean()
    after = molecules.interact(box, molecules.simulate(box, gas, 2000))[1].mean()
    assert before > -0.2 and after < -1.5


def test_molecules_writes_a_picture(run):
    printed = run(molecules, "--atoms", 150, "--steps", 50, "--width", 64, "--compare")
    assert "The results agree" in printed
    assert np.ptp(Image.open("drops.png").convert("RGB")) > 128


def test_the_boats_are_followed_as_numpy_follows_them(run):
    assert "The results agree" in run(kalman, "--boats", 40, "--width", 64, "--compare")
    assert np.ptp(Image.open("tracks.png").convert("RGB")) > 128


def test_the_filter_knows_how_far_out_it_is():
    """Measured in its own covariance, a true estimate's squared error averages 2, for x and y."""
    positions, echoes = kalman.make_voyages(400)
    states, spreads = kalman.track(echoes)
    misses = (states[..., :2] - positions)[:, 10:, :, None]
    assert np.median(np.abs(misses[:, -1])) < 0.1
    squares = misses.mT @ np.linalg.solve(spreads[:, 10:], misses)
    assert squares.mean() == pytest.approx(2, rel=0.2)


def snow_step(state, box):
    """One step on whole arrays, with the stress found from the singular values."""
    x, v, c, f, packing = state
    u, stretches, vh = np.linalg.svd(f + c @ f)
    s = np.clip(stretches, snow.LEAST_STRETCH, snow.MOST_STRETCH)
    packing = packing * (stretches / s).prod(axis=1)
    volume = s.prod(axis=1, keepdims=True)
    principal = 2 * snow.SHEAR * (s - 1) * s + snow.BULK * volume * (volume - 1)
    principal *= np.minimum(np.exp(snow.HARDENING * (1 - packing)), snow.HARDEST)[:, None]
    nodes = np.rint(x).astype(int)[:, None] + np.indices((3, 3)).reshape(2, 9).T - 1
    arms, at = nodes - x[:, None], (nodes[..., 0], nodes[..., 1])
    spline = np.where(abs(arms) < 0.5, 0.75 - arms**2, 0.5 * (1.5 - abs(arms)) ** 2)
    weights = spline.prod(axis=2, keepdims=True)
    momentum, mass, flow = np.zeros((*box, 2)), np.zeros((*box, 1)), np.zeros((*box, 2))
    pushes = arms @ (c - 4 * u * principal[:, None] @ u.mT).mT
    np.add.at(momentum, at, weights * (v[:, None] + pushes))
    np.add.at(mass, at, weights)
    inside = (slice(snow.RIM, -snow.RIM),) * 2
    flow[inside] = (momentum / np.maximum(mass, 1e-300) - [0, snow.GRAVITY])[inside]
    shares = weights * flow[at]
    v = shares.sum(axis=1)
    return snow.Snow(x + v, v, 4 * shares.mT @ arms, u * s[:, None] @ vh, packing)


def test_the_snow_moves_as_numpy_moves_it():
    box = 32, 20
    state, _ = snow.make_snow(box)
    expected = snow.Snow(*map(np.copy, state))
    for _ in range(60):
        expected = snow_step(expected, box)
    snow.simulate(state, box, 60)
    assert expected.packing.min() < 0.95  # the ball has struck, and the snow has yielded
    for found, wanted in zip(state, expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-9)


def test_snow_writes_a_picture(run):
    assert "5 steps of" in run(snow, "--cells", 32, "--steps", 5, "--width", 64)
    picture = Image.open("snow.png")
    assert picture.size == (64, 40)
    assert np.ptp(picture.convert("RGB")) > 128
