// ldmatrix and mma.sync, with the layouts of the PTX manual's "Warp Level Matrix
// Multiply-Accumulate Instructions". There a lane's groupID is lane / 4, and its threadID_in_group
// is lane % 4.
#include "tensor/dtype.hpp"
#include "tests/cuda/emulator/device.hpp"

namespace emulator {
namespace {

struct MatrixLoad {
  const uint16_t* row;
  uint16_t received[4][2];
};

template <bool Transposed>
void load_four_matrices(void* const* lanes) {
  const auto lane = [&](int number) -> MatrixLoad& {
    return *static_cast<MatrixLoad*>(lanes[number]);
  };
  for (int number = 0; number < 32; ++number) {
    for (int i = 0; i < 8; ++i) {
      const int matrix = i / 2, row = number / 4, column = number % 4 * 2 + i % 2;
      lane(number).received[matrix][i % 2] =
          Transposed ? lane(8 * matrix + column).row[row] : lane(8 * matrix + row).row[column];
    }
  }
}

struct Product {
  clearhead::BFloat16 a[8], b[4];
  float c[4];
};

void multiply_m16n8k16(void* const* lanes) {
  float a[16][16], b[8][16];  // b by columns
  for (int lane = 0; lane < 32; ++lane) {
    const Product& mine = *static_cast<Product*>(lanes[lane]);
    const int group = lane / 4, pair = lane % 4 * 2;
    for (int i = 0; i < 8; ++i)
      a[i % 4 < 2 ? group : group + 8][pair + i % 2 + (i < 4 ? 0 : 8)] = to_float(mine.a[i]);
    for (int i = 0; i < 4; ++i) b[group][pair + i % 2 + (i < 2 ? 0 : 8)] = to_float(mine.b[i]);
  }
  for (int lane = 0; lane < 32; ++lane) {
    for (int i = 0; i < 4; ++i) {
      const float *row = a[i < 2 ? lane / 4 : lane / 4 + 8], *column = b[lane % 4 * 2 + i % 2];
      float sum = 0;
      for (int k = 0; k < 16; ++k) sum += row[k] * column[k];
      static_cast<Product*>(lanes[lane])->c[i] += sum;
    }
  }
}

}  // namespace
}  // namespace emulator

uint4 ptx::load_matrices(const void* row, bool transposed) {
  using namespace emulator;
  if (reinterpret_cast<uintptr_t>(row) % 16 != 0)
    fault("a row for ldmatrix is not aligned to 16 bytes");
  if (!is_in_dynamic_shared_memory(row, 16)) fault("a row for ldmatrix is not in shared memory");
  MatrixLoad load = {static_cast<const uint16_t*>(row), {}};
  transposed &= launch_settings().slip != Settings::Slip::no_transpose;
  as_one_warp(transposed ? load_four_matrices<true> : load_four_matrices<false>, &load);
  return __builtin_bit_cast(uint4, load.received);
}

void ptx::multiply_add(uint4 a, unsigned b0, unsigned b1, float& c0, float& c1, float& c2,
                       float& c3) {
  using namespace emulator;
  if (launch_settings().capability < 80) fault("mma.sync takes bf16 only from sm_80");
  if (launch_settings().slip == Settings::Slip::swapped_halves_of_a) std::swap(a.y, a.z);
  Product product = {{}, {}, {c0, c1, c2, c3}};
  const unsigned b[] = {b0, b1};
  memcpy(static_cast<void*>(product.a), &a, sizeof a);
  memcpy(static_cast<void*>(product.b), b, sizeof b);
  as_one_warp(multiply_m16n8k16, &product);
  std::tie(c0, c1, c2, c3) = std::tuple(product.c[0], product.c[1], product.c[2], product.c[3]);
}
