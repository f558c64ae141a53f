#include "shim/inherit.h"

#include "shim/placer/affinity.h"
#include "shim/placer/allowed_cpus.h"
#include "shim/placer/placer.h"

static _Atomic bool defaults_have_mask;

/* glibc answers with every bit set if there is none. */
bool inherit_is_overridden(const pthread_attr_t *attributes) {
    unsigned long words[CPUSET_WORDS];
    if (!attributes)
        return defaults_have_mask;
    return !pthread_attr_getaffinity_np(attributes, sizeof words, (cpu_set_t *)words) &&
           ~words[CPUSET_WORDS - 1];
}

void inherit_set_defaults(const pthread_attr_t *attributes) {
    defaults_have_mask = inherit_is_overridden(attributes);
}

static void take_as_chosen(struct thread *child) {
    cpuset_copy(&child->facts.own, &child->mask);
    apply_own_changed(child, !cpuset_within(bounds_allowed(), &child->mask) &&
                                 !decide_is_shown(&child->mask));
    child->facts.pin_lasting = child->facts.pin >= 0;
}

static void take_as_inherited(struct thread *child, const struct thread *creator,
                              const struct cpuset *own) {
    cpuset_copy(&child->facts.own, own);
    apply_own_changed(child, false);
    child->ever_moved = creator->ever_moved;
}

bool inherit_at_birth(struct thread *child, struct thread *creator, unsigned creator_changes,
                      const pthread_attr_t *attributes) {
    if (!apply_read(child->tid, &child->mask))
        cpuset_copy(&child->mask, &creator->mask);
    bool differs =
        creator_changes == creator->changes && !cpuset_equal(&child->mask, &creator->mask);
    /* Other libraries' hooks give masks too. */
    if (inherit_is_overridden(attributes) || (differs && apply_verify(creator))) {
        take_as_chosen(child);
    } else if (!differs) {
        take_as_inherited(child, creator, &creator->facts.own);
    } else if (creator->hands_off) {
        /* The engine is setting the creator's mask, and its hook has yet to tell us. */
        take_as_inherited(child, creator, &child->mask);
    } else {
        /* Someone changed the creator from outside. Once that is understood, it holds for both. */
        bounds_disturbed(creator);
        cpuset_copy(&child->mask, &creator->mask);
        take_as_inherited(child, creator, &creator->facts.own);
        return false;
    }
    return true;
}

/* The last few masks that we gave, and what each stood in for. A thread that no hook saw may have
 * inherited one from a creator that has since moved or ended. */
static struct gift {
    uint64_t hash;
    struct cpuset own;
} gifts[4];

static struct gift *find_gift(const struct cpuset *mask) {
    uint64_t hash = cpuset_hash(mask);
    for (size_t i = 0; i < COUNT_OF(gifts); i++)
        if (gifts[i].hash == hash)
            return &gifts[i];
    return NULL;
}

void inherit_remember(const struct thread *thread) {
    static size_t oldest;
    struct gift *gift = find_gift(&thread->mask);
    if (!gift) {
        gift = &gifts[oldest++ % COUNT_OF(gifts)];
        gift->hash = cpuset_hash(&thread->mask);
    }
    cpuset_copy(&gift->own, &thread->facts.own);
}

/* A mask that another thread has was most likely inherited from it, be it ours or the engine's. */
void inherit_unseen(struct thread *thread) {
    if (!apply_read(thread->tid, &thread->mask))
        thread->mask = *bounds_allowed();
    const struct thread *like = NULL;
    threads_each (other)
        if (other != thread && (!like || (other->moved && !like->moved)) &&
            cpuset_equal(&other->mask, &thread->mask))
            like = other;
    const struct gift *gift = thread->facts.main ? NULL : find_gift(&thread->mask);
    const struct cpuset *inherited = like ? &like->facts.own : gift ? &gift->own : NULL;
    bool all = cpuset_within(bounds_allowed(), &thread->mask);
    thread->facts.own = inherited && !all ? *inherited : thread->mask;
    apply_own_changed(thread, !inherited && !all && !thread->facts.main);
    thread->ever_moved = thread->moved;
}
