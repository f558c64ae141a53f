/* Prints the size of an OpenMP team as its threads count it, and whether zlib and bzip2 are loaded.
 * Only an image's own LD_PRELOAD loads the first, and its /etc/ld.so.preload the second. */
#include <dlfcn.h>
#include <stdio.h>

int main(void) {
    int threads = 0;
#pragma omp parallel reduction(+ : threads)
    threads++;
    printf("%d%s%s\n", threads, dlsym(RTLD_DEFAULT, "zlibVersion") ? " zlib" : "",
           dlsym(RTLD_DEFAULT, "BZ2_bzlibVersion") ? " bzip2" : "");
}
