/* Built with several compilers and flags: a pool, then a pin, allocation and a fork. */
#define _GNU_SOURCE 1
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void *allocate(void *total) {
    for (int i = 0; i < 300; i++) {
        void *volatile block = malloc(100 + (size_t)i * 1000);
        free(block);
        usleep(1000);
    }
    *(int *)total = 300;
    return NULL;
}

int main(void) {
    int team = 0, totals[4], status;
#ifdef _OPENMP
#pragma omp parallel reduction(+ : team)
#endif
    team++;
    printf("team of %d\n", team);
    fflush(stdout);

    cpu_set_t here;
    CPU_ZERO(&here);
    CPU_SET(sched_getcpu(), &here);
    sched_setaffinity(0, sizeof here, &here);
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, allocate, &totals[i]);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    if (!fork())
        _exit(7);
    wait(&status);
    printf("%d %d\n", totals[0] + totals[3], WEXITSTATUS(status));
    return 0;
}
