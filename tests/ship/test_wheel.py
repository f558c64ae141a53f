"""Each way to install with Python's tools, outside the checkout."""

import os
import platform
import sys
import tempfile
import unittest
import zipfile
from pathlib import Path

from programs import foreign
from shipped import DIST, INSTALLERS, VERSION, check_main_job
from support import ROOT, STUB, run

WHEEL = DIST / f"libplace-{VERSION}-py3-none-manylinux_2_28_{platform.machine()}.whl"
SOURCES = (
    WHEEL,
    DIST / f"libplace-{VERSION}.tar.gz",
    f"git+file://{ROOT}#subdirectory=scripts/python",
)
slow = unittest.skipUnless(INSTALLERS, "needs --all")


class Wheel(unittest.TestCase):
    def folder(self):
        return Path(self.enterContext(tempfile.TemporaryDirectory()))

    def check(self, folder):
        placectl = folder / "bin/placectl"
        self.assertEqual(placectl.read_bytes()[:4], b"\x7fELF")
        self.assertIn(VERSION, run([placectl, "--version"]).stdout)
        library = Path(run([placectl, "run", "--", "printenv", "LD_PRELOAD"]).stdout.strip())
        self.assertTrue(library.is_relative_to(folder.resolve()), library)
        check_main_job((placectl, "run", "--", STUB), {"PLACE_HOST_CPUS": "off"})

    def check_pip(self, source):
        folder = self.folder()
        run([sys.executable, "-m", "venv", folder], timeout=600)
        run([folder / "bin/pip", "install", source], cwd=folder, timeout=1800)
        self.check(folder)
        foreign.check_all(folder / "bin/placectl")
        foreign.check_old_glibc(folder / "bin/placectl")
        run([folder / "bin/pip", "uninstall", "-y", "libplace"])
        self.assertEqual([*folder.glob("bin/placectl"), *folder.glob("lib/libplace*")], [])

    def test_pip(self):
        self.check_pip(WHEEL)

    def test_no_dependency_and_no_python(self):
        with zipfile.ZipFile(WHEEL) as wheel:
            self.assertNotIn(b"\nRequires-", wheel.read(f"libplace-{VERSION}.dist-info/METADATA"))
            self.assertEqual([name for name in wheel.namelist() if name.endswith(".py")], [])

    @slow
    def test_pip_from_source(self):
        for source in SOURCES[1:]:
            with self.subTest(source=source):
                self.check_pip(source)

    @slow
    def test_uv_and_pipx(self):
        for tool, prefix in (("uv tool", "UV_TOOL"), ("pipx", "PIPX")):
            for source in SOURCES:
                with self.subTest(tool=tool, source=source):
                    folder = self.folder()
                    env = {f"{prefix}_{name}": folder / "home" for name in ("DIR", "HOME")}
                    env |= {f"{prefix}_BIN_DIR": folder / "bin"}
                    env |= {"PATH": f"{INSTALLERS}:{os.environ['PATH']}"}
                    run([*tool.split(), "install", source], env, cwd=folder, timeout=1800)
                    self.check(folder)
