#include "plan/threads/decide.h"

#include "plan/cpus/spare.h"
#include "plan/threads/roles.h"

/* Pins help a runtime's team on the CPU only while it is the only one, runs unhindered, and has
 * more CPUs to choose from than it needs. */
static bool team_suits_pins(const struct team_decision *teams, const struct situation *situation,
                            struct thread *threads) {
    int hosts = 0;
    threads_each (thread, threads)
        hosts += thread->decided.reason == REASON_RUNTIME;
    if (!teams->on_cpu)
        return true;
    int size = team_size(&situation->teams->of[teams->busiest]);
    return hosts <= 1 && teams->suits_pins && size < cpuset_count(&situation->machine->allowed);
}

static enum auto_pins choose_auto_pins(const struct team_decision *teams,
                                       const struct situation *situation, struct thread *threads) {
    if (situation->runtime_reads_masks || !team_suits_pins(teams, situation, threads))
        return PIN_NONE;
    /* With no sweep, load is unknown. The user has asked for placement all the same. */
    if (!situation->settings->sweep_ms)
        return PIN_ALL;
    return situation->measures_waits ? PIN_BUSY : PIN_NONE;
}

/* Moving a thread is safe only in a program that we recognise. Any other may rely on the masks that
 * it has set, for example to run all of its threads on one CPU. Much ordinary software links OpenMP
 * or a BLAS, so those count only as long as the program pins no thread itself. */
static bool is_recognised(const struct situation *situation, struct thread *threads) {
    bool has_pool_library = false;
    if (situation->settings->places_any_program || situation->assume_engine || situation->uses_gpu)
        return true;
    for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++) {
        if (situation->teams->of[id].loaded && runtime_table[id].is_engine)
            return true;
        has_pool_library |= situation->teams->of[id].loaded;
    }
    threads_each (thread, threads)
        has_pool_library &=
            !thread_pinned_by_engine(thread) && cpuset_single(&thread->affinity.original_mask) < 0;
    return has_pool_library;
}

void decide(struct decision *decision, const struct situation *situation, struct thread *threads) {
    const struct settings *settings = situation->settings;
    const struct machine *machine = situation->machine;
    bool recognised = is_recognised(situation, threads);
    decision->engine |= (roles_decide(threads) && recognised) || situation->assume_engine;
    decision->team_is_busy = false;
    threads_each (thread, threads)
        decision->team_is_busy |= assign_is_busy(thread);

    teams_decide(&decision->teams, situation, threads);
    /* A rank has its share of the machine even while it computes on one thread. */
    decision->engine |=
        settings->replica.count > 1 && runtime_table[decision->teams.busiest].is_engine;
    bool sizes = (decision->engine || decision->teams.busiest || decision->teams.may_have_pool) &&
                 situation->enabled && settings->threads_mode;
    bool wanted = decision->engine && recognised && situation->placement_on;
    decision->needs_ranks = wanted && assign_needs_ranks(threads, settings);
    decision->needs_machine = machine ? decision->needs_ranks && !machine->ranked : wanted || sizes;
    decision->placing = wanted && machine;
    if (!decision->placing) {
        threads_each (thread, threads)
            thread->decided.pin = thread->decided.displaced = false;
        return;
    }

    struct layout *layout = &decision->layout;
    layout->machine = machine;
    layout->plan = situation->plan;
    layout->settings = settings;
    layout->auto_pins = choose_auto_pins(&decision->teams, situation, threads);
    bool protect =
        layout->auto_pins == PIN_ALL || (layout->auto_pins == PIN_BUSY && decision->team_is_busy);
    if (situation->pins_are_inherited || machine->cores_guessed)
        layout->auto_pins = PIN_NONE;
    assign_cpus(layout, threads);
    /* Helpers could be sent to the very CPU that a host without a pin is on. */
    protect &= !situation->pins_are_inherited || layout->has_busy_pin;
    /* With every variable off, switching placement on means PLACE_AUX_CPUS=auto. */
    decision->aux_on = settings->aux.mode || !settings_any_cpus_on(settings);
    decision->context = masks_context(layout, threads, decision->aux_on, protect);
    /* A worker process that confines itself, as after a fork, leaves the other CPUs to its
     * siblings. */
    decision->context.pools_stay = decision->teams.on_cpu && !decision->teams.per_call_size;
}

bool decide_new_thread(const struct decision *decision, struct thread *thread) {
    thread->decided = (struct decided){.behaves_as_worker = thread->site->starts_workers,
                                       .cpu = -1,
                                       .previous_cpu = -1,
                                       .fallback_cpu = -1};
    roles_assign(thread);
    return !thread_pinned_by_engine(thread) && !(decision->engine && assign_needs_core(thread));
}

/* Where no CPU is idle at that instant, the kernel queues a new thread behind its creator. A host
 * that starts its pool for each graph, as ollama's does, then spins for the rest of its turn. */
bool decide_starts_elsewhere(const struct decision *decision, const struct thread *thread) {
    const struct thread *creator = thread_creator(thread);
    return thread->decided.role == ROLE_WORKER && thread->decided.mask != MASK_ORIGINAL &&
           creator && creator->seen.called_runtime &&
           decision->layout.settings->workers.mode == MODE_AUTO;
}

void decide_mask(struct cpuset *mask, const struct decision *decision, struct thread *thread) {
    thread->decided.mask = decision->placing
                               ? masks_kind(&decision->layout, &decision->context, thread)
                               : MASK_ORIGINAL;
    masks_make(mask, &decision->layout, thread);
}

void decide_sweeper_mask(struct cpuset *mask, const struct decision *decision,
                         struct thread *threads, const struct cpuset *allowed) {
    const struct layout *layout = &decision->layout;
    if (decision->placing && !cpuset_empty(&layout->spare)) {
        cpuset_copy(mask, &layout->spare);
        return;
    }
    const struct cpuset *all = decision->placing ? &layout->plan->usable : allowed;
    cpuset_copy(mask, all);
    if (decision->placing) {
        cpuset_minus(mask, &layout->hosts);
        spare_drop_isolated(mask, layout->machine);
    } else {
        /* Also while placement is off, so that an A/B test measures the engine and not us. */
        threads_each (thread, threads)
            if (thread->decided.role == ROLE_HOST && thread_pinned_by_engine(thread))
                cpuset_remove(mask, thread->affinity.pin);
    }
    if (cpuset_empty(mask))
        cpuset_copy(mask, all);
}
