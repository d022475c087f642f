template <class T> __global__ void first_column(const T* in, T* out) {
    const int row = blockIdx.x * blockDim.x + threadIdx.x;
    out[row] = in[row * PITCH];
}
