"""A promotion to a float type that no argument has gives one warning for each cause."""

import pytest

from tests.frontend.test_warnings import snippet_for, warnings_of
from tests.language.support import row_id

BODIES = [
    "y[i] = (lw.vec3(x[i]) * k[i]).x  # here",
    "y[i] = lw.vec2(k[i], x[i]).y  # here",
    "y[i] = (lw.vec3(a[i]) / 255).z  # here",
    "y[i] = (lw.mat2(x[i]) * np.sqrt(2.0)).det()  # here",
    "v = lw.vec3(k[i]) * x[i]  # here\nw = v + lw.vec3(y[i])\ny[i] = lw.vec2(w.x, x[i]).length()",
    "t = k[i] * x[i]  # here\nt += y[i]\nu = t * x[i]\ny[i] = u - x[i]",
    "root = np.sqrt(2.0)\nx[i] *= root  # here\ny[i] *= root",
    "root = np.sqrt(i)\nx[i] *= root  # here\ny[i] *= root",
    "x[i] *= k[i]  # here\ny[i] = a[i] / 255  # here",
    "x[i] *= np.sqrt(2.0)  # here\ny[i] *= np.sqrt(3.0)  # here",
    "y[i] = (lw.vec3(0.1, 0.2, i).normalize() * x[i]).length()",
    "y[i] = (lw.vec3[lw.f64](x[i]) * k[i]).x",
    "y[i] = (lw.vec3(x[i]).astype(lw.f64) * k[i]).x",
    "y[i] = (lw.vec3[lw.f32](a[i]) / 255).z",
]


@pytest.mark.parametrize("body", BODIES, ids=row_id)
def test_the_lines_that_warn(body):
    snippet = snippet_for(body)
    with open(snippet.module.__file__, encoding="utf-8") as lines:
        marked = [number for number, line in enumerate(lines, 1) if "# here" in line]
    caught = warnings_of(snippet, "cpu")
    assert sorted(warning.lineno for warning in caught) == marked
    assert all("a type that no argument has" in str(warning.message) for warning in caught)
