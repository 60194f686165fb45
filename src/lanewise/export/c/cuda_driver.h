/* The part of NVIDIA's driver API that the runtime calls, so that building needs no toolkit.
 * The tests include cuda.h first, and compare the two. */

#ifndef CUDA_VERSION
typedef unsigned CUresult, CUdevice_attribute, CUfunction_attribute, CUpointer_attribute;
typedef int CUdevice;
typedef unsigned long long CUdeviceptr;
typedef struct CUctx_st *CUcontext;
typedef struct CUmod_st *CUmodule;
typedef struct CUfunc_st *CUfunction;
typedef struct CUstream_st *CUstream;
#endif

/* Each by its symbol in libcuda. A null stream is the legacy default stream for all of these. */
#define DRIVER_FUNCTIONS(X)                                                                        \
    X(cuGetErrorName, CUresult, const char **)                                                     \
    X(cuInit, unsigned)                                                                            \
    X(cuDeviceGet, CUdevice *, int)                                                                \
    X(cuDeviceGetAttribute, int *, CUdevice_attribute, CUdevice)                                   \
    X(cuDevicePrimaryCtxRetain, CUcontext *, CUdevice)                                             \
    X(cuDevicePrimaryCtxRelease_v2, CUdevice)                                                      \
    X(cuCtxGetCurrent, CUcontext *)                                                                \
    X(cuCtxGetDevice, CUdevice *)                                                                  \
    X(cuCtxPushCurrent_v2, CUcontext)                                                              \
    X(cuCtxPopCurrent_v2, CUcontext *)                                                             \
    X(cuPointerGetAttribute, void *, CUpointer_attribute, CUdeviceptr)                             \
    X(cuMemAlloc_v2, CUdeviceptr *, size_t)                                                        \
    X(cuMemFree_v2, CUdeviceptr)                                                                   \
    X(cuMemcpyHtoD_v2, CUdeviceptr, const void *, size_t)                                          \
    X(cuMemcpyDtoH_v2, void *, CUdeviceptr, size_t)                                                \
    X(cuMemsetD8_v2, CUdeviceptr, unsigned char, size_t)                                           \
    X(cuModuleLoadData, CUmodule *, const void *)                                                  \
    X(cuModuleGetFunction, CUfunction *, CUmodule, const char *)                                   \
    X(cuModuleUnload, CUmodule)                                                                    \
    X(cuFuncGetAttribute, int *, CUfunction_attribute, CUfunction)                                 \
    X(cuFuncSetAttribute, CUfunction, CUfunction_attribute, int)                                   \
    X(cuLaunchKernel, CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,      \
      unsigned, CUstream, void **, void **)                                                        \
    X(cuStreamSynchronize, CUstream)

/* The attributes for y and z follow those for x. */
#define DRIVER_CONSTANTS(X)                                                                        \
    X(CUDA_ERROR_INVALID_VALUE, 1)                                                                 \
    X(CUDA_ERROR_OUT_OF_MEMORY, 2)                                                                 \
    X(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, 2)                                                      \
    X(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, 5)                                                       \
    X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)                                                \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                                            \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                                            \
    X(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97)                                   \
    X(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 0)                                                  \
    X(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, 1)                                                      \
    X(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8)                                          \
    X(CU_POINTER_ATTRIBUTE_DEVICE_POINTER, 3)
