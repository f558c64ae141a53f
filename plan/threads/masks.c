#include "plan/threads/masks.h"

#include "plan/cpus/spare.h"
#include "plan/threads/history.h"
#include "plan/threads/nodes.h"

#include <sys/param.h>

struct mask_context masks_context(const struct layout *layout, struct thread *threads, bool aux_on,
                                  bool protect) {
    struct mask_context context = {.usable_cpus = cpuset_count(&layout->plan->usable)};
    context.cpus_without_hosts = context.usable_cpus;
    cpuset_each (cpu, &layout->hosts)
        context.cpus_without_hosts -= cpuset_has(&layout->plan->usable, cpu);
    /* A host whose pin was dropped may be anywhere, so there is no CPU to keep helpers off. */
    bool dropped = false;
    threads_each (thread, threads) {
        dropped |= thread->decided.role == ROLE_HOST && thread->history.starvation.dropped;
        context.heavy_helpers += history_is_heavy(thread);
        context.busy_helpers += history_is_heavy(thread) && thread->history.busy_for;
    }
    context.avoid_hosts = protect && !dropped;
    context.has_spare = aux_on && !dropped && !cpuset_empty(&layout->spare);
    context.narrowing = context.has_spare && (protect || layout->settings->aux.mode == MODE_GIVEN);
    return context;
}

static bool overrides_engine(const struct thread *thread) {
    return thread->decided.displaced || thread->seen.rule == RULE_HELPER ||
           thread->seen.rule == RULE_HEAVY;
}

/* A pool with a thread for each CPU slows down if even one CPU is taken from it. */
static enum mask_kind kind_for_heavy(const struct mask_context *context,
                                     const struct thread *thread) {
    /* No sweep has counted a new thread, but those that its site has started with it are busy. */
    int busy = MAX(context->busy_helpers, thread->history.age ? 0 : thread->site->live);
    if (busy > context->usable_cpus)
        return MASK_ALLOWED;
    int expected = MAX(context->heavy_helpers, thread->site->peak);
    bool fits = context->cpus_without_hosts >= 2 && expected <= context->cpus_without_hosts;
    return fits && context->avoid_hosts ? MASK_AVOID_HOSTS : MASK_USABLE;
}

enum mask_kind masks_kind(const struct layout *layout, const struct mask_context *context,
                          const struct thread *thread) {
    const struct engine_affinity *affinity = &thread->affinity;
    /* An unconfirmed pin may be OpenMP probing the topology, which must run on that very CPU. */
    if (thread->seen.rule == RULE_KEEP || (affinity->pin >= 0 && !affinity->pin_confirmed))
        return MASK_ORIGINAL;
    if (thread->decided.pin)
        return MASK_PINNED;
    if (affinity->chosen && !overrides_engine(thread))
        return MASK_ORIGINAL;
    if (context->pools_stay && thread->site->runtime &&
        cpuset_single(&affinity->original_mask) >= 0)
        return MASK_ORIGINAL;
    if (history_is_asleep(thread))
        return MASK_USABLE;
    if (thread->seen.rule == RULE_HELPER ? context->has_spare
                                         : history_is_light(thread) && context->narrowing)
        return MASK_SPARE;
    if (history_is_heavy(thread))
        return kind_for_heavy(context, thread);
    bool team_overflows = layout->host_count + layout->worker_count > context->usable_cpus;
    return thread->decided.role == ROLE_WORKER && team_overflows ? MASK_ALLOWED : MASK_USABLE;
}

void masks_make(struct cpuset *mask, const struct layout *layout, const struct thread *thread) {
    const struct cpuset *original = &thread->affinity.original_mask;
    enum mask_kind kind = thread->decided.mask;
    cpuset_copy(mask, original);
    if (kind == MASK_ORIGINAL)
        return;
    if (kind == MASK_PINNED) {
        cpuset_only(mask, thread->decided.cpu);
        return;
    }
    const struct machine *machine = layout->machine;
    const struct cpuset *rivals = &layout->plan->rival_hosts;
    /* The engine has widened itself past the allowed CPUs, or these have shrunk without this
     * thread. Confining a busy thread to them could cost any amount. */
    if (kind != MASK_SPARE && cpuset_single(mask) < 0 && !cpuset_within(mask, &machine->allowed))
        return;
    /* An inherited pin is undone. An inherited mask of several CPUs, such as a NUMA node, is kept
     * as a limit. */
    bool widens = thread->affinity.chosen || cpuset_single(mask) >= 0;
    if (widens)
        cpuset_copy(mask, &machine->allowed);
    struct cpuset bound;
    if ((widens || kind == MASK_SPARE) && nodes_bound_cpus(&bound, machine, thread))
        cpuset_narrow(mask, &bound);
    cpuset_narrow(mask, &machine->allowed);
    if (kind != MASK_ALLOWED)
        cpuset_narrow(mask, &layout->plan->usable);
    if (kind == MASK_SPARE)
        cpuset_narrow(mask, &layout->spare);
    if (kind == MASK_AVOID_HOSTS && cpuset_count(mask) >= 2 + cpuset_count(&layout->hosts))
        cpuset_minus(mask, &layout->hosts);
    if (kind == MASK_AVOID_HOSTS && cpuset_count(mask) >= 2 * cpuset_count(rivals))
        cpuset_minus(mask, rivals);
    if (cpuset_equal(mask, original))
        return;
    /* If all CPUs are isolated, dropping them would leave one, and every thread would get it. */
    if (kind != MASK_SPARE && cpuset_within(mask, &machine->isolated))
        cpuset_copy(mask, original);
    else
        spare_drop_isolated(mask, machine);
}
