/* Servers at light load. bench-requests KIND SECONDS prints the requests served per second of
 * serving, and their median and 99th-percentile latency. */
#include "tests/stub/gpu.h"
#include "tests/stub/work.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { POOL_SIZE = 4, REQUEST_LIMIT = 1 << 16 };
/* Long enough for the library to have made up its mind. */
#define WARM_UP_NS INT64_C(500000000)

static sem_t jobs, results;
static int64_t job_us;

static void *work_once(void *unused) {
    work_compute(1, job_us);
    return unused;
}

static void *work_for_ever(void *unused) {
    while (!sem_wait(&jobs)) {
        work_once(NULL);
        sem_post(&results);
    }
    return unused;
}

static void hand_to_pool(int count, int64_t microseconds) {
    job_us = microseconds;
    for (int i = 0; i < count; i++)
        sem_post(&jobs);
    for (int i = 0; i < count; i++)
        sem_wait(&results);
}

static void fan_out(void) {
    hand_to_pool(POOL_SIZE, 1500);
}

static void start_threads(void) {
    pthread_t threads[2];
    job_us = 500;
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, work_once, NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
}

static void decode(void) {
    cuGraphLaunch(&(struct gpu_job){0}, NULL);
    work_compute(1, 1000);
}

static void decode_and_sample(void) {
    for (int i = 0; i < 8; i++)
        decode();
    hand_to_pool(2, 500);
}

static void decode_and_fan_out(void) {
    for (int i = 0; i < 8; i++)
        decode();
    hand_to_pool(POOL_SIZE, 1000);
}

static void decode_a_reply(void) {
    hand_to_pool(POOL_SIZE, 1000);
    for (int i = 0; i < 100; i++)
        decode();
}

static const struct kind {
    const char *name;
    void (*serve)(void);
    int pause_us;
} kinds[] = {{"fan-out", fan_out, 27000},
             {"new-threads", start_threads, 4500},
             {"steady", decode, 0},
             {"sampler", decode_and_sample, 0},
             {"replies", decode_a_reply, 50000},
             {"pool", decode_and_fan_out, 0},
             {0}};

static int by_value(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

int main(int argc, char **argv) {
    static int64_t latencies[REQUEST_LIMIT];
    const struct kind *kind = kinds;
    while (argc == 3 && kind->name && strcmp(kind->name, argv[1]) != 0)
        kind++;
    if (argc != 3 || !kind->name)
        return 2;
    sem_init(&jobs, 0, 0);
    sem_init(&results, 0, 0);
    for (int i = 0; i < POOL_SIZE; i++)
        pthread_create(&(pthread_t){0}, NULL, work_for_ever, NULL);

    int64_t start = work_now() + WARM_UP_NS, end = start + (int64_t)(strtod(argv[2], NULL) * 1e9),
            sum = 0;
    size_t count = 0;
    for (int64_t began; ((began = work_now()) < end || !count) && count < REQUEST_LIMIT;) {
        kind->serve();
        if (began >= start)
            sum += latencies[count++] = work_now() - began;
        if (kind->pause_us)
            work_sleep(kind->pause_us);
    }
    qsort(latencies, count, sizeof *latencies, by_value);
    printf("%f %lld %lld\n", 1e9 * (double)count / (double)sum, (long long)latencies[count / 2],
           (long long)latencies[count * 99 / 100]);
    return 0;
}
