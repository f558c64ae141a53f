"""The image's files, delivered into root folders like those of other images."""

import hashlib
import json
import os
import re
import shutil
import tarfile
import tempfile
import unittest
from pathlib import Path

from shipped import DIST, INSTALLERS, VERSION, check_main_job
from support import STUB, run

ARCHIVE = DIST / "libplace-image.tar"
HELLO = '#include <stdio.h>\nint main(void) { return puts("hello") < 0; }'
THREADED = """#include <pthread.h>
#include <stdio.h>
static void *greet(void *text) { return puts(text), NULL; }
int main(void) {
    pthread_t thread;
    return pthread_create(&thread, NULL, greet, "hello") || pthread_join(thread, NULL);
}"""
PROBING = """#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#pragma weak pthread_create
#pragma weak dlsym
int main(void) {
    pthread_t thread;
    if (pthread_create && !pthread_create(&thread, NULL, NULL, NULL))
        return 1;
    return (dlsym && dlsym(NULL, "x")) || puts("hello") < 0;
}"""
# The library names a variable that it does not know, and so shows that it has started.
PROBE = {"PLACE_PROBE": "1"}


def read_blob(archive, blob):
    data = archive.extractfile(f"blobs/{blob['digest'].replace(':', '/')}").read()
    assert blob["digest"] == f"sha256:{hashlib.sha256(data).hexdigest()}"
    assert blob["size"] == len(data)
    return data


def unpack(architecture, root):
    with tarfile.open(ARCHIVE) as archive:
        (image,) = json.load(archive.extractfile("index.json"))["manifests"]
        images = json.loads(read_blob(archive, image)).get("manifests", [image])
        (image,) = (each for each in images if each["platform"]["architecture"] == architecture)
        (layer,) = json.loads(read_blob(archive, image))["layers"]
        with tempfile.NamedTemporaryFile(buffering=0) as file:
            file.write(read_blob(archive, layer))
            run(["tar", "-xf", file.name, "-C", root])
    return layer["size"]


def inside(root, *command):
    enter = """set -e
        for each in proc sys; do mkdir -p "$0/$each"; mount --rbind /$each "$0/$each"; done
        exec unshare --root "$0" "$@"
    """
    return ["unshare", "--map-root-user", "--mount", "sh", "-c", enter, root, *command]


def against(sysroot):
    options = ("--sysroot={}", "-B{}/usr/lib64", "-L{}/usr/lib64", "-L{}/lib64")
    return [option.format(sysroot) for option in options]


def add(root, file, path):
    target = root / str(path).lstrip("/")
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(file, target)


