import inspect

import lanewise as lw

kernel = lw.kernel(device="python")


def grouped(group):
    return lw.kernel(device="python", group=group)


def gather(function, threads, group):
    """What `function(index)` gives in each thread of a launch of rank 1."""
    results = {}

    @grouped(group)
    def record():
        results[lw.index()] = function(lw.index())

    record[threads]()
    return [results[i] for i in range(threads)]


def line_of(marker):
    """The number of the caller's line that ends with the comment `marker`."""
    lines, first = inspect.getsourcelines(inspect.currentframe().f_back)
    (number,) = [k for k, text in enumerate(lines, first) if text.endswith(f"# {marker}\n")]
    return number
