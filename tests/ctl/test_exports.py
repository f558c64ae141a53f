"""What the library puts into, and brings into, another program."""

import re
import struct
import sys
import tempfile
import unittest
from pathlib import Path

from support import BUILD, LIBRARY, PRELOAD, ROOT, run

C_RUNTIME = {"libc.so.6", "libdl.so.2", "libpthread.so.0"}


class ExportsTest(unittest.TestCase):
    def test_exported_symbols(self):
        rows = map(str.split, run(["nm", "-D", "--defined-only", LIBRARY]).stdout.splitlines())
        exported = sorted(name for _, kind, name in rows if kind != "A")
        self.assertEqual(exported, Path(__file__).with_name("exports.txt").read_text().split())

    def test_needed_libraries(self):
        needed = set(re.findall(r"NEEDED.*\[(.*)\]", run(["readelf", "-d", LIBRARY]).stdout))
        self.assertIn("libc.so.6", needed)
        self.assertLessEqual({name for name in needed if not name.startswith("ld-")}, C_RUNTIME)

    def test_no_part_turns_control_flow_protection_off(self):
        """The library itself has the note only if the C library's start-up files have it too."""
        folders = ("plan/CMakeFiles/plan.dir", "shim/CMakeFiles/place.dir")
        parts = [part for folder in folders for part in (BUILD / folder).rglob("*.o")]
        sources = {path.name for folder in ("plan", "shim") for path in (ROOT / folder).rglob("*")}
        parts = [part for part in parts if part.stem in sources]
        self.assertIn("thunks.S", {part.stem for part in parts})
        for part in parts:
            self.assertRegex(run(["readelf", "-n", part]).stdout, "IBT, SHSTK|BTI", part)

    def test_only_hooks_call_hooks(self):
        hooks = set(Path(__file__).with_name("exports.txt").read_text().split())
        used = set(
            re.findall(r"(?:_SLOT?|GLOB_DAT) +\w+ (\w+)", run(["readelf", "-rW", LIBRARY]).stdout)
        )
        self.assertIn("mmap", used)
        by_other_hooks = {"execv", "execve", "execvp", "capset", "setns", "unshare"}
        self.assertEqual(used & hooks - by_other_hooks, set())

    def test_library_whose_plt_is_marked_is_hooked(self):
        """Marks it as the linker's -z mark-plt does: each lazy slot's addend is its PLT entry."""
        with tempfile.TemporaryDirectory() as folder:
            marked = Path(folder, "libggml-cpu.so")
            data = bytearray((BUILD / "stand-in/libggml-cpu.so").read_bytes())
            marked.write_bytes(data)
            sections = run(["readelf", "-SW", marked]).stdout
            found = re.findall(r"\] (\S+) +\w+ +(\w{16}) (\w+) (\w+)", sections)
            place = {name: [int(number, 16) for number in rest] for name, *rest in found}
            first = place[".plt.sec"][0] if ".plt.sec" in place else place[".plt"][0] + 16
            _, offset, size = place[".rela.plt"]
            for index in range(size // 24):
                struct.pack_into("<q", data, offset + 24 * index + 16, first + 16 * index)
            marked.write_bytes(data)
            code = f"""import ctypes
ctypes.CDLL({str(marked)!r}).ggml_backend_compute(ctypes.create_string_buffer(256), 3, None)"""
            done = run([sys.executable, "-c", code], PRELOAD | {"PLACE_THREADS": 1})
        self.assertIn("runs 3 threads under PLACE_THREADS=1; using 1", done.stderr)

    def test_stack_is_not_executable(self):
        self.assertRegex(run(["readelf", "-lW", LIBRARY]).stdout, r"GNU_STACK.* RW +0x")
