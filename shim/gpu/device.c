#include "shim/gpu/device.h"

#include "shim/base/objects.h"

static void *find_function(const char *name) {
    void *address = NULL;
    objects_definitions(name, NULL, &address, 1);
    return address && objects_is_code(address) ? address : NULL;
}

/* Neither call initialises the driver or makes a context. HIP's would, so HIP is not asked. */
void device_find_address(char *address, size_t size) {
    int (*current_device)(int *) = (int (*)(int *))find_function("cuCtxGetDevice");
    int (*bus_id)(char *, int, int) =
        (int (*)(char *, int, int))find_function("cuDeviceGetPCIBusId");
    int device;
    if (!current_device || !bus_id || current_device(&device) || bus_id(address, (int)size, device))
        *address = '\0';
}
