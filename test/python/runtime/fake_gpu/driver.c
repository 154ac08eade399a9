// A stand-in for libcuda.so.1 with five GPUs, of which the last is of no known family. It keeps the
// driver's rules about contexts and shared memory, and hands each launch to a callback.

#define _GNU_SOURCE
#include <cuda.h>
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct CUctx_st {
  int major, minor;
};
struct CUmod_st {
  CUcontext context;
  int uses_tma;
};
struct CUfunc_st {
  CUmodule module;
  int shared_limit;
};
struct CUevent_st {
  int launches;
  CUstream stream;
};

static struct CUctx_st contexts[] = {{9, 0}, {8, 6}, {7, 5}, {12, 1}, {15, 0}};
static __thread CUcontext stack[16];
static __thread int depth;

// Each is a waiting stream (or -1 for the host), the stream that it waits for, and the
// number of launches so far.
int64_t fake_waits[64][3];
int fake_wait_count, fake_launches, fake_encodings, fake_loads, fake_allocations;
size_t fake_free_bytes = (size_t)1 << 30;
void (*fake_on_launch)(int device, int uses_tma, const unsigned *shape, CUstream, void **);

#define REQUIRE(condition, error)                                                                  \
  if (!(condition))                                                                                \
  return CUDA_ERROR_##error

CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult *status) {
  void *self = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  char second[128];
  snprintf(second, sizeof second, "%s_v2", name);
  *function = dlsym(self, second) ? dlsym(self, second) : dlsym(self, name);
  if (status)
    *status = *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  return CUDA_SUCCESS;
}

CUresult cuInit(unsigned flags) { return CUDA_SUCCESS; }

int fake_version = 13000;

CUresult cuDriverGetVersion(int *version) {
  *version = fake_version;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
  *count = 5;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int length, CUdevice device) {
  snprintf(name, length, "Fake %d", device);
  return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char **text) {
  *text = "refused by the fake driver";
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int index) {
  REQUIRE(index >= 0 && index < 5, INVALID_DEVICE);
  *device = index;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  *value = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR   ? contexts[device].major
           : attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR ? contexts[device].minor
           : attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT     ? 7
                                                                       : 232448;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  *context = &contexts[device];
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  stack[++depth] = context;
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *context) {
  REQUIRE(depth, INVALID_CONTEXT);
  *context = stack[depth--];
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context) {
  *context = stack[depth];
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device) {
  REQUIRE(depth, INVALID_CONTEXT);
  *device = stack[depth] - contexts;
  return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr address) {
  // The tests make up addresses that tell their device. Each MiB is an allocation, but for one of 8
  // GiB that starts at 8 GiB.
  size_t bytes = (size_t)1 << (address >> 33 == 1 ? 33 : 20);
  if (attribute == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR)
    *(CUdeviceptr *)value = address / bytes * bytes;
  else if (attribute == CU_POINTER_ATTRIBUTE_RANGE_SIZE)
    *(size_t *)value = bytes;
  else if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
    *(int *)value = address >> 40;
  else
    return CUDA_ERROR_INVALID_VALUE;
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
  REQUIRE(depth, INVALID_CONTEXT);
  int is_cubin = !memcmp(image, "\177ELF", 4);
  REQUIRE(is_cubin || strstr(image, "\n.target sm_8"), INVALID_IMAGE);
  REQUIRE(is_cubin == (stack[depth]->major < 15), NO_BINARY_FOR_GPU);
  ++fake_loads;
  *module = malloc(sizeof **module);
  **module = (struct CUmod_st){stack[depth], !memcmp(image, "\177ELFtma", 7)};
  return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module) {
  free(module);
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  *function = malloc(sizeof **function);
  **function = (struct CUfunc_st){module, 48 * 1024};
  return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  REQUIRE(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, INVALID_VALUE);
  function->shared_limit = value;
  return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction function, int threads,
                                                     size_t shared_bytes) {
  REQUIRE(function->module->context == stack[depth], INVALID_CONTEXT);
  *blocks = shared_bytes > 100000 ? 1 : 2;
  return CUDA_SUCCESS;
}

// The "encoding" is the arguments themselves, for a rank of 2.
CUresult cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank,
                                void *address, const cuuint64_t *extents, const cuuint64_t *strides,
                                const cuuint32_t *box, const cuuint32_t *steps,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  REQUIRE(depth, INVALID_CONTEXT);
  REQUIRE(rank >= 2 && rank <= 5 && (uint64_t)address < 1ull << 57, INVALID_VALUE);
  REQUIRE(steps[0] == 1 && steps[1] == 1 && !interleave && !fill, INVALID_VALUE);
  REQUIRE(promotion == CU_TENSOR_MAP_L2_PROMOTION_L2_128B, INVALID_VALUE);
  uint64_t words[16] = {type,   swizzle, (uint64_t)address, strides[0], extents[0], extents[1],
                        box[0], box[1]};
  memcpy(map, words, sizeof words);
  ++fake_encodings;
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned x, unsigned y, unsigned z, unsigned threads,
                        unsigned threads_y, unsigned threads_z, unsigned shared_bytes,
                        CUstream stream, void **parameters, void **extra) {
  REQUIRE(depth, INVALID_CONTEXT);
  REQUIRE(function->module->context == stack[depth], INVALID_HANDLE);
  REQUIRE(x && y && z && threads_y == 1 && threads_z == 1 && !extra, INVALID_VALUE);
  REQUIRE(threads <= 1024 && shared_bytes <= function->shared_limit, INVALID_VALUE);
  ++fake_launches;
  if (fake_on_launch)
    fake_on_launch(stack[depth] - contexts, function->module->uses_tma,
                   (unsigned[]){x, y, z, threads, shared_bytes}, stream, parameters);
  return CUDA_SUCCESS;
}

