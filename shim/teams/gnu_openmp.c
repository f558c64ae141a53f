/* GNU OpenMP, of which a process may have several copies.
 *
 * Its constructor takes the default count from the first mask that it reads. Since GCC 13 it reads
 * OMP_NUM_THREADS without getenv, so a narrower mask is the one way in for every version. An idle
 * worker spins as often as one word says, which it reads anew for each wait.
 *
 * With more threads than that mask has CPUs, it goes by a second word, and hardly spins. So if we
 * narrowed the mask and the team fits the true one, the second word is set to the first. */
#include "shim/teams/adapters.h"

#include <stdatomic.h>
#include <sys/param.h>

enum { COPY_LIMIT = 16, DEFAULT_SPINS = 300000, THROTTLED_SPINS = 100 };
#define BRIEF_SPIN (NS_PER_MS / 2)

static _Atomic uint64_t brief_spins;

static struct copy {
    _Atomic uintptr_t base;
    atomic_bool narrowed;
    _Atomic uint64_t *_Atomic spins, *_Atomic throttled_spins;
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

/* Only the first answer is narrowed, so omp_get_num_procs stays true. */
void gnu_openmp_answer_mask(const struct object *library, cpu_set_t *mask, size_t size) {
    bool is_new;
    struct copy *copy = find_copy(library, &is_new);
    /* With binding, it would make its places from the narrowed mask. */
    if (!copy || !is_new || team_keeps_count(RUNTIME_GNU_OPENMP) || team_is_bound_by_openmp())
        return;
    int cpus = CPU_COUNT_S(size, mask);
    int surplus = cpus - team_fit(RUNTIME_GNU_OPENMP, cpus, pytorch_unsafe_counts()).now;
    copy->narrowed = surplus > 0;
    for (size_t cpu = size * 8; surplus > 0 && cpu-- > 0;) {
        surplus -= CPU_ISSET_S(cpu, size, mask);
        CPU_CLR_S(cpu, size, mask);
    }
}

/* The words have no symbols. Each is the only one in the library's data with its default's value;
 * where there is none, or another, it is left alone. */
static _Atomic uint64_t *find_word(const struct object *library, uint64_t value) {
    _Atomic uint64_t *found = NULL;
    int count = 0;
    for (const Elf64_Phdr *part = library->segments;
         part < library->segments + library->segment_count; part++) {
        if (part->p_type != PT_LOAD || !(part->p_flags & PF_W))
            continue;
        /* It has no initial value, so it lies past what the file holds. */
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

/* Each turn has a pause instruction, which takes from 1 to 160 cycles. The lower bound is for a
 * measurement that was interrupted. */
static uint64_t count_brief_spins(void) {
    enum { TURNS = 200 };
    int64_t start = clock_now();
    for (int turn = 0; turn < TURNS; turn++)
        team_pause();
    int64_t spins = BRIEF_SPIN * TURNS / (clock_now() - start + 1);
    return (uint64_t)MAX(DEFAULT_SPINS / 30, MIN(spins, DEFAULT_SPINS));
}

void gnu_openmp_attach(const struct loaded *loaded) {
    const struct object *library = &loaded->object;
    bool is_new;
    if (loaded->runtime != RUNTIME_GNU_OPENMP || !objects_symbol(library, "GOMP_parallel") ||
        !adapter_keep_loaded(library))
        return;
    struct copy *copy = find_copy(library, &is_new);
    _Atomic uint64_t *spins = copy && !copy->spins ? find_word(library, DEFAULT_SPINS) : NULL;
    if (spins && !team_keeps_waiting(RUNTIME_GNU_OPENMP)) {
        brief_spins = count_brief_spins();
        copy->throttled_spins = copy->narrowed ? find_word(library, THROTTLED_SPINS) : NULL;
        copy->spins = spins;
        team_choose_waiting(RUNTIME_GNU_OPENMP, true);
    }
}

static void set_word(_Atomic uint64_t *word, uint64_t value) {
    if (word && *word != value)
        *word = value;
}

void gnu_openmp_set_waiting(const struct team_decision *decision) {
    const uint64_t spins[IDLING_COUNT] = {
        [IDLE_SPINS] = DEFAULT_SPINS, [IDLE_SPINS_BRIEFLY] = brief_spins};
    uint64_t wanted = spins[decision->idling];
    for (const struct copy *copy = copies; copy < copies + COPY_LIMIT; copy++) {
        set_word(copy->spins, wanted);
        set_word(copy->throttled_spins,
                 decision->gnu_pools_fit ? wanted : MIN(wanted, THROTTLED_SPINS));
    }
}
