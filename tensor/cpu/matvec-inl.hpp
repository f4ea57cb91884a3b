// One row times a matrix, as in decoding. Each weight is used once, so all that counts is how fast
// memory delivers them: they are read where they lie, several columns at a time.

inline bool is_row_times_columns(const Array& a, const Array& b) {
  return a.shape[0] == 1 && a.shape[1] == 1 && b.strides[1] == 1;
}

// Gives `use` each j from 0 to count − 1, with the dot product of x and row j.
template <class T, class Stored, class Use>
HWY_INLINE void dot_with_rows(const T* x, const Stored* rows, int64_t stride, int64_t count,
                              int64_t inner, const Use& use) {
  constexpr int64_t streams = 4;
  const int64_t each = (count + streams - 1) / streams;
  for (int64_t i = 0; i < each; ++i) {
    const Stored* w[streams];
    Vector<T> sums[streams] = {0, 0, 0, 0};
#pragma GCC unroll 4
    for (int64_t s = 0; s < streams; ++s) w[s] = rows + std::min(s * each + i, count - 1) * stride;
    for_lanes<T>(inner, [&](auto at) {
#pragma GCC unroll 4
      for (int64_t s = 0; s < streams; ++s) sums[s] = fma(at(x), at(w[s]), sums[s]);
    });
#pragma GCC unroll 4
    for (int64_t s = 0; s < streams; ++s) {
      if (s * each + i < count) use(s * each + i, sum_of_lanes(sums[s]));
    }
  }
}

template <class T>
void matvec_kernel(const Array& a, const Array& b, bool accumulate, const Array& out) {
  const int64_t inner = a.shape[2], stride = b.strides[2];
  Rows<T> row(a, 0);
  const T* x = row.read();
  parallel_for(b.shape[2], inner, [&](int64_t first, int64_t last) {
    as_stored<T>(b, [&](const auto* columns) {
      dot_with_rows(x, columns + first * stride, stride, last - first, inner,
                    [&](int64_t j, T dot) {
                      const int64_t offset = (first + j) * out.strides[2];
                      out.set(offset, dot + (accumulate ? out.get<T>(offset) : 0));
                    });
    });
  });
}
