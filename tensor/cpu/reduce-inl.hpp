// Reductions of [outer, n, inner] along its middle axis.

// Σ x or Σ x², in f64. Several totals run side by side, so that no addition waits for the last.
template <bool Squared, class T, class Wide>
Wide wide_sum(const T* values, int64_t count) {
  Wide total = 0;
  int64_t i = 0;
#if HWY_HAVE_FLOAT64  // which Highway 1.0 lacks for WebAssembly
  if constexpr (std::is_same_v<T, float>) {
    const hn::ScalableTag<double> tag;
    const hn::Rebind<float, decltype(tag)> narrow;
    constexpr int64_t lanes = hn::MaxLanes(tag), chains = 4;
    hn::Vec<decltype(tag)> totals[chains] = {hn::Zero(tag), hn::Zero(tag), hn::Zero(tag),
                                             hn::Zero(tag)};
    for (; i + chains * lanes <= count; i += chains * lanes) {
#pragma GCC unroll 4
      for (int64_t chain = 0; chain < chains; ++chain) {
        const auto x = hn::PromoteTo(tag, hn::LoadU(narrow, values + i + chain * lanes));
        totals[chain] = Squared ? hn::MulAdd(x, x, totals[chain]) : hn::Add(x, totals[chain]);
      }
    }
    total = hn::GetLane(
        hn::SumOfLanes(tag, hn::Add(hn::Add(totals[0], totals[1]), hn::Add(totals[2], totals[3]))));
  }
#endif
  for (; i < count; ++i) total += Squared ? Wide{values[i]} * values[i] : values[i];
  return total;
}

// One reduction in progress. Floating sums run in f64: in f32, 2²⁴ + 1 is 2²⁴ again.
template <class T>
struct Reducer {
  using Wide = std::conditional_t<std::is_floating_point_v<T>, double, T>;
  Wide value = 0;
  int64_t seen = 0, best_index = 0;

  void add(Reduction op, const T* values, int64_t count) {
    if (op == Reduction::sum || op == Reduction::l2_norm) {
      value += op == Reduction::sum ? wide_sum<false, T, Wide>(values, count)
                                    : wide_sum<true, T, Wide>(values, count);
      return;
    }
    for (int64_t i = 0; i < count; ++i, ++seen) {
      const Wide x = op == Reduction::largest_magnitude ? std::abs(values[i]) : values[i];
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
