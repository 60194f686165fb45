"""The order of the passes for a GPU. They follow `pipelines.OPTIMISE`."""

from lanewise.passes import parts
from lanewise.passes.common.eliminate_dead_code import eliminate_dead_code
from lanewise.passes.common.link_library import link_library
from lanewise.passes.common.lower_collectives import lower_collectives
from lanewise.passes.common.lower_counted_loops import lower_counted_loops
from lanewise.passes.common.narrow_integers import narrow_integers
from lanewise.passes.common.simplify import simplify
from lanewise.passes.common.split_interior import split_interior
from lanewise.passes.gpu.add_header import add_header
from lanewise.passes.gpu.contract import contract
from lanewise.passes.gpu.converge_groups import converge_groups
from lanewise.passes.gpu.converge_warps import converge_warps
from lanewise.passes.gpu.demote_doubles import demote_doubles
from lanewise.passes.gpu.lower_atomics import lower_atomics
from lanewise.passes.gpu.lower_reports import lower_reports
from lanewise.passes.gpu.lower_warps import lower_warps
from lanewise.passes.gpu.peel_offsets import peel_offsets
from lanewise.passes.gpu.place_scratch import place_scratch
from lanewise.passes.gpu.place_shared_arrays import place_shared_arrays
from lanewise.passes.gpu.place_threads import place_threads
from lanewise.passes.gpu.poll_waiting_loops import poll_waiting_loops
from lanewise.passes.gpu.raise_checks import raise_checks
from lanewise.passes.gpu.read_words import read_words
from lanewise.passes.gpu.remark_on_costs import remark_on_costs
from lanewise.passes.gpu.round_divisions import round_divisions
from lanewise.passes.gpu.size_slots import size_slots
from lanewise.passes.gpu.split_unaligned import split_unaligned
from lanewise.passes.gpu.widen_atomics import widen_atomics
from lanewise.passes.manager import Pipeline, Then, Within
from lanewise.passes.pipelines import SUSPEND_WAITS

GPU: Pipeline = (
    remark_on_costs,  # while the operations are still the user's own
    demote_doubles,
    SUSPEND_WAITS,
    Then(split_interior, [Within(parts.usual_version, [simplify])]),
    raise_checks,
    lower_collectives,
    size_slots,  # while loops still show their rounds
    lower_counted_loops,  # the passes below follow only what a loop carries
    contract,
    peel_offsets,
    split_unaligned,  # while the parameters are still the inputs that the facts describe
    add_header,
    poll_waiting_loops,  # before lower_atomics, whose own loops never wait
    widen_atomics,
    lower_atomics,
    place_scratch,  # the passes above treat a thread's own arrays as private
    lower_reports,
    eliminate_dead_code,
    converge_warps,  # a warp that gives up is then one more failure for its group
    converge_groups,
    Then(lower_warps, [lower_counted_loops]),
    eliminate_dead_code,
    place_shared_arrays,  # once the passes above have taken what they need
    lower_reports,
    place_threads,  # after every pass that asks which threads agree
    eliminate_dead_code,
    read_words,
    narrow_integers,
    eliminate_dead_code,
    link_library,  # late, since a call is never removed
    round_divisions,  # the library's too
)
