// RMSNorm, LayerNorm and RoPE, with a team to a row. nn/ops/norm.cpp derives the gradients.
// A row is read more than once, but only the first reading goes further than the cache.
#include <algorithm>

#include "cuda/backend.hpp"
#include "cuda/kernels/team.cuh"
#include "cuda/memory.hpp"
#include "cuda/tuned.hpp"

namespace clearhead::gpu {
namespace {

// RoPE turns channel i together with channel i + d/2. So a thread takes the pack at one column of
// the first half along with the pack at that column of the second, and needs no other thread's.
template <class T>
using Twin = Pack<T, 2 * pack_size<T>>;

CLEARHEAD_PORTABLE int64_t half_of(int64_t width) { return (width + 1) / 2; }

template <class T>
__device__ Twin<T> join(const Pack<T>& low, const Pack<T>& high) {
  return Twin<T>::of([&](int i) { return i < pack_size<T> ? low[i] : high[i - pack_size<T>]; });
}

template <class T>
__device__ Pair<Pack<T>> split(const Twin<T>& twin) {
  return {Pack<T>::of([&](int i) { return twin[i]; }),
          Pack<T>::of([&](int i) { return twin[pack_size<T> + i]; })};
}

template <class T>
__device__ Twin<T> load_twin(const Row& row, int64_t column, T padding = 0) {
  const int64_t half = half_of(row.size);
  return join(row.part(0, half).load(column, padding), row.load(half + column, padding));
}

template <class T>
__device__ void store_twin(const Row& row, int64_t column, const Twin<T>& twin) {
  const int64_t half = half_of(row.size);
  const Pair<Pack<T>> packs = split<T>(twin);
  row.part(0, half).store(column, packs.first);
  row.store(half + column, packs.second);
}

// One row's angles, which may be absent. `direction` is 1, or −1 to turn back.
struct Angles {
  Row cos, sin;

  template <class T>
  __device__ Twin<T> turn(const Twin<T>& x, int64_t column, T direction) const {
    if (!cos.present()) return x;
    const Pair<Pack<T>> packs = split<T>(x);
    const Pair<Pack<T>> turned =
        rotate(packs.first, packs.second, cos.load<T>(column), sin.load<T>(column) * direction);
    return join(turned.first, turned.second);
  }
};

template <class T>
__global__ void rope_kernel(Array x, Array cos, Array sin, T direction, Array y) {
  const MyPack<T> mine(cos);
  if (!mine.exists) return;
  const Angles angles{row_of(cos, mine.row), row_of(sin, mine.row)};
  const Twin<T> values = load_twin<T>(row_of(x, mine.row), mine.column);
  store_twin<T>(row_of(y, mine.row), mine.column, angles.turn(values, mine.column, direction));
}

// What both passes need of a row of x. The whole team constructs it together.
template <class T>
struct NormRow {
  Row x, gains;
  Angles angles;
  int64_t half;
  T centre = 0, inverse_r = 1;

  __device__ NormRow(const NormInputs& in, int64_t row)
      : x(row_of(in.x, row)),
        gains(row_of(in.gain, 0)),
        angles{row_of(in.cos, row), row_of(in.sin, row)},
        half(half_of(x.size)) {
    if (in.centred) centre = mean([&](int64_t column) { return load_twin<T>(x, column); });
    const T mean_square = mean([&](int64_t column) {
      const Twin<T> c = centred(column);
      return c * c;
    });
    inverse_r = 1 / sqrt(mean_square + static_cast<T>(in.eps));
  }

  template <class Term>
  __device__ T mean(const Term& term) const {
    return sum_over_row<T>(half, term) / static_cast<T>(x.size);
  }

  // Padded with the centre, so that it is 0 past the end of the row.
  __device__ Twin<T> centred(int64_t column) const { return load_twin(x, column, centre) - centre; }
  __device__ Twin<T> x_hat(int64_t column) const { return centred(column) * inverse_r; }

