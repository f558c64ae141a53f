/* opencl-engine STEPS: a thread other than main runs one kernel for each step, and waits for it.
 * Prints as the stub engine does. With 0 it runs until it is killed. */
#define CL_TARGET_OPENCL_VERSION 120
#include "tests/stub/work.h"

#include <CL/cl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { WIDTH = 4096, WARM_UP = 100 };

static const char *source = "kernel void step_once(global uint *values) {"
                            "    uint value = values[get_global_id(0)] + get_global_id(0);"
                            "    for (int i = 0; i < 2000; i++)"
                            "        value = (value ^ value >> 13) * 2654435761u;"
                            "    values[get_global_id(0)] = value;"
                            "}";

static void check(cl_int error) {
    if (error) {
        fprintf(stderr, "OpenCL error %d\n", error);
        exit(1);
    }
}

static void *decode(void *count) {
    static cl_uint values[WIDTH];
    long steps = strtol(count, NULL, 10);
    cl_platform_id platform;
    cl_device_id device;
    check(clGetPlatformIDs(1, &platform, NULL));
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    check(clBuildProgram(program, 1, &device, "", NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "step_once", NULL);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof values, values, NULL);
    check(clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffer));

    int64_t start = 0;
    for (long step = -WARM_UP; !steps || step < steps; step++) {
        start = step ? start : work_now();
        check(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){WIDTH}, &(size_t){64}, 0,
                                     NULL, NULL));
        check(clFinish(queue));
    }
    double seconds = (double)(work_now() - start) / 1e9;
    check(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof values, values, 0, NULL, NULL));
    printf("decode %f tok/s\nchecksum %x\n", (double)steps / seconds,
           values[1] ^ values[WIDTH - 1]);
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t host;
    return argc != 2 || pthread_create(&host, NULL, decode, argv[1]) || pthread_join(host, NULL);
}
