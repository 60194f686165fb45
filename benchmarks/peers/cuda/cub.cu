// One of CUB's device-wide algorithms, chosen by a macro, on items of the type ELEMENT_TYPE.
// `run` gives the address of the result, or null if it failed. `count` is the result's length.

#include <algorithm>
#include <cstdint>

#if defined(USE_REDUCE) || defined(USE_MAXIMUM)
#include <cub/device/device_reduce.cuh>
#elif defined(USE_SCAN)
#include <cub/device/device_scan.cuh>
#elif defined(USE_SELECT)
#include <cub/device/device_select.cuh>
#elif defined(USE_HISTOGRAM)
#include <cub/device/device_histogram.cuh>
#else
#include <cub/device/device_radix_sort.cuh>
#endif

using T = ELEMENT_TYPE;

struct Positive {
    __device__ bool operator()(T x) const { return x > 0; }
};

// `values` and `spare` have room for n of uint32_t. With no `scratch`, only its size is set.
static cudaError_t call(void *scratch, size_t &size, T *a, T *out, uint32_t *values,
                        uint32_t *spare, int n, void *&result) {
    result = out;
#if defined(USE_REDUCE)
    return cub::DeviceReduce::Sum(scratch, size, a, out, n);
#elif defined(USE_MAXIMUM)
    return cub::DeviceReduce::Max(scratch, size, a, out, n);
#elif defined(USE_SCAN)
    return cub::DeviceScan::InclusiveSum(scratch, size, a, out, n);
#elif defined(USE_SELECT)
    return cub::DeviceSelect::If(scratch, size, a, out, (int *)spare, n, Positive());
#elif defined(USE_HISTOGRAM)
    using Level = std::conditional_t<std::is_integral_v<T>, int, T>;
    return cub::DeviceHistogram::HistogramEven(scratch, size, a, (int *)out, 257, Level(0),
                                               Level(256), n);
#else
    cub::DoubleBuffer<T> keys(a, out);
#if defined(USE_SORT)
    cudaError_t error = cub::DeviceRadixSort::SortKeys(scratch, size, keys, n);
    result = keys.Current();
#else
    cub::DoubleBuffer<uint32_t> moved(values, spare);
    cudaError_t error = cub::DeviceRadixSort::SortPairs(scratch, size, keys, moved, n);
    result = moved.Current();
#endif
    return error;
#endif
}

extern "C" void *run(T *a, T *out, uint32_t *values, uint32_t *spare, int n, int *count) {
    static void *scratch;
    static size_t room;
    size_t size = 0;
    void *result;
    if (call(nullptr, size, a, out, values, spare, n, result)) return nullptr;
    if (!scratch || size > room) {
        cudaFree(scratch);
        if (cudaMalloc(&scratch, room = std::max<size_t>(size, 1))) return nullptr;
    }
    if (call(scratch, size, a, out, values, spare, n, result)) return nullptr;
    // Where Lanewise's answer reaches the host, so does this one.
#if defined(USE_REDUCE) || defined(USE_MAXIMUM)
    T total;
    *count = 1;
    if (cudaMemcpy(&total, out, sizeof total, cudaMemcpyDeviceToHost)) return nullptr;
#elif defined(USE_SELECT)
    if (cudaMemcpy(count, spare, sizeof *count, cudaMemcpyDeviceToHost)) return nullptr;
#elif defined(USE_HISTOGRAM)
    *count = 256;
#else
    *count = n;
#endif
    return result;
}
