// Reductions of [outer, n, inner] along its middle axis.

// One reduction in progress. Floating sums run in f64: in f32, 2²⁴ + 1 is 2²⁴ again.
template <class T>
struct Reducer {
  using Wide = std::conditional_t<std::is_floating_point_v<T>, double, T>;
  Wide value = 0;
  int64_t seen = 0, best_index = 0;

  void add(Reduction op, const T* values, int64_t count) {
    if (op == Reduction::sum || op == Reduction::l2_norm) {
      const bool squared = op == Reduction::l2_norm;
      Wide total = 0;
#pragma omp simd reduction(+ : total)
      for (int64_t i = 0; i < count; ++i) {
        const Wide x = values[i];
        total += squared ? x * x : x;
      }
      value += total;
      return;
    }
    for (int64_t i = 0; i < count; ++i, ++seen) {
      const Wide x = values[i];
      const bool beaten = op == Reduction::min ? !(x >= value) : !(x <= value);  // or either is NaN
      if (seen == 0 || (beaten && !std::isnan(value))) {
        value = x;
        best_index = seen;
      }
    }
  }

  void write(Reduction op, const Array& out, int64_t offset) const {
    if (op == Reduction::argmax) return out.set(offset, best_index);
    if (op == Reduction::l2_norm) return out.set(offset, std::sqrt(static_cast<double>(value)));
    out.set(offset, value);
  }
};

// Each output element takes the run of x that it reduces as a row.
template <class T>
void reduce_rows(Reduction op, const Array& x, const Array& out) {
  const Array runs = x.transposed();
  parallel_rows(runs, [&](const Block& block) {
    Rows<T> rows(runs, block);
    for (int64_t row = block.first_row; row < block.first_row + block.rows; ++row) {
      Reducer<T> reducer;
      reducer.add(op, rows.read(), block.columns);
      const bool is_column = out.shape[1] == 1;  // the usual case, and it spares a division
      reducer.write(
          op, out,
          is_column ? row * out.strides[0]
                    : row / out.shape[1] * out.strides[0] + row % out.shape[1] * out.strides[1]);
    }
  });
}

// Summing down columns, as undoing a broadcast does: add whole rows, in the order they are stored.
template <class T>
void sum_columns(const Array& x, const Array& out) {
  using Wide = typename Reducer<T>::Wide;
  const int64_t inner = x.shape[2];
  parallel_for(x.shape[0], x.shape[1] * inner, [&](int64_t first, int64_t last) {
    RowBuffer<Wide> buffer(inner);
    Wide* totals = buffer.data();
    for (int64_t outer = first; outer < last; ++outer) {
      std::fill_n(totals, inner, 0);
      Rows<T> rows(x[outer], 0);
      for (int64_t row = 0; row < x.shape[1]; ++row) {
        const T* values = rows.read();
#pragma omp simd
        for (int64_t i = 0; i < inner; ++i) totals[i] += values[i];
      }
      write_elements(out, outer * out.strides[0], inner, totals);
    }
  });
}

template <class T>
void reduce_kernel(Reduction op, const Array& x, const Array& out) {
  if (op == Reduction::sum && x.shape[2] > 1) return sum_columns<T>(x, out);
  reduce_rows<T>(op, x, out);
}
