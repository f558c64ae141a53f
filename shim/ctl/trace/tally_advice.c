/* What to try, given a trace's findings. */
#include "shim/ctl/common/cli.h"
#include "shim/ctl/trace/tally.h"

struct blame {
    uint64_t light, heavy, unnamed; /* time taken by the engine's helpers, and by others */
    const struct preemptor *foreign;
};

static struct blame find_blame(const struct tally *tally, uint64_t noticeable) {
    struct blame blame = {0};
    for (size_t i = 0; i < tally->preemptor_count; i++) {
        const struct preemptor *preemptor = tally->preemptors[i];
        if (tally_is_own(tally, preemptor))
            *(preemptor->heavy ? &blame.heavy : &blame.light) += preemptor->total;
        else if (!blame.foreign && preemptor->total > noticeable &&
                 !tally_is_quota(tally, preemptor))
            blame.foreign = preemptor;
    }
    /* Without BPF, the engine's threads can be blamed for no more than the time that they ran. */
    if (tally->missing) {
        int64_t others = tally->waited - 2 * tally->suspects_ran;
        blame.unnamed = others > 0 && !tally->throttlings ? (uint64_t)others : 0;
        blame.light = others > 0 ? 0 : (uint64_t)tally->waited;
    }
    return blame;
}

static char *advise_on_helpers(const struct tally *tally, struct blame blame, uint64_t noticeable) {
    pid_t pid = tally->engine.pid;
    if (blame.light + blame.heavy > noticeable && !tally->engine.enabled)
        return cli_format("libplace is off: placectl on %d moves the helpers away.", pid);
    if (blame.light > noticeable)
        return cli_format("Other threads of the engine still share the CPU. placectl status %d "
                          "shows why each was left there, and PLACE_RULES can move it.",
                          pid);
    if (blame.heavy > noticeable)
        return cli_format("Heavy helpers share the CPU, since they would be slower without it. If "
                          "decode matters more, hold them back with PLACE_RULES=helper:site=SITE.");
    return NULL;
}

size_t tally_advise(const struct tally *tally, char *advice[ADVICE_LIMIT]) {
    size_t count = 0;
    uint64_t noticeable = (uint64_t)tally->duration / 200;
    struct blame blame = find_blame(tally, noticeable);
    if (tally->throttlings)
        advice[count++] = cli_format(
            "A CPU quota of %g CPUs stopped the engine %lld times: placectl doctor %d says whether "
            "to lower the thread count or to raise the quota.",
            (double)tally->quota / 1000, (long long)tally->throttlings, tally->engine.pid);
    advice[count] = advise_on_helpers(tally, blame, noticeable);
    count += advice[count] != NULL;
    if (blame.foreign)
        advice[count++] = cli_format("%s (pid %d) runs there: move it with taskset, or choose "
                                     "another core with PLACE_HOST_CPUS.",
                                     cli_safe(blame.foreign->name), blame.foreign->pid);
    else if (blame.unnamed > noticeable)
        advice[count++] =
            cli_format("Another program takes the CPU, since the engine's own threads "
                       "ran too little to explain the wait: placectl doctor %d names it.",
                       tally->engine.pid);
    if (tally->interrupt_count && tally->interrupts->count > tally->duration / 1000000)
        advice[count++] =
            cli_format("Interrupt %lld comes over 1,000 times a second: steer it away in "
                       "/proc/irq/%lld/smp_affinity_list.",
                       (long long)tally->interrupts->number, (long long)tally->interrupts->number);
    if (!count && tally->ran < tally->duration / 20)
        advice[count++] = cli_format("The engine was idle, so this shows nothing. Trace it again "
                                     "while it serves requests.");
    if (!count)
        advice[count++] = cli_format("Nothing: no one takes as much as 0.5%% of the time, so "
                                     "placement has no more to gain here.");
    return count;
}
