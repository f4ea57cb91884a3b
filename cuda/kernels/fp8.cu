// Scales a matrix, rounds it to FP8, and stores it by rows whichever way it lay.
#include "cuda/kernels/pack.cuh"
#include "cuda/tuned.hpp"

namespace clearhead::gpu {
namespace {

// The byte of what round_to_format gives. A NaN has made the scale NaN, so its byte does not
// matter.
template <int FractionBits>
__device__ unsigned fp8_bits(float x) {
  constexpr int bias = FractionBits == 3 ? 7 : 15, dropped = 23 - FractionBits;
  constexpr float largest = FractionBits == 3 ? 448 : 57344,
                  smallest_normal = 1.0F / (1 << (bias - 1));
  const float size = std::fmin(abs(x), largest);
  const unsigned sign = __float_as_uint(x) >> 31 << 7, bits = __float_as_uint(size);
  if (size < smallest_normal)
    return sign | static_cast<unsigned>(rint(size * ((1 << FractionBits) / smallest_normal)));
  const unsigned nearest_even =
      (bits + (bits >> dropped & 1) + (1U << (dropped - 1)) - 1) >> dropped;
  return sign | (nearest_even - ((127 - bias) << FractionBits));
}

// A thread writes 16 bytes. Neighbouring threads take what lies side by side in the source: the
// next columns of a row-major one, and the next rows of a column-major one.
template <int FractionBits>
__global__ void encode_fp8_kernel(Array x, const float* multiplier, Array out) {
  const int64_t rows = out.shape[0], per_row = out.shape[1] / 16, task = thread_number();
  if (task >= rows * per_row) return;
  const bool by_rows = x.strides[1] == 1;
  const int64_t row = by_rows ? task / per_row : task % rows,
                column = (by_rows ? task % per_row : task / rows) * 16;
  const Row source = row_of(x, row);
  const Pack<float> low = source.load<float>(column) * *multiplier,
                    high = source.load<float>(column + 8) * *multiplier;
  const auto word = [](const Pack<float>& pack, int i) {
    return fp8_bits<FractionBits>(pack[i]) | fp8_bits<FractionBits>(pack[i + 1]) << 8 |
           fp8_bits<FractionBits>(pack[i + 2]) << 16 | fp8_bits<FractionBits>(pack[i + 3]) << 24;
  };
  *static_cast<uint4*>(out.address(row * out.strides[0] + column)) = {word(low, 0), word(low, 4),
                                                                      word(high, 0), word(high, 4)};
}

}  // namespace

void encode_fp8(const Fp8Matrix& x, const Array& out) {
  launch("encode fp8", x.is_e5m2 ? encode_fp8_kernel<2> : encode_fp8_kernel<3>,
         one_thread_each(out.numel() / 16), x.values, static_cast<const float*>(x.multiplier.data),
         out);
}

}  // namespace clearhead::gpu
