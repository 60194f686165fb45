"""The order of the passes."""

from lanewise.passes import parts
from lanewise.passes.common.close_bit_loops import close_bit_loops
from lanewise.passes.common.copy_carried_arrays import copy_carried_arrays
from lanewise.passes.common.eliminate_dead_code import eliminate_dead_code
from lanewise.passes.common.fold_ranges import fold_ranges
from lanewise.passes.common.forward_loads import forward_loads
from lanewise.passes.common.fuse_temporaries import fuse_temporaries
from lanewise.passes.common.hoist_checks import hoist_checks
from lanewise.passes.common.hoist_shared_arrays import hoist_shared_arrays
from lanewise.passes.common.inline_calls import inline_calls
from lanewise.passes.common.limit_shared_arrays import limit_shared_arrays
from lanewise.passes.common.link_library import link_library
from lanewise.passes.common.lower_collectives import lower_collectives
from lanewise.passes.common.lower_counted_loops import lower_counted_loops
from lanewise.passes.common.lower_fits import lower_fits
from lanewise.passes.common.lower_ints import lower_ints
from lanewise.passes.common.lower_overlaps import lower_overlaps
from lanewise.passes.common.lower_tokens import lower_tokens
from lanewise.passes.common.make_updates_atomic import make_updates_atomic
from lanewise.passes.common.narrow_integers import narrow_integers
from lanewise.passes.common.place_arrays import place_arrays
from lanewise.passes.common.promote_arrays import promote_arrays
from lanewise.passes.common.recognise_counted_loops import recognise_counted_loops
from lanewise.passes.common.resolve_overlaps import resolve_overlaps
from lanewise.passes.common.settle_reshapes import settle_reshapes
from lanewise.passes.common.simplify import simplify
from lanewise.passes.common.sink_sum_checks import sink_sum_checks
from lanewise.passes.common.specialise import specialise
from lanewise.passes.common.split_generic_pointers import split_generic_pointers
from lanewise.passes.common.split_interior import split_interior
from lanewise.passes.common.strip_checks import strip_checks
from lanewise.passes.common.suspend_waits import suspend_waits
from lanewise.passes.common.unroll_array_loops import unroll_array_loops
from lanewise.passes.common.unroll_picks import unroll_picks
from lanewise.passes.common.zero_local_arrays import zero_local_arrays
from lanewise.passes.cpu.assume_disjoint import assume_disjoint
from lanewise.passes.cpu.barrier_fission import barrier_fission
from lanewise.passes.cpu.block_contractions import block_contractions
from lanewise.passes.cpu.block_rows import block_rows
from lanewise.passes.cpu.choose_lanes import choose_lanes
from lanewise.passes.cpu.fold_rows import fold_rows
from lanewise.passes.cpu.hide_short_counts import hide_short_counts
from lanewise.passes.cpu.lay_out_local_arrays import lay_out_local_arrays
from lanewise.passes.cpu.merge_stores import merge_stores
from lanewise.passes.cpu.narrow_pixels import narrow_pixels
from lanewise.passes.cpu.order_axes import order_axes
from lanewise.passes.cpu.plan_edges import plan_edges
from lanewise.passes.cpu.privatise_atomics import privatise_atomics
from lanewise.passes.cpu.promote_elements import promote_elements
from lanewise.passes.cpu.propose_lanes import propose_lanes
from lanewise.passes.cpu.saturate_sums import saturate_sums
from lanewise.passes.cpu.split_guards import split_guards
from lanewise.passes.cpu.tile_rows import tile_rows
from lanewise.passes.cpu.unroll_loops import unroll_loops
from lanewise.passes.cpu.version_broadcasts import version_broadcasts
from lanewise.passes.manager import Pipeline, Then, Within

INLINE: Pipeline = (
    strip_checks,  # before any copy, which ends a region at a check that always fails
    inline_calls,
    Then(settle_reshapes, [simplify]),  # once inlining shows which are of arguments
    lower_ints,  # once inlining shows every use of an `int`
    lower_tokens,  # once inlining shows which arrays each list may hold; it makes generic pointers
    Then(split_generic_pointers, [eliminate_dead_code]),  # once inlining shows each one's spaces
)

