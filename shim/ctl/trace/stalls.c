/* Loads stalls.bpf.c. libbpf is opened at run time, so that placectl starts where it is missing. */
#include "shim/ctl/trace/stalls.h"

#include "shim/ctl/common/cli.h"
#include "shim/ctl/process/tasks.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

__asm__(".pushsection .rodata\n"
        ".balign 8\n"
        "stalls_object: .incbin \"" STALLS_OBJECT "\"\n"
        "stalls_object_end:\n"
        ".popsection");
extern const char stalls_object[] __attribute__((visibility("hidden")));
extern const char stalls_object_end[] __attribute__((visibility("hidden")));

// clang-format off
#define LIBBPF(ROW) \
    ROW(libbpf_set_print) ROW(bpf_object__open_mem) ROW(bpf_object__load) ROW(bpf_object__close) \
    ROW(bpf_object__find_map_by_name) ROW(bpf_object__find_map_fd_by_name) ROW(bpf_object__next_program) \
    ROW(bpf_map__set_initial_value) ROW(bpf_program__attach) ROW(bpf_link__destroy) \
    ROW(bpf_map_update_elem) ROW(bpf_map_delete_elem) ROW(bpf_map_lookup_elem) \
    ROW(ring_buffer__new) ROW(ring_buffer__consume) ROW(ring_buffer__free)
// clang-format on

static struct {
#define POINTER(name) __typeof__(name) *(name);
    LIBBPF(POINTER)
} libbpf;

static struct {
    struct bpf_object *object;
    struct bpf_link *link;
    struct ring_buffer *ring;
    stall_handler *handler;
} tracer;

static bool open_libbpf(void) {
    void *library = dlopen("libbpf.so.1", RTLD_NOW);
    bool whole = library;
#define FIND(name) whole = whole && (libbpf.name = (__typeof__(&name))dlsym(library, #name));
    LIBBPF(FIND)
    return whole;
}

static int map_fd(const char *name) {
    return libbpf.bpf_object__find_map_fd_by_name(tracer.object, name);
}

static int on_record(void *context, void *record, size_t size) {
    if (size >= sizeof(struct stall))
        tracer.handler(record, context);
    return 0;
}

static bool load(void *context) {
    struct stall_filter filter = {(unsigned)tasks_namespace(0, "pid")};
    libbpf.libbpf_set_print(NULL);
    tracer.object = libbpf.bpf_object__open_mem(
        stalls_object, (uintptr_t)stalls_object_end - (uintptr_t)stalls_object, NULL);
    struct bpf_map *constants =
        tracer.object ? libbpf.bpf_object__find_map_by_name(tracer.object, ".rodata") : NULL;
    return constants && !libbpf.bpf_map__set_initial_value(constants, &filter, sizeof filter) &&
           !libbpf.bpf_object__load(tracer.object) &&
           (tracer.link =
                libbpf.bpf_program__attach(libbpf.bpf_object__next_program(tracer.object, NULL))) &&
           (tracer.ring = libbpf.ring_buffer__new(map_fd("stalls"), on_record, context, NULL));
}

const char *stalls_open(stall_handler *handler, void *context) {
    tracer.handler = handler;
    if (!open_libbpf())
        return "libbpf 1.0 or later is not installed (package libbpf1)";
    if (access("/sys/kernel/btf/vmlinux", R_OK))
        return "this kernel has no BTF (/sys/kernel/btf/vmlinux)";
    if (load(context))
        return NULL;
    if (errno == EPERM || errno == EACCES)
        return "BPF needs root, or CAP_BPF and CAP_PERFMON";
    return cli_format("the kernel did not take the BPF program (%s)", strerror(errno));
}

void stalls_watch(int tid, bool watched) {
    struct stall none = {0};
    if (watched)
        libbpf.bpf_map_update_elem(map_fd("watched"), &tid, &none, BPF_NOEXIST);
    else
        libbpf.bpf_map_delete_elem(map_fd("watched"), &tid);
}

void stalls_drain(void) {
    libbpf.ring_buffer__consume(tracer.ring);
}

uint64_t stalls_close(void) {
    int zero = 0;
    uint64_t lost = 0;
    libbpf.bpf_link__destroy(tracer.link);
    stalls_drain();
    libbpf.bpf_map_lookup_elem(map_fd("lost"), &zero, &lost);
    libbpf.ring_buffer__free(tracer.ring);
    libbpf.bpf_object__close(tracer.object);
    return lost;
}
