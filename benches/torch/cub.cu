// CUB's scan and sort as C functions, for `compare.py`:
//
//     nvcc -O3 -arch=native -shared -Xcompiler -fPIC benches/torch/cub.cu -o target/libcub.so
//
// Each queues its work in the default stream, and says whether it could. `room` is scratch memory of so many `bytes`.

#include <cub/cub.cuh>

extern "C" bool scan(void *room, size_t bytes, const int *x, int *sums, int len) {
    return cub::DeviceScan::InclusiveSum(room, bytes, x, sums, len) == cudaSuccess;
}

// Like amdil's, it goes to and fro between the keys and a spare copy. There are four passes, so it ends in the keys.
extern "C" bool sort(void *room, size_t bytes, int *keys, int *spare, int len) {
    cub::DoubleBuffer<int> both(keys, spare);
    return cub::DeviceRadixSort::SortKeys(room, bytes, both, len) == cudaSuccess && both.Current() == keys;
}
