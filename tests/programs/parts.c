/* Divides a sum into one part for each processor, and relies on a thread for each part. */
#include <omp.h>
#include <stdio.h>

int main(void) {
    int parts = omp_get_num_procs(), done = 0;
#pragma omp parallel reduction(+ : done)
    for (int item = omp_get_thread_num(); item < 6000; item += parts)
        done++;
    printf("%d\n", done);
    return 0;
}