# The result still suits any device and any launch.
PORTABLE: Pipeline = (
    simplify,
    eliminate_dead_code,
    hoist_shared_arrays,  # before any pass asks what may alias
    Then(resolve_overlaps, [simplify, eliminate_dead_code]),
    Then(fuse_temporaries, [eliminate_dead_code], rounds=4),  # before hazards, which it adds to
)

_FOLD: Pipeline = (fold_ranges, simplify, forward_loads, eliminate_dead_code)

OPTIMISE: Pipeline = (
    make_updates_atomic,  # first, since the access analysis has named the portable operations
    specialise,
    lower_overlaps,
    Within(parts.operators, [simplify, eliminate_dead_code]),  # to recognise the built-in ones
    limit_shared_arrays,
    forward_loads,  # after specialise, which makes equal addresses the same value
    fold_ranges,
    simplify,
    eliminate_dead_code,
    # The passes above remove the checks and flags that hide a count.
    Then(recognise_counted_loops, [eliminate_dead_code]),
    Then(unroll_picks, _FOLD, rounds=3),  # from the inside out
    Then(copy_carried_arrays, [eliminate_dead_code]),  # which lets them be in registers
    # An array in registers may have held the sizes or the indices of another.
    Then(unroll_array_loops, [promote_arrays, *_FOLD], rounds=2),
    Then(promote_arrays, _FOLD),
    sink_sum_checks,
    Then(lower_fits, [eliminate_dead_code]),  # once the passes above have removed all that they can
    Then(close_bit_loops, [eliminate_dead_code]),  # whose counts then have no check
    hoist_checks,
    zero_local_arrays,
    place_arrays,  # last, when most sizes are known and dead arrays are gone
)

# For a function of the library, before it is linked into kernels.
LIBRARY: Pipeline = (
    *INLINE,
    specialise,
    Then(lower_fits, [eliminate_dead_code]),
    link_library,
    *PORTABLE,
    Then(recognise_counted_loops, [eliminate_dead_code]),
    lower_counted_loops,
)

# For a collective's operator, of which the frontend must know whether it is associative.
OPERATOR: Pipeline = (lower_ints, simplify, eliminate_dead_code)

SUSPEND_WAITS = Then(suspend_waits, [eliminate_dead_code, simplify, eliminate_dead_code])

# Each round opens the innermost loops, and folding may show how many rounds the next ones have.
_UNROLL = Then(unroll_loops, _FOLD, rounds=3)
# Away from the edges, a slice has its full length.
_OPEN_SLICES = Within(parts.with_arrays, [eliminate_dead_code, _UNROLL])
# A branch whose loads were hoisted is now cheap.
_SPLIT = Then(
    split_interior, [Within(parts.usual_version, [simplify, _OPEN_SLICES]), promote_elements]
)

CPU: Pipeline = (
    _UNROLL,  # first, so that the edges of a window are solved too
    version_broadcasts,  # before any pass asks which loops run along rows
    merge_stores,
    order_axes,
    Then(fold_rows, [Within(parts.usual_version, [*_FOLD, _UNROLL])]),
    propose_lanes,
    SUSPEND_WAITS,  # one lane has no other to wait for
    _SPLIT,  # while a library call is still one operation
    choose_lanes,  # once it is known what most threads run
    Within(parts.one_lane, [_SPLIT]),
    Then(block_contractions, [eliminate_dead_code]),
    block_rows,
    assume_disjoint,  # after block_rows, whose blocks may need it
    tile_rows,
    plan_edges,
    hide_short_counts,  # once no pass needs to know them
    lower_collectives,  # adds barriers, so before the group is cut
    link_library,
    lay_out_local_arrays,
    lower_counted_loops,  # since a counter may have to be kept across a barrier
    # The vector's number now has a known range.
    Then(barrier_fission, [fold_ranges, simplify, lower_counted_loops]),
    split_guards,
    # Before narrowing, which would spread such a sum over several widths.
    Then(saturate_sums, [eliminate_dead_code]),
    narrow_integers,  # late, since it hides that an index is linear
    eliminate_dead_code,
    Then(narrow_pixels, [eliminate_dead_code]),
    # Last, since no other pass knows that a `chunk_loop` repeats.
    Then(privatise_atomics, [lower_counted_loops]),
)
