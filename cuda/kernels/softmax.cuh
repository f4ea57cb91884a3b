// The softmax of a row whose logits arrive a pack at a time.
#pragma once

#include "cuda/kernels/team.cuh"

namespace clearhead::gpu {

// The quick one is two instructions, and far more exact than a result in bf16 can show.
template <bool Quick, class T>
__device__ T exponential(T x) {
  if constexpr (Quick)
    return __expf(x);
  else
    return exp(x);
}

// p = e^(s − m) / l. A row with nothing visible has m = −∞ and l = 0, and gives zeros.
template <class T, bool Quick = false>
struct Normaliser {
  T shift, inverse_l;

  __device__ static Normaliser of(T m, T l) { return {m == -infinity ? 0 : m, l == 0 ? 0 : 1 / l}; }

  __device__ static Normaliser of(const SoftmaxRows& rows, int64_t row) {
    return of(static_cast<const T*>(rows.max.data)[row], static_cast<const T*>(rows.sum.data)[row]);
  }

  __device__ T operator()(T logit) const { return exponential<Quick>(logit - shift) * inverse_l; }

  __device__ Pack<T> operator()(const Pack<T>& logits) const {
    return Pack<T>::of([&](int i) { return (*this)(logits[i]); });
  }
};

// Keeps the maximum m so far, l = Σ e^(s − m) and, for the entropy, u = Σ e^(s − m) · (s − m).
template <class T, bool Quick = false>
struct OnlineSoftmax {
  T m = -infinity, l = 0, u = 0;

  // When m rises by δ, every earlier term shrinks by e^(−δ), which this returns.
  __device__ T raise_to(T largest) {
    const T old = m;
    m = std::fmax(m, largest);
    const T drop = below_max(old), shrink = exponential<Quick>(drop);
    u = shrink * (u + drop * l);
    l *= shrink;
    return shrink;
  }

  // Counts logits that are at most m, and returns e^(s − m).
  __device__ Pack<T> absorb(const Pack<T>& logits) {
    const auto z = Pack<T>::of([&](int i) { return below_max(logits[i]); });
    const auto e = Pack<T>::of([&](int i) { return exponential<Quick>(z[i]); });
    l += e.sum();
    u += (e * z).sum();
    return e;
  }

  // From each thread's part of the row to the whole row's, in every thread of the team.
  __device__ void join_team() {
    raise_to(team_max(m));
    l = team_sum(l);
    u = team_sum(u);
  }

  __device__ Normaliser<T, Quick> normaliser() const { return Normaliser<T, Quick>::of(m, l); }

  // The maximum skips a NaN, but the sum has it, and so the maximum that is reported has it too.
  __device__ void write(const SoftmaxRows& rows, int64_t row) const {
    static_cast<T*>(rows.max.data)[row] = std::isnan(l) && m < infinity ? l : m;
    static_cast<T*>(rows.sum.data)[row] = l;
    if (rows.entropy.present())
      static_cast<T*>(rows.entropy.data)[row] = l == 0 ? 0 : log(l) - u / l;
  }

 private:
  // s − m. e^(−1000) is 0 already, and stopping there keeps 0 · −∞ out of u.
  __device__ T below_max(T logit) const {
    const T z = logit - (m == -infinity ? 0 : m);
    return z < -1000 ? -1000 : z;
  }
};

// One pass by the whole team. logits_at(column) gives a pack, with −∞ past the end of the row.
template <class T, bool Quick = false, class LogitsAt>
__device__ OnlineSoftmax<T, Quick> softmax_of_row(int64_t columns, const LogitsAt& logits_at) {
  OnlineSoftmax<T, Quick> softmax;
  for_my_packs<T>(columns, [&](int64_t column) {
    const Pack<T> logits = logits_at(column);
    softmax.raise_to(logits.largest());
    softmax.absorb(logits);
  });
  softmax.join_team();
  return softmax;
}

}  // namespace clearhead::gpu
