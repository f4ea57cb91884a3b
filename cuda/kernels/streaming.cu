// The elementwise kernels that a step runs over its large tensors, tuned. elementwise.cu has the
// plain ones. A thread has one pack.
#include <algorithm>

#include "cuda/cuda.hpp"
#include "cuda/kernels/stream.cuh"
#include "cuda/tuned.hpp"

namespace clearhead::gpu {
namespace {

struct Extent {
  unsigned packs;
  Divisor per_row;
};

struct Place {
  unsigned row, column;
  bool exists;

  __device__ explicit Place(Extent extent) {
    const unsigned pack = blockIdx.x * block_threads + threadIdx.x;
    row = pack / extent.per_row;
    column = pack % extent.per_row * pack_size<float>;
    exists = pack < extent.packs;
  }
};

template <class Stored>
struct Stream {
  explicit Stream(const Array& x)
      : data(static_cast<Stored*>(x.data)),
        pitch(x.rank == 2 ? static_cast<unsigned>(x.strides[0]) : 0) {}

  __device__ Stored* at(Place place) const { return data + (place.row * pitch + place.column); }
  __device__ Pack<float> load(Place place) const { return load_pack(at(place)); }
  __device__ void store(Place place, const Pack<float>& values) const {
    store_pack(at(place), values);
  }

