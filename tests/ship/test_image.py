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

from programs import foreign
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
# What the recipes and the manifests add to a container's environment.
DELIVERY = {"LD_AUDIT": "/libplace/start.so"}
REPORT = r"""#include <elf.h>
#include <stdio.h>
#include <sys/prctl.h>
extern __thread char large[];
int main(int argc, char **argv, char **env) {
    prctl(PR_GET_NAME, large);
    puts(large);
    while (*argv)
        printf("[%s]", *argv++);
    while (*env)
        printf("\n%s", *env++);
    /* As Go's runtime does. */
    while (*++argv)
        continue;
    for (Elf64_auxv_t *entry = (void *)(argv + 1); entry->a_type; entry++)
        if (entry->a_type == AT_PAGESZ)
            printf("\npages of %lu", entry->a_un.a_val);
    return 0;
}"""
# It has more thread-local bytes than a loader in auditing mode has room for.
LARGE = """#include <stdlib.h>
__thread char large[1 << 16] __attribute__((tls_model("initial-exec")));
__attribute__((constructor)) static void start(void) {
    if (getenv("EMPTY"))
        setenv("EARLY", "1", large[0]);
}"""
# It takes over a launch function through dlsym, as libraries that limit a GPU do.
LIMITER = r"""#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
static int refuse(void) { return puts("limited"), 2; }
void *dlsym(void *handle, const char *name) {
    void *(*next)(void *, const char *) = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
    return strcmp(name, "cuLaunchKernel") ? next(handle, name) : refuse;
}
int cuGraphLaunch(void) { return refuse(); }"""
LAUNCHING = """#include <dlfcn.h>
int cuGraphLaunch(void *, void *);
int main(void) {
    int (*launch)(void) = dlsym(dlopen("/libcuda.so.1", RTLD_NOW), "cuLaunchKernel");
    return launch() != 2 || cuGraphLaunch(0, 0) != 2;
}"""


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