  __device__ Twin<T> gain(int64_t column) const {
    return gains.present() ? load_twin<T>(gains, column) : Twin<T>(1);
  }
};

template <class T>
__global__ void norm_kernel(NormInputs in, Array y) {
  if (team_number() >= y.rows()) return;
  const NormRow<T> row(in, team_number());
  const Row y_row = row_of(y, team_number()), bias = row_of(in.bias, 0);
  for_my_packs<T>(row.half, [&](int64_t column) {
    Twin<T> values = row.x_hat(column) * row.gain(column);
    if (bias.present()) values = values + load_twin<T>(bias, column);
    store_twin<T>(y_row, column, row.angles.turn(values, column, T(1)));
  });
}

// With d the gradient turned back and g = d · gain:  dx = (g − mean(g) − x̂ · mean(g · x̂)) / r,
// where mean(g) is there for LayerNorm alone. Team t takes the rows t, t + teams, …, and sums their
// d · x̂ in row t of `dgain_shares`.
template <class T>
__global__ void norm_backward_kernel(NormInputs in, Array dy, int64_t teams, Array dx,
                                     Array dgain_shares) {
  if (team_number() >= teams) return;
  const Row share = row_of(dgain_shares, team_number());
  for (int64_t number = team_number(); number < dx.rows(); number += teams) {
    const NormRow<T> row(in, number);
    const Row dy_row = row_of(dy, number), dx_row = row_of(dx, number);
    const auto turned_back = [&](int64_t column) {
      return row.angles.turn(load_twin<T>(dy_row, column), column, T(-1));
    };
    T sum_of_g = 0;
    const T along_x_hat = row.mean([&](int64_t column) {
      const Twin<T> d = turned_back(column), x_hat = row.x_hat(column), g = d * row.gain(column);
      if (share.present()) {
        const Twin<T> so_far = number < teams ? Twin<T>(0) : load_twin<T>(share, column);
        store_twin<T>(share, column, so_far + d * x_hat);
      }
      sum_of_g += g.sum();
      return g * x_hat;
    });
    const T mean_of_g = in.centred ? team_sum(sum_of_g) / static_cast<T>(dx_row.size) : 0;
    for_my_packs<T>(row.half, [&](int64_t column) {
      const Twin<T> g = turned_back(column) * row.gain(column);
      store_twin<T>(dx_row, column,
                    (g - mean_of_g - row.x_hat(column) * along_x_hat) * row.inverse_r);
    });
  }
}

// Where each head has its own gain, the kernels take one head at a time.
NormInputs of_one_head(NormInputs in, int64_t head) {
  for (Array* x : {&in.x, &in.cos, &in.sin}) {
    if (x->present()) *x = x->narrow(1, head, 1);
  }
  in.gain = in.gain[head];
  return in;
}

int64_t count_teams(const Array& dx) {
  constexpr int64_t enough_threads = 1 << 17;
  return std::min(dx.rows(), enough_threads / team_size_for<float>(half_of(dx.columns())));
}

}  // namespace

void CudaBackend::rope(const Array& x, const Array& cos, const Array& sin, bool backwards,
                       const Array& y) {
  in_floats({x.dtype, y.dtype}, [&]<class T>(T) {
    launch("rope", rope_kernel<T>, one_thread_per_pack<T>(cos), x, cos, sin, T(backwards ? -1 : 1),
           y);
  });
}

void CudaBackend::norm(const NormInputs& in, const Array& y) {
  if (in.gain.rank == 2) {
    for (int64_t head = 0; head < y.shape[1]; ++head)
      norm(of_one_head(in, head), y.narrow(1, head, 1));
    return;
  }
  if (fits_in_registers({in, y})) return norm_in_registers({in, y});
  in_floats({in.x.dtype, y.dtype}, [&]<class T>(T) {
    const int team = team_size_for<T>(half_of(y.columns()));
    launch("norm", norm_kernel<T>, grid_of_teams(y.rows(), team), in, y);
  });
}

Scratch CudaBackend::room_for_gain_shares(const NormInputs& in, const Array& dy, const Array& dx) {
  const int64_t shares =
      fits_in_registers({in, dy, dx}) ? count_blocks({in, dy, dx}) : count_teams(dx);
  return {arithmetic_dtype(widest({in.x.dtype, dy.dtype})), {1, shares, dx.columns()}};
}

void CudaBackend::norm_backward_in_shares(const NormInputs& in, const Array& dy, const Array& dx,
                                          const Array& shares) {
  if (fits_in_registers({in, dy, dx})) return norm_backward_in_registers({in, dy, dx}, shares);
  in_floats({in.x.dtype, dy.dtype}, [&]<class T>(T) {
    const int64_t teams = shares.present() ? shares.rows() : count_teams(dx);
    launch("norm_backward", norm_backward_kernel<T>,
           grid_of_teams(teams, team_size_for<T>(half_of(dx.columns()))), in, dy, teams, dx,
           shares);
  });
}

void CudaBackend::norm_backward(const NormInputs& in, const Array& dy, const Array& dx,
                                const Array& dgain) {
  if (in.gain.rank == 2) {
    for (int64_t head = 0; head < dx.shape[1]; ++head)
      norm_backward(of_one_head(in, head), dy.narrow(1, head, 1), dx.narrow(1, head, 1),
                    dgain[head]);
    return;
  }
  if (!dgain.present()) return norm_backward_in_shares(in, dy, dx, {});
  const Scratch shares = room_for_gain_shares(in, dy, dx);
  norm_backward_in_shares(in, dy, dx, shares.array);
  reduce(Reduction::sum, shares.array, as_one_row(dgain));
}

}  // namespace clearhead::gpu
