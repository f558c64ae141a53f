/* Two threads take one function from a library at the same moment, and call it. Prints what each
 * was promised, and got. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

static void *library;
static const char *name;
static _Atomic int arrived;

static void *call(void *counts) {
    for (arrived++; arrived < 2;)
        continue;
    void (*entry)(int *, int *, int *) = dlsym(library, name);
    entry(counts, (int *)counts + 1, (int *)counts + 2);
    return NULL;
}

int main(int count, char **words) {
    int own[3], others[3];
    pthread_t other;
    if (count != 3)
        return 2;
    library = dlopen(words[1], RTLD_LAZY);
    name = words[2];
    pthread_create(&other, NULL, call, others);
    call(own);
    pthread_join(other, NULL);
    printf("%d %d %d %d\n", own[0], own[1], others[0], others[1]);
    return 0;
}
