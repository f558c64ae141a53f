/* What to try, given a trace's findings. */
#include "shim/ctl/common/cli.h"
#include "shim/ctl/trace/tally.h"

size_t tally_advise(const struct tally *tally, char *advice[ADVICE_LIMIT]) {
    size_t count = 0;
    uint64_t own = 0, heavy = 0, noticeable = (uint64_t)tally->duration / 200;
    const struct preemptor *foreign = NULL;
    for (size_t i = 0; i < tally->preemptor_count; i++) {
        const struct preemptor *preemptor = tally->preemptors[i];
        if (tally_is_own(tally, preemptor))
            *(preemptor->heavy ? &heavy : &own) += preemptor->total;
        else if (!foreign && preemptor->total > noticeable)
            foreign = preemptor;
    }
    if (tally->missing)
        own = (uint64_t)tally->waited;
    if (own + heavy > noticeable && !tally->engine.enabled)
        advice[count++] = cli_format("Placement is off: placectl on %d moves the helpers away.",
                                     tally->engine.pid);
    else if (own > noticeable)
        advice[count++] = cli_format(
            "Other threads still share the CPU. See in placectl status %d whether a CPU is spare: "
            "if none is, start one worker fewer. PLACE_RULES can move a thread that was left.",
            tally->engine.pid);
    else if (heavy > noticeable)
        advice[count++] = cli_format(
            "Heavy helpers share the CPU, since they would be slower without it. If decode "
            "matters more, hold them back with PLACE_RULES=helper:site=SITE.");
    if (foreign)
        advice[count++] = cli_format("%s (pid %d) runs there: move it with taskset, or choose "
                                     "another core with PLACE_HOST_CPUS.",
                                     cli_safe(foreign->name), foreign->pid);
    if (tally->interrupt_count && tally->interrupts->count > tally->duration / 1000000)
        advice[count++] =
            cli_format("Interrupt %lld comes over 1,000 times a second: steer it away in "
                       "/proc/irq/%lld/smp_affinity_list.",
                       (long long)tally->interrupts->number, (long long)tally->interrupts->number);
    if (!count)
        advice[count++] = cli_format("Nothing: no one takes as much as 0.5%% of the time, so "
                                     "placement has no more to gain here.");
    return count;
}
