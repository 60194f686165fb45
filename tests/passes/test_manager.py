import pytest

from lanewise.passes import parts
from lanewise.passes.context import Context
from lanewise.passes.manager import Then, Within, run_passes
from tests.passes.support import find, kernel, when


def run_logged(changes, rounds):
    """The passes that run, where the first changes the module so many times."""
    log = []

    def change(module):
        log.append("change")
        return module.with_kernel(module.kernel) if log.count("change") <= changes else module

    def clean(module):
        log.append("clean")
        return module

    run_passes(kernel(""), [Then(change, [clean], rounds)])
    return log


def test_clean_up_follows_only_a_change():
    assert run_logged(changes=0, rounds=1) == ["change"]
    assert run_logged(changes=1, rounds=1) == ["change", "clean"]


def test_a_step_repeats_until_it_settles_or_has_had_its_rounds():
    assert run_logged(changes=1, rounds=3) == ["change", "clean", "change"]
    assert run_logged(changes=9, rounds=2) == ["change", "clean"] * 2


def test_passes_within_a_part_see_and_change_only_that():
    def drop_stores(module):
        assert len(find(module, "store")) == 1
        return module.with_body(module.kernel.body[-1:])

    stores = when("%usual", "store %x, f32(1)", "store %y, f32(2)")
    before = kernel(f"%usual: bool = lt %n, i64(3)\n{stores}")
    after = run_passes(before, [Within(parts.usual_version, [drop_stores])])
    assert [op.operands[0].name for op in find(after, "store")] == ["y"]


def test_a_pass_gets_the_context_only_if_it_asks_and_cannot_change_it():
    def meddle(module, context):
        context.gpu = None

    given = kernel("")
    assert run_passes(given, [lambda module: module], Context(None)) is given
    with pytest.raises(AttributeError):
        run_passes(given, [meddle], Context(None))


def test_an_analysis_is_kept_until_the_module_changes():
    seen, module = [], kernel("")
    for made in (module, module, module.with_schedule(lanes=8)):
        made.analysis(seen.append)
    assert [made.schedule.lanes for made in seen] == [1, 8]
