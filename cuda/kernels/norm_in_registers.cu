// The norms, tuned: a row is read once, into the registers of a team of at most one warp.
// norm.cu has the plain kernels, and the formulas.
#include <algorithm>

#include "cuda/cuda.hpp"
#include "cuda/kernels/stream.cuh"
#include "cuda/kernels/team.cuh"
#include "cuda/tuned.hpp"

namespace clearhead::gpu {
namespace {

constexpr int most_packs = 4;  // for a thread

// A row's place along three leading axes. The residual stream's rows need only the last.
struct RowPlace {
  unsigned along[3];
};

template <class Stored>
struct Lattice {
  explicit Lattice(const Array& x) : data(static_cast<Stored*>(x.data)) {
    for (int axis = 0; axis < x.rank - 1; ++axis)
      strides[axis + 4 - x.rank] = static_cast<unsigned>(x.strides[axis]);
  }

  __device__ Stored* at(RowPlace row) const {
    return data +
           (row.along[0] * strides[0] + row.along[1] * strides[1] + row.along[2] * strides[2]);
  }

  Stored* data;
  unsigned strides[3] = {};
};

// `Heads` may be turned by RoPE, and lie along three axes. Other rows may have an addend.
template <class X, class Y, class Addend, int Packs, bool Heads>
struct NormArguments {
  explicit NormArguments(const NormPass& pass)
      : x(pass.in.x),
        result(pass.result),
        addend(pass.addend),
        y(pass.y),
        rounded(pass.rounded),
        cos(pass.in.cos),
        sin(pass.in.sin),
        gain(static_cast<const float*>(pass.in.gain.data)),
        bias(static_cast<const float*>(pass.in.bias.data)),
        rows(static_cast<unsigned>(pass.y.rows())),
        width(static_cast<unsigned>(pass.y.columns())),
        middle(Heads ? pass.y.shape[1] : 1),
        inner(Heads ? pass.y.shape[2] : 1),
        per_column(1 / static_cast<float>(width)),
        eps(static_cast<float>(pass.in.eps)),
        centred(pass.in.centred) {}

  // Teams past the last row take it again, so that every lane joins the shuffles, and store
  // nothing.
  __device__ RowPlace place_of(unsigned row) const {
    row = row < rows ? row : rows - 1;
    if constexpr (Heads)
      return {{row / inner / middle, row / inner % middle, row % inner}};
    else
      return {{0, 0, row}};
  }

  // Calls visit(pack, column) for each of this thread's packs.
  template <class Visit>
  __device__ void for_my_columns(const Visit& visit) const {
#pragma unroll
    for (int pack = 0; pack < Packs; ++pack) {
      const unsigned column =
          (pack * (Heads ? blockDim.x : warp_size) + threadIdx.x) * pack_size<float>;
      if (Heads || column < width) visit(pack, column);
    }
  }

  __device__ Pack<float> gain_at(unsigned column) const {
    return gain != nullptr ? load_pack(gain + column) : Pack<float>(1);
  }

  template <class Term>
  __device__ float mean(const Term& term) const {
    float total = 0;
    for_my_columns([&](int pack, unsigned /*column*/) { total += term(pack).sum(); });
#pragma unroll 1
    for (unsigned bit = blockDim.x / 2; bit > 0; bit /= 2)
      total += exchange(~0U, total, static_cast<int>(bit));
    return total * per_column;
  }

  // Turns x into x̂, and returns 1 / r.
  __device__ float normalise(Pack<float> (&values)[Packs]) const {
    if (centred) {
      const float centre = mean([&](int pack) { return values[pack]; });
      for_my_columns([&](int pack, unsigned /*column*/) { values[pack] = values[pack] - centre; });
    }
    const float inverse_r =
        rsqrtf(mean([&](int pack) { return values[pack] * values[pack]; }) + eps);
    for_my_columns([&](int pack, unsigned /*column*/) { values[pack] = values[pack] * inverse_r; });
    return inverse_r;
  }

  // A thread has a pack from each half of a head, and so each channel's partner.
  __device__ void turn(Pack<float> (&values)[Packs], RowPlace row, float direction) const {
    if constexpr (Heads) {
      if (cos.data == nullptr) return;
      const unsigned column = threadIdx.x * pack_size<float>;
      const Pair<Pack<float>> turned = rotate(values[0], values[1], load_pack(cos.at(row) + column),
                                              load_pack(sin.at(row) + column) * direction);
      values[0] = turned.first;
      values[1] = turned.second;
    }
  }

