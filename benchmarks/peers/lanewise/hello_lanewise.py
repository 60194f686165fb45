import lanewise as lw


@lw.kernel(math="fused")
def kernel(a: float, x, y, out):
    i = lw.index()
    out[i] = a * x[i] + y[i]


def saxpy(a, x, y, out):
    kernel[len(x)](a, x, y, out)
