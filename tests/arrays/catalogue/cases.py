"""Expressions on one thread's inputs. Each makes sense for any element type and any size.

| name | holds |
| --- | --- |
| `a`, `b`; `m` | vectors; a matrix. Some threads have ties, NaN or infinities |
| `u`, `v`; `t`; `q` | finite vectors, of which `v` is shorter; an array of three axes; a square |
| `s` | a finite vector in increasing order |
| `k`; `c` | indices of `a`, some negative; counts from 0 to 3, as many as `a` has items |
| `x`; `j` | a finite scalar; an index of `a` |

Where NumPy raises an exception, so must the kernel. A `;` or a new line ends a case. One that
starts with `~` may differ from NumPy by rounding.
"""

import operator  # noqa: F401 (cases use it)

import numpy as np


def changed(array, change):
    """What a function that works in place leaves in a copy of the array."""
    array = array.copy()
    change(array)
    return array


def stable(array, axis=-1):
    """Put in order the parts whose order NumPy leaves open."""
    return np.sort(array, axis)


# The first group of each topic calls every name, and runs in the test suite.
CASES = {
    "making": (
        """
        np.array((x, x)); np.asarray(a); np.ascontiguousarray(m.T); np.copy(a); a.copy()
        np.empty(j).shape[0]; np.empty_like(m).shape[1]; np.zeros(j); np.zeros_like(a); np.ones(2)
        np.ones_like(a); np.full(j, x); np.full_like(a, 3); np.arange(j); np.linspace(0, 1, j)
        np.eye(2); np.identity(2); np.diag(m); np.astype(c, np.int8); c.astype(bool)
        changed(a, lambda z: z.fill(x)); np.array(m.tolist()); np.fromiter(iter(a), a.dtype, 2)
        """,
        "",
    ),
    "selecting": (
        "np.nonzero(c)[0]; c.nonzero()[0]; np.flatnonzero(c); np.argwhere(c); np.where(c, a, b)",
        "np.where(c > 1, a, 1j); np.where(j > 1, 0, x); np.where(m)[1]",
    ),
    "products": (
        """
        ~np.matmul(q, q); ~np.dot(u, u); ~u.dot(u); ~np.vdot(u, u); ~np.vecdot(u, u)
        ~np.inner(u, u); ~np.outer(u, v); ~np.kron(v, v); ~np.trace(q); ~q.trace()
        ~np.cross(q[0], q[1]); a.conj(); a.conjugate(); ~np.matvec(q, q[0]); ~np.vecmat(q[0], q)
        """,
        "",
    ),
    "linalg": (
        """
        ~np.linalg.solve(q, q[0]); ~np.linalg.inv(q); ~np.linalg.det(q); ~np.linalg.slogdet(q)[1]
        ~np.linalg.cholesky(q); ~abs(np.linalg.qr(q)[1]); ~np.linalg.eigh(q)[0]
        ~np.linalg.eigvalsh(q); ~np.linalg.svd(q)[1]; ~np.linalg.svdvals(q)
        ~np.linalg.lstsq(q, q[0])[0]; ~np.linalg.pinv(q); np.linalg.matrix_rank(q)
        ~np.linalg.norm(u); ~np.linalg.vector_norm(u); ~np.linalg.matrix_norm(q)
        ~np.linalg.matrix_power(q, 2); ~np.linalg.multi_dot([q, q, q[0]]); ~np.linalg.cond(q)
        ~np.linalg.matmul(q, q); ~np.linalg.vecdot(q, q); ~np.linalg.outer(u, v)
        ~np.linalg.cross(q[0], q[1]); ~np.linalg.trace(t); np.linalg.diagonal(t, offset=1)
        np.linalg.matrix_transpose(t)
        """,
        "",
    ),
    "reductions": (
        """
        np.sum(a); m.sum(0); ~np.prod(u); ~m.prod(-1); np.min(a); m.min(0); np.max(m); a.max()
        np.amin(u, initial=0); np.amax(m, 1, keepdims=True); np.ptp(m, 0); np.argmin(a); m.argmin()
        np.argmax(m, 0); a.argmax(); np.any(a); (m == x).any(1); np.all(m, 0); a.all()
        np.count_nonzero(m, -1)
        """,
        """
        m.sum(); t.sum((0, 2)); t.sum((1, 2), keepdims=True); t.sum((0, -2)); np.sum(m, ())
        np.sum(m, keepdims=True); np.sum(c, dtype=np.int8); np.sum(u, None, complex); np.sum(x)
        np.sum(a, initial=3); np.sum((x, x, 1)); np.sum([[1, 2], [3, j]], 1); (m + m[0]).sum()
        np.sum(a[k]); x.sum(); np.sum(m, 0, None, None, True); np.sum(m, 2); np.sum(m, (0, 0))
        ~t.prod((0, 2)); np.prod(c, initial=2); np.prod(m.shape); t.max((0, 1)); np.min(x)
        np.argmax(m, keepdims=True); t.argmin(1, keepdims=True); np.argmax(x); np.ptp(a); np.any(x)
        t.all((0, 2), keepdims=True); np.count_nonzero(a); np.sum(c > 1, dtype=bool)
        changed(m[0], lambda z: np.max(m, 0, out=z)); (x == x).all()
        """,
    ),
    "moments": (
        """
        np.mean(a); m.mean(0); np.average(m, 1); np.var(m, 0); m.var(0, ddof=1); np.std(u)
        m.std(0, keepdims=True)
        """,
        """
        m.mean(); np.mean(t, (0, 2)); np.mean(x); np.mean(c, dtype=np.float32)
        np.mean((j, 3, 4), dtype=int); np.var(a, ddof=100); np.std(u, None, None, None, 1)
        np.var(u, ddof=0.5); np.std(x); np.var(c, dtype=np.float32); ~np.average(u, weights=c + 1)
        np.average(u, weights=c * 0); ~np.average(m, 1, c + 0.5, returned=True)[0]
        np.average(m, 1, c + 1, True)[1]; np.average(u, returned=True)[1]
        ~np.average(t, (2, 0), np.abs(t[:, 0].T) + 1.0); np.average(m, 0, c[:1])
        """,
    ),
    "nans": (
        """
        np.nansum(m, 0); ~np.nanprod(a); np.nanmin(a); np.nanmax(m, 0); np.nanargmin(a)
        np.nanargmax(a); np.nanmean(m, 0); ~np.nanvar(m, 0); ~np.nanstd(m, 0, ddof=1)
        np.nancumsum(a); ~np.nancumprod(a)
        """,
        """
        np.nansum(m); np.nanmean(a); ~np.nanvar(a, ddof=2); ~np.nanstd(a); np.nanargmax(m, 0)
        np.nanargmin(m, 1, keepdims=True); np.nanmax(a, initial=1); np.nanmin(m, keepdims=True)
        np.nansum(x); np.nanmean(x); ~np.nanvar(m, 1, keepdims=True)
        """,
    ),
    "quantiles": (
        """
        np.median(a); np.nanmedian(a); np.quantile(a, 0.375); np.percentile(u, (25, 50))
        np.nanquantile(a, 0.75); np.nanpercentile(a, 40, method="lower")
        """,
        """
        np.median(m, 0); np.quantile(a, 0.3); np.median(t, (0, 2), keepdims=True); np.median(x)
        ~np.nanmedian(m, 1); np.quantile(t, [[0.0, 0.5], [0.9, 1.0]], 1, keepdims=True)
        np.quantile(u, 1); np.quantile(u, 0.45, method="higher")
        np.quantile(u, 0.5, method="nearest"); np.quantile(u, 0.45, method="midpoint")
        np.quantile(u, np.float32(0.3)); np.percentile(c, 101); np.percentile(m, j, 0)
        np.quantile(u, np.float64(0.3))
        """,
    ),
    "scans": (
        """
        np.cumsum(m); a.cumsum(); ~np.cumprod(m, 0); ~u.cumprod(); np.diff(a); np.ediff1d(u, x)
        ~np.trapezoid(u)
        """,
        """
        np.cumsum(t, 1); np.cumsum(c, dtype=np.int8); np.cumsum(x); np.diff(m, 2, 0); np.diff(u, 4)
        np.diff(u, j); np.diff(m, prepend=x); np.diff(u, append=(1, 2), prepend=0); np.diff(u, -1)
        np.diff(u, 0); np.ediff1d(m); np.ediff1d(u, to_begin=v); ~np.trapezoid(u, s)
        ~np.trapezoid(t, dx=0.5, axis=0); ~np.trapezoid(t, t + t, axis=1); ~np.trapezoid(t[0], s)
        """,
    ),
    "shapes": (
        """
        np.shape(m)[1]; np.size(m); np.ndim(t); np.reshape(t, (2, -1)); t.reshape(-1, 3)
        np.ravel(m.T); m.ravel(); m.flatten(); np.squeeze(t[:1], 0); a[None].squeeze(0)
        np.expand_dims(a, 0); np.transpose(t, (1, -1, 0)); np.swapaxes(t, 0, 1); m.swapaxes(0, 1)
        np.moveaxis(t, 0, -1); np.atleast_1d(x); np.atleast_2d(a); np.atleast_3d(a)
        np.broadcast_to(x, 2); np.flip(m); np.fliplr(m); np.flipud(a); t.mT
        np.matrix_transpose(t)
        """,
        """
        np.size(m, -1); np.shape([a, b])[0]; np.ndim(x); m.reshape(-1, order="F"); m.ravel("F")
        t.T.reshape(3, -1); (t + t).reshape(6, -1); t[:, ::2].reshape(-1); a.reshape(1, -1, 1)
        a.reshape(7, 7); np.reshape(x, (1, 1)); np.ravel(x); a[::2].ravel(); t.flatten("F")
        np.reshape(t, (3, 2, -1), "F"); np.squeeze(np.ones((1, 2, 1))); np.squeeze(t, 0)
        np.expand_dims(m, (0, -1)); np.transpose(m); t.transpose(None); np.expand_dims(x, 0)
        np.moveaxis(t, (0, 1), (2, 0)); np.atleast_3d(m); np.atleast_2d(x, a)[1]; np.atleast_3d(x)
        np.broadcast_to(a, (2, len(a))); np.broadcast_to(a, 2); np.flip(t, (0, 2)); np.fliplr(a)
        changed(m, lambda z: z.T.ravel().fill(x)); changed(m, lambda z: z.ravel().fill(x))
        changed(t, lambda z: z[..., ::2].reshape(6, -1).fill(x)); x.shape == (); x.reshape(1)
        changed(t, lambda z: z[:, :2].reshape(4, -1).fill(x))
        changed(m, lambda z: z.flatten().fill(x))
        changed(a, lambda z: z[::2].reshape(-1, 1).fill(x))
        changed(a, lambda z: z[::2].ravel().fill(x))
        """,
    ),
    "joining": (
        """
        np.concatenate((a, v)); np.append(a, x); np.stack([a, b], 1); np.vstack((m, a))
        np.hstack((a, x)); np.dstack((a, b)); np.column_stack((a, c))
        """,
        """
        np.concatenate((m, m[:, :j]), -1); np.concatenate((m, a), None); np.concatenate(t)
        np.concatenate(t, 1); np.concatenate((a, m)); np.concatenate((m, m.T)); np.stack((a, v))
        np.concatenate((x, x)); np.concatenate(([1], c, (2, 3)), dtype=float); np.append(m, m, 0)
        np.append(a, 1.5); np.stack(m, -1); np.stack((x, x)); np.vstack(a); np.hstack((m, m))
        np.hstack(m); np.hstack([z for z in c[: j + 1]]); np.dstack((m, m))
        np.column_stack((m.T, a)); np.concatenate((a + a, a[k]))
        """,
    ),
    "rearranging": (
        """
        np.roll(a, j); np.repeat(a, c); v.repeat(2); np.tile(v, 2); np.insert(a, j, x)
        np.delete(a, j); np.tri(2, 3); np.tril(m); np.triu(m, 1); np.tril_indices(j)[0]
        np.triu_indices(3, 1)[1]
        """,
        """
        np.roll(m, -j); np.roll(t, (1, -j), (0, 2)); np.roll(m, 1000, 1); np.roll(m, (1, 2), 0)
        np.roll(x, 1); np.repeat(m, j, 0); np.repeat(m, c, 1); np.repeat(x, 3); np.repeat(x, -1)
        np.repeat(m, [2]); np.repeat(a, k); np.repeat(a, (1, 2)); np.tile(m, (2, 1, j))
        np.tile(m, 2); np.tile(x, j); np.tile(x, -1); np.insert(m, 1, a, 0); np.insert(m, -1, x, 1)
        np.insert(a, k, b); np.insert(a, [0], v); np.insert(m, (0, 2, 0), x, 0); np.insert(a, 99, x)
        np.insert(a, len(a), v); np.insert(a, slice(1, 3), x); np.delete(m, -1, 1); np.delete(a, k)
        np.delete(m, slice(1, None, 2)); np.delete(a, c > 1); np.delete(a, 99); np.delete(a, [99])
        np.delete(a, []); np.delete(a, np.array(99)); np.insert(a, np.array(j), x); np.triu(t, -j)
        np.tril(a, j); np.tri(j, dtype=int, k=-1); np.triu_indices(j, -1, 3)[0]
        """,
    ),
    "positions": (
        """
        np.take(a, k); m.take(j); np.take_along_axis(a, k, 0); np.compress(c, a); a.compress(c)
        changed(a, lambda z: np.put(z, k, v)); changed(m, lambda z: z.put(j, x)); m.item(j)
        changed(a, lambda z: np.put_along_axis(z, k, b, 0)); np.unravel_index(j, (9, 5))[1]
        changed(m, lambda z: np.fill_diagonal(z, x)); changed(m, lambda z: np.copyto(z, a))
        np.ravel_multi_index((c, 1), (4, 2))
        """,
        """
        np.take(m, k, 1); np.take(t, [[0, 1], [-1, 0]], 1); np.take(a, 99); np.take(a, -1)
        np.take(m, 7 * k, mode="wrap"); np.take(a, 3 * k, mode="clip"); np.take(a + b, c > 1)
        np.take_along_axis(m, np.argsort(m, 1, stable=True), 1); np.take_along_axis(m, k, None)
        np.take_along_axis(m, k[None], 1); np.take_along_axis(a, k + 99, 0); m.item(-1, j)
        np.compress((False, True), m, 0); changed(m, lambda z: np.put(z, 9 * k, b, "clip"))
        changed(a, lambda z: np.put(z, 99, x)); changed(a, lambda z: np.put(z, k, z)); a.item()
        changed(m.T, lambda z: np.fill_diagonal(z, v[:2])); a[:1].item(); m.item((1, j))
        changed(m, lambda z: np.copyto(z, x, where=c > 1)); changed(a, lambda z: np.copyto(z, 1))
        changed(a, lambda z: np.copyto(z, z[::-1], where=c > 0))
        np.unravel_index(c, (2, 2), "F")[0]; np.unravel_index(j + 6, (2, 3))[0]
        np.ravel_multi_index((k, j), (3, 4), "wrap", "F"); np.ravel_multi_index((j, 5), (99, 5))
        np.ravel_multi_index((1, j), (2, 99))
        """,
    ),
    "windows": (
        """
        np.diagonal(m, 1); t.diagonal(); np.lib.stride_tricks.sliding_window_view(a, 2)
        np.lib.stride_tricks.as_strided(a, (len(a) // 2, 2), (2 * a.itemsize, a.itemsize))
        """,
        """
        np.diagonal(t, -j, 2, 0); np.diagonal(m + m, j); np.diagonal(a); np.diagonal(m, 99)
        np.lib.stride_tricks.sliding_window_view(m, (2, 1)); np.diagonal(m, 0, 1, 1)
        np.lib.stride_tricks.sliding_window_view(m, j, -1)
        np.lib.stride_tricks.sliding_window_view(a, 99)
        """,
    ),
    "sorting": (
        """
        np.sort(a); changed(m, lambda z: z.sort(0)); np.argsort(a, kind="stable")
        u.argsort(stable=True); np.lexsort((u, c)); np.partition(a, j)[j]
        changed(u, lambda z: z.partition(1))[1]; u[np.argpartition(u, j)[j]]
        u[u.argpartition(-1)[-1]]
        """,
        """
        np.sort(m, None); np.sort(t, 1); np.sort(a + b, kind="mergesort"); np.sort((x, u[j], 0))
        np.argsort(m, 0, "stable"); np.argsort(m, None, "stable"); np.sort(x); np.argsort(x)
        np.sort(a, kind="bubble"); np.lexsort(m); np.partition(a, 99); np.sort(m[:, :j])
        np.partition(m, (0, 2), 0)[2]; stable(np.partition(a, j)[:j]); np.sort(a[c > 0])
        """,
    ),
    "searching": (
        """
        np.searchsorted(s, a); s.searchsorted(x, "right"); np.digitize(a, s); np.interp(a, s, u)
        """,
        """
        np.searchsorted(np.sort(a), m, "right"); np.searchsorted(s, 0.1); np.searchsorted(m, x)
        np.searchsorted(a, b, sorter=np.argsort(a)); np.searchsorted((0, 1, 5), c); x in u
        np.searchsorted(s, x, "up"); np.digitize(u, s[::-1], True); np.digitize(x, (0, 2, 1))
        np.digitize(x, s, right=j > 1); np.interp(x, s, a, -1, 9); np.interp(a, (0,), (2,))
        ~np.interp(c, np.arange(len(u)) / 2, u); np.interp(x, s, v); np.interp(m, s, u, right=0)
        ~np.interp(k, np.arange(len(u)) * 0.37, u, period=20); x in m; u in t; 1 not in c + c
        """,
    ),
    "sets": (
        """
        np.unique(u); np.isin(a, b); np.intersect1d(c, v); np.union1d(u, v); np.setdiff1d(c, k)
        """,
        """
        np.unique(t, True, True, True)[1]; np.unique(t, return_inverse=True)[1]; np.unique(x)
        np.unique(a, return_counts=True)[1]; np.unique(a, True)[1]; np.unique(a, equal_nan=False)
        np.isin(x, t); np.isin(m, (0, 1, 2), invert=True); np.isin(u, t); np.intersect1d(a, m)
        np.setdiff1d(u, b); len(np.unique(a)); np.setdiff1d(np.arange(j)[::-1], c, True)
        np.union1d(t, (1, 2))
        """,
    ),
    "histograms": (
        "np.bincount(c); np.histogram(u, 4)[0]; np.histogram_bin_edges(u, 3)",
        """
        np.bincount(c, u, 6) * 1.0; np.bincount(k); np.bincount(c, minlength=-1)
        np.bincount(c, v) * 1.0; ~np.histogram(t)[1]; np.histogram(m, j + 1, (-1, 2))[0]
        np.histogram(a, s)[0]; np.histogram(a, 3, (0.1, 0.7))[1]
        ~np.histogram(u, 3, density=True)[0]; np.histogram(a)[0]
        ~np.histogram(c, (0, 1, 3), weights=u * 1)[0]; np.histogram(u, 0)[0]
        np.histogram(u, (1, 0))[0]; np.histogram(u[:1], 2)[1]; np.histogram(u, 2, (1, 0))[0]
        """,
    ),
    "closeness": (
        """
        np.isclose(a, b, 0.5); np.allclose(a, a); np.array_equal(a, b); np.isposinf(a)
        np.isneginf(a); np.nan_to_num(a); np.iscomplexobj(a); np.isrealobj(x); np.isscalar(x)
        np.zeros(1, np.result_type(a, 1.0))
        """,
        """
        np.isclose(x, 1, atol=1); np.isclose(1.0, x, 0.7); np.isclose(j, 2)
        np.isclose(m, a, atol=c); np.isclose(a, a, equal_nan=True); np.allclose(u, v)
        np.allclose(x, (x, x)); np.isscalar(a); np.array_equal(a, a, True); np.array_equal(a, v)
        np.array_equal(a, m); np.isposinf(x); np.array_equal((1, j), [1, 2])
        np.nan_to_num(m, nan=2, posinf=3, neginf=-4); np.nan_to_num(x)
        changed(a, lambda z: np.nan_to_num(z, False)); np.nan_to_num(1.5)
        np.zeros(1, np.result_type(x, np.int16, 1j)); np.zeros(1, np.result_type("f2", a.dtype, j))
        """,
    ),
    "formulas": (
        """
        np.clip(c, 1, 2); c.clip(max=2); np.round(c * 0.37, 1); np.around(c * 0.5); (c / 3).round(2)
        ~np.angle(u); ~np.sinc(u); ~np.polyval(v[:3], u); ~np.convolve(u, v); ~np.correlate(u, v)
        ~np.hanning(j); ~np.hamming(5); np.select((c > 2, c > 0), (a, x))
        """,
        """
        ~np.sinc(x); ~np.sinc(0); ~np.polyval((1, 0, 2), x); ~np.polyval(v[:2], 0.5)
        ~np.convolve(v, u, "same"); ~np.convolve(u, v[:2], "same"); ~np.convolve(v, u, "valid")
        ~np.convolve(x, u); ~np.correlate(v[:2], u, "same"); ~np.correlate(u, v[:2], "same")
        ~np.correlate(v, u, "full"); ~np.correlate(v, u); np.convolve(u, v, "most")
        np.select([j > 2, j > 0], [1, 2.5], -1); np.select([m == x], [a], b)
        np.select([c > 1], [1, 2]); changed(c * 0.37, lambda z: np.round(z, 1, z))
        changed(c, lambda z: np.clip(z, 1, 2, out=z))
        """,
    ),
    "iterators": (
        """
        m.T.flat[j]; m.T.flags.c_contiguous; sum(i[0] * int(z) for i, z in np.ndenumerate(c))
        np.array([z for z in np.nditer(m.T)]); np.split(t, 2)[1]; np.array_split(a, j + 1)[-1]
        """,
        """
        m.flat[k]; m.flat[1::2]; m.flat[-1]; m.flat[999]; len(t.flat); np.array(m.T.flat)
        m.flat[(m > m[0]).ravel() if m.dtype.kind != "c" else ...]; np.sum((t + t).flat)
        np.array([y == z for y, z in zip(m.flat, m.T.flat)], bool); m.flags.c_contiguous
        changed(m, lambda z: np.asarray(z.flat).fill(x))
        changed(m, lambda z: operator.setitem(z.T.flat, j, x)); m.T.flags.f_contiguous
        changed(m, lambda z: operator.setitem(z.flat, slice(None, None, 4), v[:2]))
        np.array([i[1] for i, _ in np.ndenumerate(m)], int); m[:, :1].flags.c_contiguous
        np.array([z.item() for z in np.nditer(np.moveaxis(t, 0, 1)[::-1, :, ::2])], t.dtype)
        np.split(a, 4)[0]; np.split(m, (1, j, -1), 1)[2]; np.split(a, np.sort(k))[j]
        np.array([len(part) for part in np.array_split(a, j + 2)]); np.array_split(a, 0)[0]
        np.concatenate(np.array_split(m, 2, -1)[::-1], 1); len(np.split(a, c))
        """,
    ),
    "ufunc_methods": (
        """
        np.fmax.reduce(c); np.maximum.accumulate(c); np.add.outer(u, v)
        changed(u, lambda z: np.add.at(z, k, s))
        """,
        """
        np.add.reduce(m); ~np.multiply.reduce(u); np.maximum.reduce(m, None)
        ~np.subtract.reduce(t, -1); np.subtract.reduce(m, None)
        np.logical_xor.reduce(m, 1, keepdims=True); np.gcd.reduce(k); np.bitwise_and.reduce(c + 4)
        ~np.logaddexp.reduce(k); np.fmin.reduce(c, initial=1); np.true_divide.reduce(c + 1)
        np.add.accumulate(m, 1); np.logical_or.accumulate(a)
        np.subtract.accumulate(k, dtype=np.int8); np.add.accumulate(x); np.equal.outer(m, v)
        np.multiply.outer(2, c); changed(m, lambda z: np.add.at(z, (c % 3, k), x))
        changed(m, lambda z: np.add.at(z, (slice(None), j), m[:, 0])); np.sqrt.reduce(u)
        changed(c, lambda z: np.negative.at(z, k)); changed(c, lambda z: np.maximum.at(z, j, 2))
        changed(u, lambda z: np.add.at(z, slice(1, 3), x))
        changed(u, lambda z: np.add.at(z, [99], x))
        changed(m, lambda z: np.add.at(z, [0, 0, 2], u))
        changed(u, lambda z: np.add.at(z, c > 1, x)); changed(u, lambda z: np.add.at(z, k, z))
        """,
    ),
}
# Topics that kernels refuse for complex numbers, of which NumPy would drop a part.
REAL_ONLY = ("histograms",)


def parsed(text):
    return [case.strip() for line in text.splitlines() for case in line.split(";") if case.strip()]


def basic(topic):
    return parsed(CASES[topic][0])


def every(topic):
    return parsed("\n".join(CASES[topic]))
