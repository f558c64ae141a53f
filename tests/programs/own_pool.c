/* A library that libplace does not know, with a thread for each CPU of the machine. */
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

static void *compute(void *unused) {
    static atomic_long steps;
    for (;;)
        steps++;
    return unused;
}

void start_pool(void) {
    pthread_t thread;
    for (long left = sysconf(_SC_NPROCESSORS_ONLN); left > 0; left--)
        pthread_create(&thread, NULL, compute, NULL);
}
