/* Confines itself to one CPU, and relies on its threads staying there. It prints whether one was
 * found elsewhere. If it is built with OpenMP, it has a busy pool first. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

static int home;
static atomic_int elsewhere;

static void *stay_busy(void *unused) {
    for (clock_t end = clock() + CLOCKS_PER_SEC / 2; clock() < end;)
        if (sched_getcpu() != home)
            elsewhere = 1;
    return unused;
}

int main(void) {
    cpu_set_t one = {0};
    pthread_t other;
    home = sched_getcpu();
    CPU_SET(home, &one);
    if (sched_setaffinity(0, sizeof one, &one))
        return 1;
#ifdef _OPENMP
#pragma omp parallel num_threads(2)
    stay_busy(NULL);
#endif
    if (pthread_create(&other, NULL, stay_busy, NULL))
        return 1;
    stay_busy(NULL);
    pthread_join(other, NULL);
    printf("%d\n", elsewhere);
    return 0;
}
