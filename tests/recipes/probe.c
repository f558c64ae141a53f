/* Prints the size of an OpenMP team as its threads count it, and whether zlib is loaded, which only
 * an image's own LD_PRELOAD does. */
#include <dlfcn.h>
#include <stdio.h>

int main(void) {
    int threads = 0;
#pragma omp parallel reduction(+ : threads)
    threads++;
    printf("%d%s\n", threads, dlsym(RTLD_DEFAULT, "zlibVersion") ? " zlib" : "");
}
