"""What release 0.1.0 pickled still opens, and today's pickles name nothing that may move."""

import importlib
import io
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest

import lanewise as lw
from tests.interop.support import python

FOLDER = Path(__file__).parents[1] / "fixtures" / "pickles-0.1.0"
STORED = pickle.loads((FOLDER / "objects.pickle").read_bytes())
NUMBERS = [[0, 1, 2], [3, 4, 5]]
# The stored pickles name these too, so they cannot move unnoticed.
PRIVATE_BUT_STABLE = {
    "lanewise.language.annotations.ArrayHint",
    "lanewise.library.vectors.vec3",
}


@pytest.fixture
def pickled(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    yield importlib.import_module("pickled")
    del sys.modules["pickled"]


@pytest.fixture(params=["0.1.0", "today"])
def opened(request, pickled):
    """Gives the objects of a name, one for each protocol, as a release has pickled them."""
    if request.param == "0.1.0":
        return lambda name, gpu="cpu": [*map(pickle.loads, STORED[name])]
    return lambda name, gpu="cpu": [
        pickle.loads(pickle.dumps(pickled.objects(gpu)[name], protocol)) for protocol in (0, 4, 5)
    ]


def test_a_device_and_a_vector(opened):
    assert opened("device") == [lw.device("python")] * 3
    assert opened("vector") == [lw.vec3(1, 2, 3)] * 3


def test_a_buffer_on_the_host(opened, pickled):
    for buffer in opened("buffer"):
        assert buffer.dtype == np.float32 and buffer.numpy().T.tolist() == NUMBERS
        pickled.double[2](buffer[2])
        assert buffer[2].tolist() == [4, 10]
    for buffer in opened("structs"):
        assert buffer.numpy().tolist() == [(1, (2, 3, 4))]
        assert buffer.dtype.metadata == lw.dtype(pickled.Particle).metadata


@pytest.mark.needs("opencl")
def test_a_buffer_on_a_gpu(opened):
    for buffer in opened("gpu buffer", "opencl"):
        assert buffer.device is lw.device("opencl") and buffer.numpy().tolist() == NUMBERS


def test_kernels_keep_their_options(opened, pickled):
    assert opened("kernel") == [pickled.double] * 3
    for kernel in opened("options"):
        with lw.profile() as profile:
            kernel[2](x := np.ones(2, np.float32))
        assert x.tolist() == [2, 2] and profile.rows[0].device == "python"
        options = kernel._declaration.options
        assert (options.group, options.checks, options.independent) == ((2,), False, False)
        assert options.signatures == [(lw.Array1[lw.f32],)]
    for kernel in opened("function"):
        kernel[2](x := np.ones(2))
        assert x.tolist() == [3, 3] and kernel._declaration.options.math == "exact"


def test_a_kernel_keeps_the_names_of_its_annotations(opened):
    for kernel in opened("scope"):
        with pytest.raises(TypeError, match="must be a 1-D array of f32"):
            kernel[1](np.ones(1))


def test_a_row_of_a_profile():
    assert [*map(pickle.loads, STORED["row"])] == [("double", "cpu", 1, 2, 1)] * 3


def test_each_opens_before_anything_is_imported():
    script = f"""if True:
        import pickle, sys
        for name, forms in pickle.load(open({str(FOLDER / "objects.pickle")!r}, "rb")).items():
            for module in [module for module in sys.modules if "lanewise.runtime" in module]:
                del sys.modules[module]
            name == "gpu buffer" or pickle.loads(forms[1])
    """
    python("-B", "-c", script, cwd=FOLDER)


def test_a_kernel_that_was_copied_whole_is_refused():
    with pytest.raises(pickle.UnpicklingError, match=r"0\.1\.0 copied whole"):
        pickle.loads(b"clanewise.runtime.pickling\n_unpack\n(C\x00tR.")


@pytest.mark.parametrize("gpu", ["cpu", pytest.param("opencl", marks=pytest.mark.needs("opencl"))])
def test_todays_pickles_name_nothing_that_may_move(pickled, gpu):
    names = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            names.add(f"{module}.{name}")
            return super().find_class(module, name)

    Recorder(io.BytesIO(pickle.dumps(pickled.objects(gpu)))).load()
    own = {name for name in names if name.startswith("lanewise")}
    assert own - PRIVATE_BUT_STABLE == {"lanewise.device", "lanewise.kernel"}
