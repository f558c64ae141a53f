/* System calls that the calling thread, and those that it starts, may no longer make. */
#include "tests/preload/harness.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>

static void add_filter(unsigned call, unsigned on_match, unsigned otherwise) {
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, on_match),
        BPF_STMT(BPF_RET | BPF_K, otherwise),
    };
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, filter}))
        skip("no seccomp here");
}

void forbid(unsigned call, unsigned action) {
    add_filter(call, action, SECCOMP_RET_ALLOW);
}

void allow_only(unsigned call) {
    add_filter(call, SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS);
}
