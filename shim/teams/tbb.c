/* oneTBB, and so OpenVINO. Of all tbb::global_control objects the lowest limit on parallelism wins,
 * while arenas keep the size that they report. Its workers spin for a millisecond at most. */
#include "shim/teams/adapters.h"

#include <stdatomic.h>

/* tbb::detail::r1::create(d1::global_control &), which that class's constructor calls. */
#define CREATE_CONTROL "_ZN3tbb6detail2r16createERNS0_2d114global_controlE"

enum { COPY_LIMIT = 4, MAX_ALLOWED_PARALLELISM = 0 };

/* Programs are compiled with this layout, so it holds for as long as that function's name. */
struct global_control {
    size_t value;
    intptr_t reserved;
    int parameter;
};

void tbb_attach(const struct loaded *loaded) {
    static struct global_control controls[COPY_LIMIT];
    static atomic_int copies;
    void (*create)(struct global_control *) =
        loaded->runtime == RUNTIME_TBB ? (__typeof__(create))objects_symbol(&loaded->object, CREATE_CONTROL) : NULL;
    if (!create || copies >= COPY_LIMIT)
        return;
    struct team team = team_fit(RUNTIME_TBB, 0);
    int copy = team.now < team.asked ? copies++ : COPY_LIMIT;
    if (copy < COPY_LIMIT) {
        controls[copy] = (struct global_control){(size_t)team.now, 0, MAX_ALLOWED_PARALLELISM};
        create(&controls[copy]);
    }
}
