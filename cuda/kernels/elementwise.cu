// Kernels in which each output element depends on one element of each input. A thread has one pack.
#include "cuda/backend.hpp"
#include "cuda/kernels/pack.cuh"
#include "cuda/tuned.hpp"
#include "tensor/random.hpp"

namespace clearhead::gpu {
namespace {

template <class T>
__global__ void fill_kernel(T value, Array out) {
  const MyPack<T> mine(out);
  if (mine.exists) mine.store(out, value);
}

template <class T>
__global__ void copy_kernel(Array x, Array out) {
  const MyPack<T> mine(out);
  if (mine.exists) mine.store(out, mine.load(x));
}

template <class T>
__global__ void unary_kernel(Unary op, Array x, Array out) {
  const MyPack<T> mine(out);
  if (!mine.exists) return;
  const Pack<T> values = mine.load(x);
  mine.store(out, Pack<T>::of([&](int i) { return evaluate(op, values[i]); }));
}

template <class T>
__global__ void binary_kernel(Binary op, Array a, Array b, Array out) {
  const MyPack<T> mine(out);
  if (!mine.exists) return;
  const Pack<T> x = mine.load(a), y = mine.load(b);
  // The two commonest are spared the call.
  mine.store(out, op == Binary::add ? x + y
                  : op == Binary::multiply
                      ? x * y
                      : Pack<T>::of([&](int i) { return evaluate(op, x[i], y[i]); }));
}

template <class T>
__global__ void where_kernel(Array condition, Array a, Array b, Array out) {
  const MyPack<T> mine(out);
  if (!mine.exists) return;
  const Pack<T> chosen = mine.load(condition), x = mine.load(a), y = mine.load(b);
  mine.store(out, Pack<T>::of([&](int i) { return chosen[i] == 0 ? y[i] : x[i]; }));
}

__global__ void iota_kernel(Array out) {
  const MyPack<int64_t> mine(out);
  if (mine.exists) mine.store(out, Pack<int64_t>::of([&](int i) { return mine.column + i; }));
}

__global__ void uniform_kernel(const int64_t* counter, uint64_t site, Array out) {
  const MyPack<float> mine(out);
  if (!mine.exists) return;
  const RandomKey key = noise_key(counter[0], counter[1], site, counter[2] + mine.row);
  mine.store(out, Pack<float>::of([&](int i) { return key.uniform(mine.column + i); }));
}

template <class T>
__global__ void swiglu_kernel(Array gate, Array up, Array y) {
  const MyPack<T> mine(y);
  if (!mine.exists) return;
  const Pack<T> g = mine.load(gate), u = mine.load(up);
  mine.store(y, Pack<T>::of([&](int i) { return swiglu_value(g[i], u[i]); }));
}

template <class T>
__global__ void swiglu_backward_kernel(Array gate, Array up, Array dy, Array dgate, Array dup) {
  const MyPack<T> mine(dup);
  if (!mine.exists) return;
  Pack<T> g = mine.load(gate), u = mine.load(up);
  const Pack<T> upstream = mine.load(dy);
#pragma unroll
  for (int i = 0; i < pack_size<T>; ++i) {
    const Pair<T> gradients = swiglu_gradients(g[i], u[i], upstream[i]);
    g.values[i] = gradients.first;
    u.values[i] = gradients.second;
  }
  mine.store(dgate, g);
  mine.store(dup, u);
}

// Merging axes first makes the rows long, and leaves a thread fewer divisions to find its own.
template <class T, class Kernel, class... Arrays>
void launch_over(const char* name, Kernel kernel, Array first, Arrays... others) {
  merge_axes({&first, &others...});
  launch(name, kernel, one_thread_per_pack<T>(first), first, others...);
}

// The same for a kernel whose first parameter is not an array.
template <class T, class Kernel, class Setting, class... Arrays>
void launch_with(const char* name, Kernel kernel, Setting setting, Array first, Arrays... others) {
  merge_axes({&first, &others...});
  launch(name, kernel, one_thread_per_pack<T>(first), setting, first, others...);
}

}  // namespace

void CudaBackend::fill(double value, const Array& out) {
  if (stream_fill(value, out)) return;
  if (out.dtype == DType::boolean) value = value == 0 ? 0 : 1;
  in_any_type({out.dtype}, [&]<class T>(T) {
    launch_with<T>("fill", fill_kernel<T>, static_cast<T>(value), out);
  });
}

void CudaBackend::copy(const Array& x, const Array& out) {
  if (stream_copy(x, out)) return;
  in_any_type({x.dtype, out.dtype},
              [&]<class T>(T) { launch_over<T>("copy", copy_kernel<T>, x, out); });
}

void CudaBackend::unary(Unary op, const Array& x, const Array& out) {
  if (stream_unary(op, x, out)) return;
  in_floats({x.dtype, out.dtype},
            [&]<class T>(T) { launch_with<T>("unary", unary_kernel<T>, op, x, out); });
}

void CudaBackend::binary(Binary op, const Array& a, const Array& b, const Array& out) {
  if (stream_binary(op, a, b, out)) return;
  in_any_type({a.dtype, b.dtype, out.dtype},
              [&]<class T>(T) { launch_with<T>("binary", binary_kernel<T>, op, a, b, out); });
}

void CudaBackend::where(const Array& condition, const Array& a, const Array& b, const Array& out) {
  in_any_type({a.dtype, b.dtype, out.dtype},
              [&]<class T>(T) { launch_over<T>("where", where_kernel<T>, condition, a, b, out); });
}

void CudaBackend::iota(const Array& out) {
  launch("iota", iota_kernel, one_thread_per_pack<int64_t>(out), out);
}

void CudaBackend::uniform(const Array& counter, uint64_t site, const Array& out) {
  launch("uniform", uniform_kernel, one_thread_per_pack<float>(out),
         static_cast<const int64_t*>(counter.data), site, out);
}

void CudaBackend::swiglu(const Array& gate, const Array& up, const Array& y) {
  if (stream_swiglu(gate, up, y)) return;
  in_floats({gate.dtype, up.dtype, y.dtype},
            [&]<class T>(T) { launch_over<T>("swiglu", swiglu_kernel<T>, gate, up, y); });
}

void CudaBackend::swiglu_backward(const Array& gate, const Array& up, const Array& dy,
                                  const Array& dgate, const Array& dup) {
  if (stream_swiglu_backward(gate, up, dy, dgate, dup)) return;
  in_floats({gate.dtype, up.dtype, dy.dtype}, [&]<class T>(T) {
    launch_over<T>("swiglu_backward", swiglu_backward_kernel<T>, gate, up, dy, dgate, dup);
  });
}

}  // namespace clearhead::gpu
