#include "cuda/schedule/work.hpp"

#include <algorithm>
#include <array>

namespace clearhead::gpu {
namespace {

// The bytes from an array's first element to its last. If they are rows with gaps between them,
// such as the q of a joined q, k and v, another array may lie in the gaps.
struct Region {
  explicit Region(Array x)
      : start(reinterpret_cast<intptr_t>(x.data)), end(start + size_of(x.dtype)) {
    for (int axis = 0; axis < x.rank; ++axis)
      end += (x.shape[axis] - 1) * x.strides[axis] * size_of(x.dtype);
    sort_rows({&x});
    merge_axes({&x});
    if (x.rank != 2 || x.strides[1] != 1) return;
    pitch = x.strides[0] * size_of(x.dtype);
    width = x.shape[1] * size_of(x.dtype);
  }

  bool interleaves(const Region& other) const {
    if (pitch == 0 || pitch != other.pitch) return false;
    const int64_t shift = ((other.start - start) % pitch + pitch) % pitch;
    return shift >= width && shift + other.width <= pitch;
  }

  int64_t start, end, pitch = 0, width = 0;
};

// Its axes become the last of three.
Chore::Operand as_operand(const Array& x) {
  Chore::Operand operand = {.data = x.data, .strides = {}, .dtype = x.dtype};
  for (int axis = 0; axis < x.rank; ++axis)
    operand.strides[axis + 3 - x.rank] = static_cast<int32_t>(x.strides[axis]);
  return operand;
}

}  // namespace

bool is_same(const Array& a, const Array& b) {
  bool same = a.data == b.data && a.dtype == b.dtype && a.rank == b.rank;
  for (int axis = 0; same && axis < a.rank; ++axis)
    same = a.shape[axis] == b.shape[axis] &&
           (a.shape[axis] == 1 || a.strides[axis] == b.strides[axis]);
  return same;
}

bool overlap(const Array& a, const Array& b) {
  if (!a.present() || !b.present() || a.numel() == 0 || b.numel() == 0) return false;
  const Region first(a), second(b);
  return first.start < second.end && second.start < first.end && !first.interleaves(second);
}

bool any_overlap(const std::vector<Array>& some, const std::vector<Array>& others) {
  return std::ranges::any_of(some, [&](const Array& a) {
    return std::ranges::any_of(others, [&](const Array& b) { return overlap(a, b); });
  });
}

bool conflict(const Work& a, const Work& b) {
  return any_overlap(a.writes, b.reads) || any_overlap(a.reads, b.writes) ||
         any_overlap(a.writes, b.writes);
}

std::optional<Chore> as_chore(const Work& work, Chore::Kind kind, std::uint8_t op, double value) {
  const bool reduces = kind == Chore::Kind::reduce;
  Array out = work.writes[0];
  std::array<Array, 3> in = {out, out, out};
  std::ranges::copy(work.reads, in.begin());
  // The arithmetic is the plain kernel's: a condition has no say in it, nor a reduction's result.
  DType widest = reduces ? in[0].dtype : promote(out.dtype, promote(in[1].dtype, in[2].dtype));
  if (kind != Chore::Kind::where) widest = promote(widest, in[0].dtype);
  if (kind == Chore::Kind::unary) widest = promote(widest, DType::f32);
  if (!reduces) merge_axes({&out, in.data(), &in[1], &in[2]});
  for (const Array& x : {out, in[0], in[1], in[2]}) {
    const Region region(x);
    if (x.rank > 3 || x.numel() > largest_chore || region.end - region.start > INT32_MAX) return {};
  }
  Chore chore = {as_operand(out),
                 {as_operand(in[0]), as_operand(in[1]), as_operand(in[2])},
                 {1, 1, 1},
                 kind,
                 op,
                 arithmetic_dtype(widest),
                 false};
  std::copy_n(in[0].shape, in[0].rank, chore.shape + 3 - in[0].rank);
  if (reduces)
    std::swap(chore.out.strides[0], chore.out.strides[1]);  // [outer, inner] as [outer, 1, inner]
  if (kind == Chore::Kind::fill)
    chore.in[0].value = out.dtype == DType::boolean && value != 0 ? 1 : value;
  return chore;
}

}  // namespace clearhead::gpu