  Stored* data;
  unsigned pitch;
};

__global__ void stream_fill_kernel(Extent extent, float value, Stream<float> out) {
  if (const Place mine(extent); mine.exists) out.store(mine, value);
}

template <class From, class To>
__global__ void stream_copy_kernel(Extent extent, Stream<From> x, Stream<To> out) {
  if (const Place mine(extent); mine.exists) out.store(mine, x.load(mine));
}

template <class Addend>
__global__ void stream_add_kernel(Extent extent, Stream<float> a, Stream<Addend> b,
                                  Stream<float> out) {
  if (const Place mine(extent); mine.exists) out.store(mine, a.load(mine) + b.load(mine));
}

__global__ void stream_scale_kernel(Extent extent, Stream<float> x, const float* factor,
                                    Stream<float> out) {
  if (const Place mine(extent); mine.exists) out.store(mine, x.load(mine) * *factor);
}

// A few units out in f32's last place, and a quarter of the instructions.
__device__ Pack<float> quick_sigmoid(const Pack<float>& x) {
  return Pack<float>::of([&](int i) { return __fdividef(1, 1 + __expf(-x[i])); });
}

template <class Stored>
__global__ void stream_swiglu_kernel(Extent extent, Stream<Stored> gate, Stream<Stored> up,
                                     Stream<Stored> y) {
  const Place mine(extent);
  if (!mine.exists) return;
  const Pack<float> g = gate.load(mine);
  y.store(mine, g * quick_sigmoid(g) * up.load(mine));
}

template <class Stored>
__global__ void stream_swiglu_backward_kernel(Extent extent, Stream<Stored> gate, Stream<Stored> up,
                                              Stream<Stored> dy, Stream<Stored> dgate,
                                              Stream<Stored> dup) {
  const Place mine(extent);
  if (!mine.exists) return;
  const Pack<float> g = gate.load(mine), u = up.load(mine), d = dy.load(mine), s = quick_sigmoid(g);
  dgate.store(mine, d * u * s * (1.0F + g * (1.0F - s)));
  dup.store(mine, d * g * s);
}

template <class Stored>
__global__ void stream_gelu_kernel(Extent extent, Stream<Stored> xs, Stream<Stored> y) {
  const Place mine(extent);
  if (!mine.exists) return;
  const Pack<float> x = xs.load(mine);
  y.store(mine, x * quick_sigmoid(gelu_tanh_argument(x)));
}

template <class Stored>
__global__ void stream_gelu_backward_kernel(Extent extent, Stream<Stored> dy, Stream<Stored> xs,
                                            Stream<Stored> dx) {
  const Place mine(extent);
  if (!mine.exists) return;
  const Pack<float> x = xs.load(mine);
  dx.store(mine, dy.load(mine) * gelu_tanh_slope(x, quick_sigmoid(gelu_tanh_argument(x))));
}

// Makes each of them a matrix, if they all can be.
bool as_matrices(std::initializer_list<Array*> arrays) {
  sort_rows(arrays);
  merge_axes(arrays);
  return tuned() && (*arrays.begin())->numel() > 0 &&
         std::all_of(arrays.begin(), arrays.end(),
                     [](const Array* x) { return x->rank <= 2 && can_stream(*x); });
}

template <class Kernel, class... Arguments>
void launch_stream(Label label, Kernel kernel, const Array& out, const Arguments&... arguments) {
  const Extent extent = {static_cast<unsigned>(out.numel() / pack_size<float>),
                         Divisor(out.columns() / pack_size<float>)};
  launch(label, kernel, {divide_up(extent.packs, block_threads), dim3(block_threads)}, extent,
         arguments...);
}

bool stream_gelu_backward(Array dy, Array x, Array dx) {
  if (dy.dtype != dx.dtype || x.dtype != dx.dtype || !as_matrices({&dx, &dy, &x})) return false;
  as_stored(dx.dtype, [&]<class S>(S) {
    launch_stream({"gelu_backward", 3 * bytes_of(dx)}, stream_gelu_backward_kernel<S>, dx,
                  Stream<S>(dy), Stream<S>(x), Stream<S>(dx));
  });
  return true;
}

}  // namespace

bool stream_fill(double value, Array out) {
  if (out.dtype != DType::f32 || !as_matrices({&out})) return false;
  launch_stream({"fill", bytes_of(out)}, stream_fill_kernel, out, static_cast<float>(value),
                Stream<float>(out));
  return true;
}

bool stream_copy(Array x, Array out) {
  if (!as_matrices({&out, &x})) return false;
  as_stored(x.dtype, [&]<class From>(From) {
    as_stored(out.dtype, [&]<class To>(To) {
      launch_stream({"copy", total_bytes(x, out)}, stream_copy_kernel<From, To>, out,
                    Stream<From>(x), Stream<To>(out));
    });
  });
  return true;
}

bool stream_unary(Unary op, Array x, Array out) {
  if (op != Unary::gelu_tanh || x.dtype != out.dtype || !as_matrices({&out, &x})) return false;
  as_stored(out.dtype, [&]<class S>(S) {
    launch_stream({"gelu", 2 * bytes_of(out)}, stream_gelu_kernel<S>, out, Stream<S>(x),
                  Stream<S>(out));
  });
  return true;
}

bool stream_binary(Binary op, Array a, Array b, Array out) {
  if (op == Binary::gelu_tanh_backward) return stream_gelu_backward(a, b, out);
  if (a.dtype != DType::f32 || out.dtype != DType::f32) return false;
  const Label label = {"binary", total_bytes(a, b, out)};
  if (op == Binary::multiply && b.dtype == DType::f32 && bytes_of(b) == sizeof(float)) {
    if (!as_matrices({&out, &a})) return false;
    launch_stream(label, stream_scale_kernel, out, Stream<float>(a),
                  static_cast<const float*>(b.data), Stream<float>(out));
    return true;
  }
  if (op != Binary::add || !as_matrices({&out, &a, &b})) return false;
  as_stored(b.dtype, [&]<class Addend>(Addend) {
    launch_stream(label, stream_add_kernel<Addend>, out, Stream<float>(a), Stream<Addend>(b),
                  Stream<float>(out));
  });
  return true;
}

bool stream_swiglu(Array gate, Array up, Array y) {
  if (gate.dtype != y.dtype || up.dtype != y.dtype || !as_matrices({&y, &gate, &up})) return false;
  as_stored(y.dtype, [&]<class S>(S) {
    launch_stream({"swiglu", 3 * bytes_of(y)}, stream_swiglu_kernel<S>, y, Stream<S>(gate),
                  Stream<S>(up), Stream<S>(y));
  });
  return true;
}

bool stream_swiglu_backward(Array gate, Array up, Array dy, Array dgate, Array dup) {
  for (const Array* x : {&gate, &up, &dgate, &dup}) {
    if (x->dtype != dy.dtype) return false;
  }
  if (!as_matrices({&dup, &gate, &up, &dy, &dgate})) return false;
  as_stored(dy.dtype, [&]<class S>(S) {
    launch_stream({"swiglu_backward", 5 * bytes_of(dup)}, stream_swiglu_backward_kernel<S>, dup,
                  Stream<S>(gate), Stream<S>(up), Stream<S>(dy), Stream<S>(dgate), Stream<S>(dup));
  });
  return true;
}

}  // namespace clearhead::gpu
