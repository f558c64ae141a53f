/* A library that loads Vulkan as volk does: by dlopen, into variables with the functions' names. */
#define VK_NO_PROTOTYPES
#include "tests/gpu/print_mask.h"

#include <dlfcn.h>
#include <vulkan/vulkan.h>

PFN_vkGetInstanceProcAddr vkGetInstanceProcAddr;
PFN_vkGetDeviceProcAddr vkGetDeviceProcAddr;
PFN_vkQueueSubmit vkQueueSubmit;

#define FROM(instance, name) ((PFN_##name)vkGetInstanceProcAddr(instance, #name))

int submit_once(void) {
    VkInstance instance;
    VkPhysicalDevice physical;
    VkDevice device;
    VkQueue queue;
    VkInstanceCreateInfo instance_info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO};
    VkDeviceQueueCreateInfo queue_info = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                          .queueCount = 1,
                                          .pQueuePriorities = &(float){1}};
    VkDeviceCreateInfo device_info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                      .queueCreateInfoCount = 1,
                                      .pQueueCreateInfos = &queue_info};
    vkGetInstanceProcAddr = (PFN_vkGetInstanceProcAddr)dlsym(dlopen("libvulkan.so.1", RTLD_NOW),
                                                             "vkGetInstanceProcAddr");
    if (FROM(NULL, vkCreateInstance)(&instance_info, NULL, &instance) ||
        FROM(instance, vkEnumeratePhysicalDevices)(instance, &(uint32_t){1}, &physical) < 0 ||
        FROM(instance, vkCreateDevice)(physical, &device_info, NULL, &device))
        return 1;
    FROM(instance, vkGetDeviceQueue)(device, 0, 0, &queue);
    vkGetDeviceProcAddr = FROM(instance, vkGetDeviceProcAddr);
    vkQueueSubmit = (PFN_vkQueueSubmit)vkGetDeviceProcAddr(device, "vkQueueSubmit");
    printf("result %d\n", vkQueueSubmit(queue, 0, NULL, VK_NULL_HANDLE));
    return print_mask();
}
