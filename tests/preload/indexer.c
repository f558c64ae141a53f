/* A library that, like ROCm's libhsakmt, sizes an array by the count and indexes it by CPU. */
#include <sys/sysinfo.h>
#include <unistd.h>

__attribute__((visibility("default"))) int indexer_slots(void) {
    int count = get_nprocs();
    return sysconf(_SC_NPROCESSORS_ONLN) == count ? count : -1;
}
