#include "shim/core/board.h"

#include "plan/base/text.h"
#include "shim/base/cgroup.h"
#include "shim/base/kernel.h"

#include <limits.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/shm.h>

#define SEARCH_PERIOD (1000 * NS_PER_MS)
/* Each look pulls the siblings' slots out of their caches, so short calls share one. */
#define LOOK_PERIOD (NS_PER_MS / 5)

enum { NO_SEGMENT = INT_MAX, SEGMENT_MODE = 0600, BOARD_BYTES = 4096 };

struct board {
    _Atomic uint64_t key;
    /* The last slot is for those that got no number among the peers. Nobody reads it. */
    struct slot {
        _Alignas(64) _Atomic uint32_t calls;
        atomic_int demand;
    } slots[SIBLING_LIMIT + 1];
};

_Atomic uint32_t *_Atomic board_counter;

/* Engine threads use the board without a lock, so its address never changes and is never unmapped.
 * Joining and leaving put another page there. */
static struct board *board;
static atomic_int shared_cpus;

/* Only the thread that sweeps uses this. */
static struct {
    int segment;
    uint64_t key, peers_hash;
    int64_t next_search;
} member = {.segment = NO_SEGMENT};

static struct {
    atomic_flag is_taken; /* by the one thread that is updating `watch` */
    _Atomic int64_t next;
    atomic_int room;
    struct sibling_watch watch;
} look;

/* This runs in a fork handler too, where another library's mmap might still be locked. */
static void *map_blank_page(void) {
    long page = KERNEL(SYS_mmap, NULL, BOARD_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return page < 0 ? NULL : (void *)page;
}

/* Another thread sees the old page or the new one, and never a hole. */
static bool move_into_place(void *page) {
    long result =
        KERNEL(SYS_mremap, page, BOARD_BYTES, BOARD_BYTES, MREMAP_MAYMOVE | MREMAP_FIXED, board);
    if (result < 0)
        KERNEL(SYS_munmap, page, BOARD_BYTES);
    return result >= 0;
}

static void put_blank_page(void) {
    board_counter = NULL;
    member.segment = NO_SEGMENT;
    void *blank = map_blank_page();
    if (blank)
        move_into_place(blank);
}

void board_leave(void) {
    if (member.segment != NO_SEGMENT)
        put_blank_page();
}

void board_forget(void) {
    if (board)
        put_blank_page();
    atomic_flag_clear(&look.is_taken);
}

/* What siblings have in common, or 0 if that is unknown. The priority is a part of it, so that a
 * niced job does not make a service give way. */
static uint64_t find_key(uint64_t peers_hash) {
    pid_t pid = kernel_pid();
    uint64_t cgroup = cgroup_identify();
    uint64_t facts[] = {peers_hash, cgroup, (uint64_t)KERNEL(SYS_getpriority, PRIO_PROCESS, pid),
                        (uint64_t)KERNEL(SYS_sched_getscheduler, pid)};
    return cgroup ? text_hash(TEXT_HASH_START, (const char *)facts, sizeof facts) : 0;
}

/* The size depends on the key, so that a search can skip other boards without attaching them. */
static size_t size_for(uint64_t key) {
    return sizeof(struct board) + key % (BOARD_BYTES - sizeof(struct board));
}

static struct board *attach(int segment) {
    long address = KERNEL(SYS_shmat, segment, NULL, 0);
    return address < 0 ? NULL : (struct board *)address;
}

static void join_if_ours(int segment, struct board *page) {
    if (page && page->key != member.key)
        KERNEL(SYS_shmdt, page);
    else if (page && move_into_place(page))
        member.segment = segment;
}

/* Two siblings may each make a board at the same time, so all move to the one with the lowest id.
 */
static void search(void) {
    struct shm_info info;
    long last = KERNEL(SYS_shmctl, 0, SHM_INFO, &info), user = KERNEL(SYS_geteuid);
    for (long index = 0; index <= last; index++) {
        struct shmid_ds found;
        int segment = (int)KERNEL(SYS_shmctl, index, SHM_STAT, &found);
        if (segment >= 0 && segment < member.segment && found.shm_segsz == size_for(member.key) &&
            found.shm_perm.cuid == user && found.shm_perm.uid == user &&
            found.shm_perm.mode == (SEGMENT_MODE | SHM_DEST))
            join_if_ours(segment, attach(segment));
    }
}

/* A process that is killed between shmget and IPC_RMID leaves an empty segment behind. */
static void create(void) {
    int segment = (int)KERNEL(SYS_shmget, IPC_PRIVATE, size_for(member.key), SEGMENT_MODE);
    if (segment < 0)
        return;
    struct board *page = attach(segment);
    KERNEL(SYS_shmctl, segment, IPC_RMID, NULL);
    if (page)
        page->key = member.key;
    join_if_ours(segment, page);
}

/* The key is worked out each time, since a process can be moved to another cgroup. */
static void find_board(uint64_t peers_hash) {
    uint64_t key = find_key(peers_hash);
    if (key != member.key)
        board_leave();
    member.key = key;
    member.peers_hash = peers_hash;
    member.next_search = clock_now() + SEARCH_PERIOD;
    if (!key || (!board && !(board = map_blank_page())))
        return;
    search();
    if (member.segment == NO_SEGMENT)
        create();
}

void board_follow(const struct peers *peers, int demand) {
    if (!demand || !kernel_may_share_memory()) {
        board_counter = NULL;
        return;
    }
    /* An idle process keeps its slot, so that siblings see the first request after a pause. */
    if (!peers->fd || (!peers->others && member.segment == NO_SEGMENT))
        return;
    if (peers->hash != member.peers_hash || clock_now() >= member.next_search)
        find_board(peers->hash);
    if (member.segment == NO_SEGMENT)
        return;
    shared_cpus = peers->cpus;
    board->slots[peers->slot].demand = demand;
    board_counter = &board->slots[peers->slot].calls;
}

static void take_look(const _Atomic uint32_t *own, int64_t now) {
    struct sibling siblings[SIBLING_LIMIT];
    int own_slot = SIBLING_LIMIT;
    for (int i = 0; i < SIBLING_LIMIT; i++) {
        siblings[i] = (struct sibling){board->slots[i].calls, board->slots[i].demand};
        own_slot = &board->slots[i].calls == own ? i : own_slot;
    }
    look.room = siblings_observe(&look.watch, siblings, own_slot, shared_cpus, now);
    look.next = now + LOOK_PERIOD;
}

int board_room(void) {
    const _Atomic uint32_t *own = board_counter;
    if (!own)
        return 0;
    int64_t now = clock_now();
    if (now >= look.next && !atomic_flag_test_and_set(&look.is_taken)) {
        take_look(own, now);
        atomic_flag_clear(&look.is_taken);
    }
    return look.room;
}
