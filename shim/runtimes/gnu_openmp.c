/* GNU OpenMP, of which a process may have several copies.
 *
 * The count. Its constructor takes the default count from the mask that it is given. Since GCC 13
 * it reads OMP_NUM_THREADS without getenv, so a narrower mask is the one way in for every version.
 * omp_get_num_procs counts the same mask, and so agrees with the default, as it would under
 * taskset.
 *
 * Waiting. An idle worker spins as many turns as one word in the library's data says, and reads it
 * anew for each wait. With more threads than its first mask had CPUs, it goes by a second word, and
 * hardly spins. So if we narrowed that mask and the team fits the true one, the second word is set
 * to the first. */
#include "shim/runtimes/inductor.h"
#include "shim/runtimes/openmp.h"

#include <string.h>
#include <sys/param.h>

enum { COPY_LIMIT = 16, DEFAULT_SPINS = 300000, THROTTLED_SPINS = 100 };
#define BRIEF_SPIN (NS_PER_MS / 2)

static struct copy {
    _Atomic uintptr_t base;
    atomic_int shown_cpus; /* 0 unless its default count has been lowered */
    atomic_bool attached;
    struct spin_word spins, throttled_spins;
} copies[COPY_LIMIT];

/* NULL if there is no room. */
static struct copy *find_copy(const struct object *library, bool *is_new) {
    for (struct copy *copy = copies; copy < copies + COPY_LIMIT; copy++) {
        uintptr_t found = 0;
        *is_new = atomic_compare_exchange_strong(&copy->base, &found, library->base);
        if (*is_new || found == library->base)
            return copy;
    }
    return NULL;
}

/* If the user has told it to bind its threads, it would make its places from the narrowed mask. */
static int choose_default(int cpus) {
    if (!team_is_bound_by_openmp() && !openmp_keeps_default(RUNTIME_GNU_OPENMP))
        return team_fit(RUNTIME_GNU_OPENMP, cpus, inductor_avoided_counts()).count;
    return cpus;
}

static void answer_mask(const struct object *library, cpu_set_t *mask, size_t size) {
    bool is_new;
    struct copy *copy = find_copy(library, &is_new);
    int cpus = CPU_COUNT_S(size, mask);
    if (is_new) {
        int count = choose_default(cpus);
        copy->shown_cpus = count < cpus ? count : 0;
    }
    int surplus = copy && copy->shown_cpus ? cpus - copy->shown_cpus : 0;
    for (size_t cpu = size * 8; surplus > 0 && cpu-- > 0;) {
        surplus -= CPU_ISSET_S(cpu, size, mask);
        CPU_CLR_S(cpu, size, mask);
    }
}

/* The words have no symbols. Each is the only one in the library's data that has its default's
 * value. If there is no such word, or more than one, the result is NULL. */
static _Atomic uint64_t *find_word(const struct object *library, uint64_t value) {
    _Atomic uint64_t *found = NULL;
    int count = 0;
    for (const Elf64_Phdr *part = library->segments;
         part < library->segments + library->segment_count; part++) {
        if (part->p_type != PT_LOAD || !(part->p_flags & PF_W))
            continue;
        /* The word has no initial value, so it lies past the part that the file holds. */
        uintptr_t low = library->base + part->p_vaddr;
        for (uintptr_t at = (low + part->p_filesz + 7) & ~(uintptr_t)7;
             at + 8 <= low + part->p_memsz; at += 8) {
            if (*(_Atomic uint64_t *)at == value) {
                found = (_Atomic uint64_t *)at;
                count++;
            }
        }
    }
    return count == 1 ? found : NULL;
}

/* Each turn has a pause instruction, which takes from 1 to 160 cycles, so the turns are timed. The
 * lower bound is for a measurement that was interrupted. */
static uint64_t count_brief_spins(void) {
    enum { TURNS = 200 };
    int64_t start = clock_now();
    for (int turn = 0; turn < TURNS; turn++)
        adapter_pause();
    int64_t spins = BRIEF_SPIN * TURNS / (clock_now() - start + 1);
    return (uint64_t)MAX(DEFAULT_SPINS / 30, MIN(spins, DEFAULT_SPINS));
}

static void take_over_waiting(struct copy *copy, const struct object *library) {
    uint64_t brief = count_brief_spins();
    copy->spins = (struct spin_word){find_word(library, DEFAULT_SPINS),
                                     {[IDLE_SPINS] = DEFAULT_SPINS,
                                      [IDLE_SPINS_BRIEFLY] = brief,
                                      [IDLE_SPINS_BARELY] = brief * BARE_SPIN / BRIEF_SPIN},
                                     .most_unless_pool_fits = DEFAULT_SPINS};
    copy->throttled_spins = copy->spins;
    copy->throttled_spins.address = copy->shown_cpus ? find_word(library, THROTTLED_SPINS) : NULL;
    copy->throttled_spins.most_unless_pool_fits = THROTTLED_SPINS;
    if (!copy->spins.address) {
        team_leave_waiting(RUNTIME_GNU_OPENMP, "its spin count is not the usual one, as on Intel's "
                                               "hybrid CPUs, where it hardly spins anyway");
        return;
    }
    team_add_spin_word(RUNTIME_GNU_OPENMP, &copy->spins);
    if (copy->throttled_spins.address)
        team_add_spin_word(RUNTIME_GNU_OPENMP, &copy->throttled_spins);
}

static void attach(const struct loaded *own) {
    bool is_new;
    if (!objects_symbol(&own->object, "GOMP_parallel") || !adapter_keep_loaded(&own->object))
        return;
    struct copy *copy = find_copy(&own->object, &is_new);
    if (copy && !atomic_exchange(&copy->attached, true) &&
        openmp_may_set_waiting(RUNTIME_GNU_OPENMP))
        take_over_waiting(copy, &own->object);
}

static void before_set_count(struct import_call *call) {
    team_report_count(RUNTIME_GNU_OPENMP, (int)call->arguments[0]);
}

static import_handler *intercept(const char *name, enum runtime_id caller) {
    (void)caller;
    return strcmp(name, "omp_set_num_threads") ? NULL : before_set_count;
}

const struct adapter gnu_openmp_adapter = {.watches_while_off = true,
                                           .attach = attach,
                                           .intercept = intercept,
                                           .answer_mask = answer_mask};