/* A bit for each attribute that the last launch switched on. */
int fake_attributes;

CUresult cuLaunchKernelEx(const CUlaunchConfig *c, CUfunction function, void **parameters,
                          void **extra) {
  fake_attributes = 0;
  for (unsigned i = 0; i < c->numAttrs; ++i)
    fake_attributes |= !!c->attrs[i].value.cooperative << c->attrs[i].id;
  return cuLaunchKernel(function, c->gridDimX, c->gridDimY, c->gridDimZ, c->blockDimX, c->blockDimY,
                        c->blockDimZ, c->sharedMemBytes, c->hStream, parameters, extra);
}

static __thread CUstreamCaptureMode capture_mode;
// Whether some other stream is capturing, which only the relaxed mode lets an allocation ignore.
int fake_capture_elsewhere;

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
  CUstreamCaptureMode before = capture_mode;
  capture_mode = *mode;
  *mode = before;
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
  REQUIRE(depth, INVALID_CONTEXT);
  REQUIRE(!fake_capture_elsewhere || capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED,
          STREAM_CAPTURE_UNSUPPORTED);
  REQUIRE(bytes <= fake_free_bytes, OUT_OF_MEMORY);
  *address = (CUdeviceptr)memset(malloc(bytes), 0xff, bytes);
  ++fake_allocations;
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
  free((void *)address);
  --fake_allocations;
  return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(size_t *free, size_t *total) {
  REQUIRE(depth, INVALID_CONTEXT);
  *free = *total = fake_free_bytes;
  return CUDA_SUCCESS;
}

// The tests of checked launches and of tuning pass the host's memory off as a GPU's.
CUresult cuMemcpyDtoH(void *host, CUdeviceptr address, size_t bytes) {
  REQUIRE(depth, INVALID_CONTEXT);
  memcpy(host, (void *)address, bytes);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyAsync(CUdeviceptr target, CUdeviceptr source, size_t bytes, CUstream stream) {
  REQUIRE(depth, INVALID_CONTEXT);
  memcpy((void *)target, (void *)source, bytes);
  return CUDA_SUCCESS;
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D *c, CUstream stream) {
  REQUIRE(depth, INVALID_CONTEXT);
  REQUIRE(c->srcPitch >= c->WidthInBytes && c->dstPitch >= c->WidthInBytes, INVALID_VALUE);
  const char *source = c->srcMemoryType == CU_MEMORYTYPE_HOST ? c->srcHost : (void *)c->srcDevice;
  char *target = c->dstMemoryType == CU_MEMORYTYPE_HOST ? c->dstHost : (void *)c->dstDevice;
  for (size_t row = 0; row < c->Height; ++row)
    memcpy(target + row * c->dstPitch, source + row * c->srcPitch, c->WidthInBytes);
  return CUDA_SUCCESS;
}

static CUresult note_wait(int64_t waiting, int64_t working) {
  REQUIRE(depth, INVALID_CONTEXT);
  memcpy(fake_waits[fake_wait_count++ % 64], (int64_t[]){waiting, working, fake_launches}, 24);
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) { return note_wait(-1, (int64_t)stream); }

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  return note_wait((int64_t)stream, (int64_t)event->stream);
}

// Stream 99 is always capturing.
CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
  REQUIRE(depth, INVALID_CONTEXT);
  *status =
      stream == (CUstream)99 ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
  return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr address, unsigned char value, size_t bytes, CUstream stream) {
  return CUDA_SUCCESS;
}

// The tests raise this to hand the same handles to new streams.
int fake_stream_generation;

CUresult cuStreamGetId(CUstream stream, unsigned long long *id) {
  REQUIRE(depth, INVALID_CONTEXT);
  *id = (uint64_t)fake_stream_generation << 32 | (uint64_t)stream;
  return CUDA_SUCCESS;
}

int fake_fills, fake_fill_stream;

CUresult cuMemsetD32Async(CUdeviceptr address, unsigned value, size_t count, CUstream stream) {
  REQUIRE(depth, INVALID_CONTEXT);
  for (size_t i = 0; i < count; ++i)
    ((unsigned *)address)[i] = value;
  ++fake_fills;
  fake_fill_stream = (int64_t)stream;
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
  REQUIRE(depth, INVALID_CONTEXT);
  *event = malloc(sizeof **event);
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
  free(event);
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  *event = (struct CUevent_st){fake_launches, stream};
  return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent event) { return CUDA_SUCCESS; }

// Each launch takes a millisecond.
CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
  *milliseconds = end->launches - start->launches;
  return CUDA_SUCCESS;
}