def inside(root, *command, env=None):
    """`env` is for the command alone, as a container's is."""
    enter = """set -e
        for each in proc sys; do mkdir -p "$0/$each"; mount --rbind /$each "$0/$each"; done
        exec unshare --root "$0" "$@"
    """
    if env:
        shutil.copy(shutil.which("busybox"), root / "env")
        command = ("/env", *(f"{name}={value}" for name, value in env.items()), *command)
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
        (self.root / "etc").mkdir()

    def folder(self):
        return Path(self.enterContext(tempfile.TemporaryDirectory()))

    def add_glibc(self, sysroot, loader="ld-linux-x86-64.so.2", folder="lib64"):
        add(self.root, f"{sysroot}/usr/bin/getconf", "getconf")
        add(self.root, f"{sysroot}/lib64/{loader}", f"{folder}/{loader}")
        for name in ("libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1"):
            add(self.root, f"{sysroot}/lib64/{name}", f"lib64/{name}")

    def add_hello(self, *compiler, source=HELLO, name="hello"):
        (self.root / "hello.c").write_text(source)
        run([compiler[0], "hello.c", *compiler[1:], "-o", name], cwd=self.root)

    def add_libraries(self, program):
        for path in re.findall(r"(/\S+) \(0x", run(["ldd", program]).stdout):
            add(self.root, path, path)

    def start(self, *command, env=None):
        return run(inside(self.root, *command, env=DELIVERY | PROBE | (env or {})))

    def assert_as_before(self, output, *command):
        done = self.start(*command)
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

    def test_main_job_with_its_own_preloads_and_only_the_libraries_that_it_needs(self):
        add(self.root, STUB, "stub-engine")
        self.add_libraries(STUB)
        for name in ("by-variable", "by-file"):
            self.add_hello("cc", "-shared", "-fPIC", name=name)
        (self.root / "etc/ld.so.preload").write_text("/by-file\n")

        def check(stub):
            for name in ("by-variable", "by-file"):
                self.assertIn(f"/{name}\n", Path(f"/proc/{stub.pid}/maps").read_text())
            settings = run([self.image / "libplace/placectl", "set", stub.pid]).stdout.split()
            for setting in ("THREADS=auto", "WAIT=auto", "AUX_CPUS=auto", "HOST_CPUS=off"):
                self.assertIn(f"PLACE_{setting}", settings)

        env = {"LD_PRELOAD": "/by-variable", "PLACE_DEFAULT": "auto", "PLACE_HOST_CPUS": "off"}
        check_main_job(inside(self.root, "/stub-engine", env=DELIVERY | env), {}, check)

    def test_gpu_limiter_in_the_preload_file_still_gets_each_launch(self):
        driver = "int cuLaunchKernel(void) { return 0; } int cuGraphLaunch(void) { return 0; }"
        self.add_hello("cc", "-shared", "-fPIC", source=driver, name="libcuda.so.1")
        self.add_hello("cc", "-shared", "-fPIC", source=LIMITER, name="limiter.so")
        self.add_hello("cc", "./libcuda.so.1", source=LAUNCHING)
        self.add_libraries("/bin/true")
        (self.root / "etc/ld.so.preload").write_text("/limiter.so\n")
        done = self.start("/hello", env={"PLACE_DEFAULT": "auto"})
        self.assertEqual(done.stdout, "limited\n" * 2)
        self.assertIn("PLACE_PROBE", done.stderr)

    def test_command_keeps_its_name_arguments_and_variables(self):
        self.add_hello("cc", "-shared", "-fPIC", source=LARGE, name="large.so")
        self.add_hello("cc", "./large.so", source=REPORT)
        self.add_libraries("/bin/true")
        (self.root / "alias").symlink_to("hello")
        for name, line in (("script", "/hello one option"), ("nested", "/script")):
            (self.root / name).write_text(f"#!{line}\n")
            (self.root / name).chmod(0o755)
        loader = ("/lib64/ld-linux-x86-64.so.2", "--argv0", "other", "/hello")
        own = {"PATH": "/", "LD_PRELOAD": "/large.so", "ASAN_OPTIONS": "help=0", "EMPTY": ""}
        for command in (["alias"], ["./script"], ["/nested", "/nested"], loader):
            for env in (own, {"PATH": "/"}):
                with self.subTest(command=command, env=env):
                    words = (*command, "", "two words", "x" * 100000)
                    placed = self.start(*words, env=env)
                    plain = run(inside(self.root, *words, env=PROBE | env)).stdout
                    self.assertCountEqual(
                        placed.stdout.splitlines(),
                        [*plain.splitlines(), "LD_AUDIT=/libplace/start.so"],
                    )
                    self.assertEqual(placed.stderr.count("PLACE_PROBE"), 1)

    def test_entry_point_that_preloads_unless_something_is_preloaded(self):
        self.add_hello("cc", "-shared", "-fPIC", name="allocator.so")
        for program in ("/bin/bash", "/bin/cat"):
            add(self.root, program, program)
            self.add_libraries(program)
        script = 'export LD_PRELOAD="${LD_PRELOAD-/allocator.so}"; /bin/cat /proc/self/maps'
        maps = self.start("/bin/bash", "-c", script).stdout
        self.assertIn("/allocator.so\n", maps)
        self.assertIn("/libplace/libplace.so\n", maps)

    def test_other_auditors_stay(self):
        auditor = """#include <unistd.h>
            unsigned la_version(unsigned version) { return write(1, "audited\\n", 8), version; }"""
        self.add_hello("cc", "-shared", "-fPIC", source=auditor, name="own.so")
        add(self.root, "/usr/bin/printenv", "printenv")
        self.add_libraries("/usr/bin/printenv")
        # An auditor's own C library looks for the loader by its name.
        add(self.root, "/lib64/ld-linux-x86-64.so.2", "lib/ld-linux-x86-64.so.2")
        both = "/libplace/start.so:/own.so"
        done = self.start("/printenv", "LD_AUDIT", env={"LD_AUDIT": both})
        self.assertEqual(done.stdout, f"audited\n{both}\n")
        self.assertIn("PLACE_PROBE", done.stderr)

    def test_starter_that_cannot_act_lets_the_program_run(self):
        unknown_path = {"LD_AUDIT": "/libplace//start.so"}
        for version in ("2.17", "2.28"):
            self.add_glibc(os.environ[f"GLIBC_{version.replace('.', '_')}"])
            done = self.start("/getconf", "GNU_LIBC_VERSION", env=unknown_path)
            self.assertEqual((done.stdout, done.stderr), (f"glibc {version}\n", ""))

    def test_address_sanitizer_runs(self):
        self.add_hello("gcc", "-fsanitize=address", source=HELLO + "\n" + foreign.OWN_OPTIONS)
        self.add_libraries(self.root / "hello")
        self.assertEqual(self.start("/hello").stdout, "hello\n")

    def test_its_placectl_runs_foreign_programs_from_any_folder(self):
        foreign.check_all(self.image / "libplace/placectl")
        foreign.check_old_glibc(self.image / "libplace/placectl")

    def test_recipe_of_0_3_still_gets_the_library(self):
        self.add_glibc(os.environ["GLIBC_2_28"])
        add(self.root, self.root / "libplace/ld.so.preload", "etc/ld.so.preload")
        self.assertIn("PLACE_PROBE", run(inside(self.root, "/getconf", "PAGESIZE"), PROBE).stderr)

    def test_glibc_2_28_gets_the_library(self):
        self.add_glibc(os.environ["GLIBC_2_28"])
        done = self.start("/getconf", "GNU_LIBC_VERSION")
        self.assertEqual(done.stdout, "glibc 2.28\n")
        self.assertIn("PLACE_PROBE", done.stderr)
        log = self.start("/getconf", "PAGESIZE", env={"LD_DEBUG": "bindings"}).stderr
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
        self.add_libraries(self.root / "hello")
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
        # Without binfmt_misc an emulated program cannot execute another, so the trace has to tell.
        traced = self.start("/qemu", "-strace", "/getconf", "PAGESIZE").stderr
        self.assertIn('execve("/getconf",{"/getconf","PAGESIZE",NULL})', traced)
        gate = {"LD_PRELOAD": "/libplace/libplace-gate.so"} | PROBE
        done = run(inside(self.root, "/qemu", "/getconf", "PAGESIZE", env=gate))
        self.assertIn("PLACE_PROBE", done.stderr)
