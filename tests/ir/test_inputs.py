"""Typed inputs: what the frontend declares, and what the verifier and the parser refuse."""

import json

import numpy as np
import pytest

import lanewise as lw
from lanewise.compiler import facade
from lanewise.ir import types
from lanewise.ir.inputs import ArrayInput, ScalarInput
from lanewise.ir.parser import parse_module
from lanewise.ir.verifier import InvalidIR

ARRAY = {"name": "a", "rank": 1, "itemsize": 4, "alignment": 4, "scalar": "f32"}
PARAMS = "%a: global, %n: i64, %step: i64"


def text(inputs, params, version=4):
    header = json.dumps({"inputs": inputs})
    return f"lanewise-ir {version}\nmodule {header}\nfunction @f({params}) {{\nreturn\n}}"


def test_the_frontend_declares_the_type_of_each_input():
    @lw.kernel
    def mixed(scale, image, waves, records):
        image[0, 0] = scale * waves[0].real + records[0]["b"]

    record = np.dtype([("a", np.uint8), ("b", np.int16)])
    arguments = 2.0, np.zeros((9, 9), np.float32), np.zeros(9, np.complex64), np.zeros(9, record)
    compiled = mixed.compile(*arguments, target="cpu:avx2")
    module = parse_module(compiled.ir("portable"))
    assert module.inputs == (
        ScalarInput("scale", types.FLOAT),
        ArrayInput("image", 2, 4, 4, types.F32),
        ArrayInput("waves", 1, 8, 4),
        ArrayInput("records", 1, 3, 2),
    )
    assert parse_module(compiled.ir("optimised")).inputs[0].type is types.F64


def test_an_arrays_parameters_have_names():
    inputs = [{"name": "x", "type": "u8"}, ARRAY | {"rank": 2}, ARRAY | {"rank": 0}]
    params = "%x: u8, %a: global, %h: i64, %w: i64, %down: i64, %across: i64, %b: global"
    module = parse_module(text(inputs, params))
    a, b = module.arrays().values()
    assert (a.number, a.pointer.name, b.number, b.params) == (1, "a", 2, [b.pointer])
    assert [v.name for v in a.extents] == ["h", "w"]
    assert [v.name for v in a.strides] == ["down", "across"]
    assert {number: v.name for number, v in module.scalars().items()} == {0: "x"}


def test_older_text_gets_the_types_of_its_parameters():
    module = parse_module(text([["a", 1, 4], ["x", None, 0]], PARAMS + ", %x: u16", version=3))
    assert module.inputs == (ArrayInput("a", 1, 4), ScalarInput("x", types.U16))


@pytest.mark.parametrize(
    ("item", "params", "complaint"),
    [
        (ARRAY, "%a: global, %n: i64", "do not match its inputs"),
        (ARRAY, PARAMS.replace("global", "shared"), "do not match its inputs"),
        (ARRAY, PARAMS.replace("n: i64", "n: i32"), "do not match its inputs"),
        (ARRAY | {"itemsize": 8}, PARAMS, "'a' is not laid out as f32"),
        (ARRAY | {"alignment": 2}, PARAMS, "'a' is not laid out as f32"),
        (ARRAY | {"alignment": 3}, PARAMS, "line 2: an item's alignment must be one of"),
        (ARRAY | {"scalar": "global"}, PARAMS, "must have a scalar type"),
        ({"name": "x", "type": "f32"}, "%x: f64", "do not match its inputs"),
        ({"name": "x", "type": "void"}, "%x: f64", "must have a scalar type"),
        ({"name": "x", "type": "global"}, "%x: global", "a pointer that is not an array's"),
        (["a", 1, 4], PARAMS, "an input must be an object"),
    ],
)
def test_a_wrong_input_is_refused(item, params, complaint):
    with pytest.raises(InvalidIR, match=complaint):
        facade.read_portable(text([item], params))