  Lattice<X> x, result;
  Lattice<Addend> addend;
  Lattice<Y> y, rounded;
  Lattice<float> cos, sin;
  const float *gain, *bias;
  unsigned rows, width;
  Divisor middle, inner;
  float per_column, eps;
  bool centred;
};

template <class X, class Y, int Packs, bool Heads>
__global__ void __launch_bounds__(block_threads)
    stream_norm_kernel(NormArguments<X, Y, Y, Packs, Heads> in) {
  const unsigned number = blockIdx.x * blockDim.y + threadIdx.y;
  const RowPlace row = in.place_of(number);
  Pack<float> x[Packs];
  in.for_my_columns([&](int pack, unsigned column) {
    x[pack] = load_pack(in.x.at(row) + column);
    if (Heads || in.addend.data == nullptr) return;
    x[pack] = x[pack] + load_pack(in.addend.at(row) + column);
    if (number < in.rows) store_pack(in.result.at(row) + column, x[pack]);
  });
  in.normalise(x);
  in.for_my_columns([&](int pack, unsigned column) {
    x[pack] = x[pack] * in.gain_at(column);
    if (in.bias != nullptr) x[pack] = x[pack] + load_pack(in.bias + column);
  });
  in.turn(x, row, 1);
  if (number >= in.rows) return;
  in.for_my_columns([&](int pack, unsigned column) { store_pack(in.y.at(row) + column, x[pack]); });
}

// A block takes rows in turns, and leaves their share of the gain's gradient in a row of its own.
template <class X, class Y, int Packs, bool Heads>
__global__ void __launch_bounds__(block_threads, 4)
    stream_norm_backward_kernel(NormArguments<X, Y, X, Packs, Heads> in, float* gain_shares) {
  Pack<float> dgain[Packs];
  in.for_my_columns([&](int pack, unsigned /*column*/) { dgain[pack] = 0.0F; });
#pragma unroll 1
  for (unsigned first = blockIdx.x * blockDim.y; first < in.rows; first += gridDim.x * blockDim.y) {
    const bool exists = first + threadIdx.y < in.rows;
    const RowPlace row = in.place_of(first + threadIdx.y);
    Pack<float> x_hat[Packs], g[Packs];
    in.for_my_columns([&](int pack, unsigned column) {
      x_hat[pack] = load_pack(in.x.at(row) + column);
      g[pack] = load_pack(in.y.at(row) + column);
    });
    in.turn(g, row, -1);
    const float inverse_r = in.normalise(x_hat);
    in.for_my_columns([&](int pack, unsigned column) {
      if (exists) dgain[pack] = dgain[pack] + g[pack] * x_hat[pack];
      g[pack] = g[pack] * in.gain_at(column);
    });
    const float along_x_hat = in.mean([&](int pack) { return g[pack] * x_hat[pack]; });
    const float mean_of_g = in.centred ? in.mean([&](int pack) { return g[pack]; }) : 0;
    if (!exists) continue;
    in.for_my_columns([&](int pack, unsigned column) {
      Pack<float> dx = (g[pack] - mean_of_g - x_hat[pack] * along_x_hat) * inverse_r;
      if (!Heads && in.addend.data != nullptr) dx = dx + load_pack(in.addend.at(row) + column);
      store_pack(in.result.at(row) + column, dx);
      if (!Heads && in.rounded.data != nullptr) store_pack(in.rounded.at(row) + column, dx);
    });
  }

  if (gain_shares == nullptr) return;
  __shared__ float of_team[Packs * block_threads * pack_size<float>];
  in.for_my_columns([&](int pack, unsigned column) {
#pragma unroll
    for (int i = 0; i < pack_size<float>; ++i)
      of_team[threadIdx.y * in.width + column + i] = dgain[pack][i];
  });
  __syncthreads();
#pragma unroll 1
  for (unsigned column = threadIdx.y * blockDim.x + threadIdx.x; column < in.width;
       column += block_threads) {
    float total = 0;
#pragma unroll 1
    for (unsigned at = column; at < blockDim.y * in.width; at += in.width) total += of_team[at];
    gain_shares[blockIdx.x * in.width + column] = total;
  }
}

bool is_of_heads(const NormPass& pass) { return pass.y.rank == 4; }

// Heads are put in the order in which x has them, and other rows on one axis if they can be.
NormPass arranged(NormPass pass) {
  NormInputs& in = pass.in;
  if (is_of_heads(pass)) {
    sort_rows({&in.x, &in.cos, &in.sin, &pass.y, &pass.result});
    return pass;
  }
  for (Array* x : {&in.x, &pass.y, &pass.result, &pass.addend, &pass.rounded}) {
    if (x->rank != 3 || (x->shape[0] > 1 && x->strides[0] != x->shape[1] * x->strides[1])) continue;
    *x = {x->data, x->dtype, 2, {x->rows(), x->columns()}, {x->strides[1], x->strides[2]}};
  }
  return pass;
}

dim3 block_for(const NormPass& pass) {
  const int team = team_size_for<float>(pass.y.columns() / (is_of_heads(pass) ? 2 : 1));
  return {static_cast<unsigned>(team), static_cast<unsigned>(block_threads / team)};
}

template <class Body>
void with_norm_kind(const NormPass& pass, const Body& body) {
  const int64_t packs = divide_up(pass.y.columns(), int64_t{warp_size} * pack_size<float>);
  as_stored(pass.y.dtype, [&]<class Y>(Y) {
    if (is_of_heads(pass)) return body.template operator()<Y, Y, 2, true>();
    if (packs == 1) return body.template operator()<float, Y, 1, false>();
    if (packs == 2) return body.template operator()<float, Y, 2, false>();
    body.template operator()<float, Y, most_packs, false>();
  });
}

double bytes_in_pass(const NormPass& pass) {
  return total_bytes(pass.in, pass.y, pass.result, pass.addend, pass.rounded);
}

}  // namespace

bool fits_in_registers(const NormPass& given) {
  const NormPass pass = arranged(given);
  const NormInputs& in = pass.in;
  const int64_t width = pass.y.columns();
  const auto is_f32 = [](const Array& x) { return !x.present() || x.dtype == DType::f32; };
  bool fits = tuned() && pass.y.numel() > 0 && in.gain.rank < 2 && is_f32(in.gain) &&
              is_f32(in.bias) && is_f32(in.cos) && is_f32(in.sin) &&
              (!pass.result.present() || pass.result.dtype == in.x.dtype);
  for (const Array* x : {&in.x, &in.gain, &in.bias, &in.cos, &in.sin, &pass.y, &pass.result,
                         &pass.addend, &pass.rounded})
    fits &= can_stream(*x) && (is_of_heads(pass) || x->rank <= 2);
  if (is_of_heads(pass)) {
    return fits && in.x.dtype == pass.y.dtype && !pass.addend.present() &&
           !pass.rounded.present() &&
           width == int64_t{team_size_for<float>(width / 2)} * 2 * pack_size<float> &&
           width <= int64_t{warp_size} * 2 * pack_size<float>;
  }
  return fits && is_f32(in.x) && !in.cos.present() &&
         width <= int64_t{most_packs} * warp_size * pack_size<float>;
}

// Each team takes at least two rows, and there are only enough blocks to fill a large card.
int64_t count_blocks(const NormPass& backward) {
  return std::clamp<int64_t>(backward.y.rows() / block_for(backward).y / 2, 1, 1024);
}

void norm_in_registers(const NormPass& pass) {
  const Grid grid = {divide_up(pass.y.rows(), block_for(pass).y), block_for(pass)};
  with_norm_kind(pass, [&]<class X, class Y, int Packs, bool Heads>() {
    launch({"norm", bytes_in_pass(pass)}, stream_norm_kernel<X, Y, Packs, Heads>, grid,
           NormArguments<X, Y, Y, Packs, Heads>(arranged(pass)));
  });
}

void norm_backward_in_registers(const NormPass& pass, const Array& gain_shares) {
  const Grid grid = {gain_shares.present() ? gain_shares.rows() : count_blocks(pass),
                     block_for(pass)};
  with_norm_kind(pass, [&]<class X, class Y, int Packs, bool Heads>() {
    launch({"norm_backward", bytes_in_pass(pass) + bytes_of(gain_shares)},
           stream_norm_backward_kernel<X, Y, Packs, Heads>, grid,
           NormArguments<X, Y, X, Packs, Heads>(arranged(pass)),
           static_cast<float*>(gain_shares.data));
  });
}

}  // namespace clearhead::gpu
