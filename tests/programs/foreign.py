"""Programs that libplace.so cannot simply be preloaded into. `foreign.py PLACECTL` checks that they
run under an installed placectl as they do without it."""

import os
import sys
import tempfile
from pathlib import Path

from support import run

THREADS = Path(__file__).with_name("threads.c")
HELLO = '#include <stdio.h>\nint main(void) { return puts("hello") < 0; }\n'
OWN_OPTIONS = 'const char *__asan_default_options(void) { return "detect_leaks=0"; }\n'
OVERFLOW = "#include <stdlib.h>\nint main(int n, char **v) { return ((char *)malloc(1))[n]; }\n"


def build(folder, source, *compiler):
    (folder / "program.c").write_text(source)
    run([*compiler, "-pthread", "program.c", "-o", "program"], cwd=folder)
    return folder / "program"


def check_same(placectl, *command):
    plain = run(command)
    for parent in ((), ("sh", "-c", '"$@" || exit', "sh")):
        placed = run([placectl, "run", "--", *parent, *command])
        assert (placed.stdout, placed.stderr) == (plain.stdout, plain.stderr), placed


def check_musl(placectl, folder):
    check_same(placectl, build(folder, HELLO, "musl-gcc"))


def check_address_sanitizer(placectl, folder):
    compiler = ("gcc", "-fsanitize=address")
    check_same(placectl, build(folder, HELLO + OWN_OPTIONS, *compiler))
    program = build(folder, THREADS.read_text(), *compiler)
    check_same(placectl, program)
    check_same(placectl, "env", "ASAN_OPTIONS=detect_leaks=0", program)
    # It still finds errors, and still follows the user's options.
    program = build(folder, OVERFLOW, *compiler)
    found = run([placectl, "run", program], {"ASAN_OPTIONS": "exitcode=42"}, status=42)
    assert "heap-buffer-overflow" in found.stderr, found


def check_old_glibc(placectl):
    libraries = f"{os.environ['GLIBC_2_17']}/lib64"
    loader = (f"{libraries}/ld-linux-x86-64.so.2", "--library-path", libraries)
    check_same(placectl, "env", *loader, f"{libraries}/../usr/bin/getconf", "GNU_LIBC_VERSION")


def check_all(placectl):
    with tempfile.TemporaryDirectory() as folder:
        check_musl(placectl, Path(folder))
        check_address_sanitizer(placectl, Path(folder))


if __name__ == "__main__":
    check_all(sys.argv[1])
