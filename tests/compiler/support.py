"""Small modules from IR text or from kernels."""

import json

import lanewise as lw
from lanewise.compiler import facade
from lanewise.ir.nodes import walk
from lanewise.ir.parser import parse_module


def module(params, body, **header):
    """A kernel whose parameters are all scalar inputs. Its `return` is added."""
    inputs = [["p", None, 0]] * params.count("%")
    head = json.dumps({"inputs": inputs, "grid_limit": 2**30, **header})
    return parse_module(
        f"lanewise-ir 1\nmodule {head}\nfunction @f({params}) {{\n{body}\nreturn\n}}"
    )


def named(made, name):
    """The parameter, loop parameter or result that the text calls `name`."""
    every = [v for op in walk(made.kernel.body) for v in (*op.params, *op.results)]
    return next(v for v in (*made.kernel.params, *every) if v.name == name)


def find(region, name):
    return [op for op in walk(region) if op.code.name == name]


def stage(function, *arguments, name="lowered", target="cpu:avx2", **options):
    """A kernel's body at a stage, read back from its text."""
    text = lw.kernel(function, **options).compile(*arguments, target=target).ir(name)
    return parse_module(text).kernel.body


def launch_from_text(monkeypatch, text=None):
    """Launches then run the general variant of this IR, or of their own kernel's text."""

    def compile_kernel(request, target, **_):
        own = facade.make_portable(request)
        made = facade.finish(text or own.text(), own.general_facts(), target)
        assert not any(made.artefact.facts)
        seen = {"guards": own.guards, "facts": own.facts(target).inputs}
        return made._replace(portable=own, artefact=made.artefact._replace(**seen))

    monkeypatch.setattr(facade, "compile_kernel", compile_kernel)


def interior(body):
    """The copy of a kernel that the threads away from the edges run."""
    (test,) = find(body, "interior")
    return next(op for op in body if op.operands and op.operands[0] is test).regions[0]