class Image(unittest.TestCase):
    def setUp(self):
        if run(["unshare", "--map-root-user", "--mount", "true"], status=None).returncode:
            self.skipTest("needs user namespaces")
        self.image, self.root = self.folder(), self.folder()
        self.size = unpack("amd64", self.image)
        (self.image / "mnt").mkdir()
        run(inside(self.image, "/deliver", "/libplace", "/mnt"))
        shutil.copytree(self.image / "mnt", self.root / "libplace")
        add(self.root, self.image / "mnt/ld.so.preload", "etc/ld.so.preload")

    def folder(self):
        return Path(self.enterContext(tempfile.TemporaryDirectory()))

    def add_glibc(self, sysroot, loader="ld-linux-x86-64.so.2", folder="lib64"):
        add(self.root, f"{sysroot}/usr/bin/getconf", "getconf")
        add(self.root, f"{sysroot}/lib64/{loader}", f"{folder}/{loader}")
        for name in ("libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1"):
            add(self.root, f"{sysroot}/lib64/{name}", f"lib64/{name}")

    def add_hello(self, *compiler, source=HELLO):
        (self.root / "hello.c").write_text(source)
        run([*compiler, "hello.c", "-o", "hello"], cwd=self.root)

    def assert_as_before(self, output, *command):
        done = run(inside(self.root, *command), PROBE)
        self.assertEqual((done.stdout, done.stderr), (output, ""))

    def test_small_and_needs_nothing_else(self):
        self.assertLess(self.size, 5 << 20)
        self.assertIn(VERSION, run(inside(self.image, "/libplace/placectl", "--version")).stdout)
        metrics = run(inside(self.image, "/libplace/placectl", "metrics")).stdout
        self.assertIn("\nlibplace_engines ", metrics)

    def test_delivering_again_replaces_the_files(self):
        with open(self.image / "mnt/libplace.so", "rb") as in_use:
            run(inside(self.image, "/deliver", "/libplace", "/mnt"))
            self.assertEqual(os.fstat(in_use.fileno()).st_nlink, 0)
        run(["diff", "-r", self.image / "libplace", self.image / "mnt"])
        failed = run(inside(self.image, "/deliver", "/libplace", "/missing"), status=1)
        self.assertIn("cannot open /missing", failed.stderr)

    def test_main_job_with_its_own_preload_and_only_the_libraries_that_it_needs(self):
        add(self.root, STUB, "stub-engine")
        for path in re.findall(r"(/\S+) \(0x", run(["ldd", STUB]).stdout):
            add(self.root, path, path)
        self.add_hello("cc", "-shared", "-fPIC")

        def check(stub):
            self.assertIn("/hello\n", Path(f"/proc/{stub.pid}/maps").read_text())
            settings = run([self.image / "libplace/placectl", "set", stub.pid]).stdout.split()
            for setting in ("THREADS=auto", "WAIT=auto", "AUX_CPUS=auto", "HOST_CPUS=off"):
                self.assertIn(f"PLACE_{setting}", settings)

        env = {"LD_PRELOAD": "/hello", "PLACE_DEFAULT": "auto", "PLACE_HOST_CPUS": "off"}
        check_main_job(inside(self.root, "/stub-engine"), env, check)

    def test_glibc_2_28_gets_the_library(self):
        self.add_glibc(os.environ["GLIBC_2_28"])
        done = run(inside(self.root, "/getconf", "GNU_LIBC_VERSION"), PROBE)
        self.assertEqual(done.stdout, "glibc 2.28\n")
        self.assertIn("PLACE_PROBE", done.stderr)
        log = run(inside(self.root, "/getconf", "PAGESIZE"), {"LD_DEBUG": "bindings"}).stderr
        self.assertRegex(log, r"libplace.so \S+ to /lib64/libpthread.so.0 ")
        self.assertRegex(log, r"libplace.so \S+ to /lib64/libdl.so.2 .*`dlvsym'")
        self.assertRegex(log, r"to /libplace/libplace.so .*`sysconf'")

    def test_glibc_2_28_without_the_libraries_that_its_program_lacks_runs_as_before(self):
        sysroot = os.environ["GLIBC_2_28"]
        for missing in (["libdl.so.2"], ["libpthread.so.0"], ["libdl.so.2", "libpthread.so.0"]):
            self.add_glibc(sysroot)
            for name in missing:
                (self.root / "lib64" / name).unlink()
            self.assert_as_before(f"{os.cpu_count()}\n", "/getconf", "_NPROCESSORS_ONLN")

    def test_threads_start_without_libdl(self):
        sysroot = os.environ["GLIBC_2_28"]
        self.add_glibc(sysroot)
        (self.root / "lib64/libdl.so.2").unlink()
        self.add_hello("cc", "-pthread", *against(sysroot), source=THREADED)
        self.assert_as_before("hello\n", "/hello")

    def test_program_that_probes_for_missing_libraries_runs_as_before(self):
        sysroot = os.environ["GLIBC_2_28"]
        self.add_glibc(sysroot)
        for name in ("libdl.so.2", "libpthread.so.0"):
            (self.root / "lib64" / name).unlink()
        self.add_hello("cc", *against(sysroot), source=PROBING)
        self.assert_as_before("hello\n", "/hello")

    def test_its_placectl_starts_a_program_that_has_only_libc(self):
        self.add_hello("cc")
        for path in re.findall(r"(/\S+) \(0x", run(["ldd", self.root / "hello"]).stdout):
            add(self.root, path, path)
        done = run(inside(self.root, "/libplace/placectl", "run", "--", "/hello"))
        self.assertEqual((done.stdout, done.stderr), ("hello\n", ""))

    def test_older_glibc_runs_as_before(self):
        self.add_glibc(os.environ["GLIBC_2_17"])
        self.assert_as_before("glibc 2.17\n", "/getconf", "GNU_LIBC_VERSION")

    def test_musl_runs_as_before(self):
        self.add_hello("musl-gcc")
        add(self.root, "/lib/ld-musl-x86_64.so.1", "lib/ld-musl-x86_64.so.1")
        self.assert_as_before("hello\n", "/hello")

    def test_static_program_runs_as_before(self):
        self.add_hello("cc", "-static")
        self.assert_as_before("hello\n", "/hello")

    @unittest.skipUnless(INSTALLERS, "needs --all")
    def test_aarch64(self):
        unpack("arm64", self.root)
        self.add_glibc(os.environ["GLIBC_2_28_AARCH64"], "ld-linux-aarch64.so.1", "lib")
        add(self.root, shutil.which("qemu-aarch64-static"), "qemu")
        self.assertIn(
            VERSION, run(inside(self.root, "/qemu", "/libplace/placectl", "--version")).stdout
        )
        self.assertIn(
            "PLACE_PROBE", run(inside(self.root, "/qemu", "/getconf", "PAGESIZE"), PROBE).stderr
        )
