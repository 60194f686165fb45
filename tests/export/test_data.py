"""Times, byte strings, copied fields and lists in an exported library."""

from lanewise.cli import main
from tests.backends.support import run
from tests.export.support import LIBRARIES, STRICT, export, output_of, write

KERNELS = """
ROW = np.dtype([("name", "S3"), ("note", "U1"), ("when", "M8[s]")], align=True)
DELAYS = [*range(20)]


@lw.kernel(signatures=[(np.zeros(40, ROW), np.timedelta64(0, "m"))])
def delay(rows, by):
    row = rows[lw.index()]
    if row["name"] == b"ab":
        row["when"] += by + DELAYS[lw.index()]
"""
PROGRAM = """
#include <stdio.h>
#include "log.h"

int main(void) {
    log_record rows[2] = {{.name = {"a"}, .when = 5}, {.name = {"ab"}, .when = 5}};
    int status = log_delay(2, log_array1_record_of(rows, 2), 1);
    printf("%d %d %d", status, (int)rows[0].when, (int)rows[1].when);
    return 0;
}
"""


def test_a_time_is_its_count_and_a_string_its_bytes(tmp_path):
    folder = export(write(tmp_path / "log.py", KERNELS), tmp_path / "out")
    (source := tmp_path / "main.c").write_text(PROGRAM)
    flags = ("-std=c99", *STRICT, f"-I{folder}")
    run("cc", *flags, source, folder / "liblog.a", *LIBRARIES, "-o", tmp_path / "main")
    assert output_of(tmp_path / "main") == "0 5 125"


def test_a_list_cannot_be_passed(tmp_path, capsys):
    text = "@lw.kernel\ndef f(a: list[float], b: lw.Array1[float]):\n    b[0] = a[0]\n"
    assert main(["export", str(write(tmp_path / "f.py", text)), "-o", str(tmp_path / "out")])
    assert "'a' is a list, which C cannot pass" in capsys.readouterr().err
