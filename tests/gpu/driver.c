/* A Vulkan driver for tests. It passes everything to the driver at REAL, but claims to be of the kind KIND with the name
   NAME, has room for DRIVER_MEGABYTES, and fails while DRIVER_FAULT is "memory" or "lost". A lost device stays lost. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { OUT_OF_DEVICE_MEMORY = -2, DEVICE_LOST = -4 };
typedef void *(*Lookup)(void *, const char *);
struct Properties { uint32_t versions_and_ids[4], kind; char name[256]; };
struct Properties2 { uint32_t type; void *next; struct Properties properties; };
struct Request { uint32_t type; void *next; long size; };

static Lookup device_lookup;
static void (*get_properties)(void *, struct Properties *);
static void (*get_properties2)(void *, struct Properties2 *);
static int (*allocate)(void *, struct Request *, void *, void **);
static int (*submit)(void *, uint32_t, void *, void *);
static void (*dispatch)(void *, uint32_t, uint32_t, uint32_t);
static void (*dispatch_indirect)(void *, void *, uint64_t);
static void (*release)(void *, void *, void *);
static struct { void *memory; long size; } allocations[4096];
static int lost;
long dispatches, submissions, held;

static void *real(const char *name) { return dlsym(dlopen(REAL, RTLD_NOW), name); }
static int faults(const char *kind) { return getenv("DRIVER_FAULT") && !strcmp(getenv("DRIVER_FAULT"), kind); }
static void disguise(struct Properties *properties) { properties->kind = KIND; strcpy(properties->name, NAME); }

static void our_properties(void *gpu, struct Properties *out) { get_properties(gpu, out); disguise(out); }
static void our_properties2(void *gpu, struct Properties2 *out) { get_properties2(gpu, out); disguise(&out->properties); }
static void our_dispatch(void *list, uint32_t x, uint32_t y, uint32_t z) { dispatches++; dispatch(list, x, y, z); }
static void our_indirect(void *list, void *buffer, uint64_t at) { dispatches++; dispatch_indirect(list, buffer, at); }
static int slot_of(void *memory) {
    int slot = 0;
    while (allocations[slot].memory != memory) slot++;
    return slot;
}
static int our_allocate(void *device, struct Request *request, void *allocator, void **out) {
    const char *room = getenv("DRIVER_MEGABYTES");
    if (faults("memory") || (room && held + request->size > atol(room) << 20)) return OUT_OF_DEVICE_MEMORY;
    int slot = slot_of(NULL), result = allocate(device, request, allocator, out);
    if (!result) allocations[slot].memory = *out, held += allocations[slot].size = request->size;
    return result;
}
static void our_release(void *device, void *memory, void *allocator) {
    int slot = slot_of(memory);
    if (memory) allocations[slot].memory = NULL, held -= allocations[slot].size;
    release(device, memory, allocator);
}
static int our_submit(void *queue, uint32_t count, void *work, void *fence) {
    submissions++;
    return (lost |= faults("lost")) ? DEVICE_LOST : submit(queue, count, work, fence);
}

static void *our_device_lookup(void *device, const char *name);

static void *intercepted(const char *name, void *function) {
#define SWAP(wanted, theirs, ours) if (function && !strcmp(name, wanted)) return theirs = function, ours
    SWAP("vkGetDeviceProcAddr", device_lookup, our_device_lookup);
    SWAP("vkGetPhysicalDeviceProperties", get_properties, our_properties);
    SWAP("vkGetPhysicalDeviceProperties2", get_properties2, our_properties2);
    SWAP("vkGetPhysicalDeviceProperties2KHR", get_properties2, our_properties2);
    SWAP("vkAllocateMemory", allocate, our_allocate);
    SWAP("vkFreeMemory", release, our_release);
    SWAP("vkQueueSubmit", submit, our_submit);
    SWAP("vkCmdDispatch", dispatch, our_dispatch);
    SWAP("vkCmdDispatchIndirect", dispatch_indirect, our_indirect);
    return function;
}

static void *our_device_lookup(void *device, const char *name) { return intercepted(name, device_lookup(device, name)); }

void *vk_icdGetInstanceProcAddr(void *instance, const char *name) {
    return intercepted(name, ((Lookup)real("vk_icdGetInstanceProcAddr"))(instance, name));
}

void *vk_icdGetPhysicalDeviceProcAddr(void *instance, const char *name) {
    return ((Lookup)real("vk_icdGetPhysicalDeviceProcAddr"))(instance, name);
}

int vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t *version) {
    *version = *version > 5 ? 5 : *version; /* with a later one, the loader would look up functions past us */
    return ((int (*)(uint32_t *))real("vk_icdNegotiateLoaderICDInterfaceVersion"))(version);
}
