// RMSNorm, LayerNorm and RoPE, a row at a time. nn/ops/norm.cpp derives the gradients.

template <class T>
HWY_INLINE void rotate_row(const T* x, const T* cos, const T* sin, T direction, int64_t half,
                           T* y) {
  for_lanes<T>(half, [&](auto at) {
    const auto turned = rotate(at(x), at(x + half), at(cos), at(sin) * direction);
    at.put(y, turned.first);
    at.put(y + half, turned.second);
  });
}

template <class T>
void rope_kernel(Array x, Array cos, Array sin, bool backwards, Array y) {
  sort_rows({&x, &cos, &sin, &y});
  parallel_rows(x, [&](const Block& block) {
    Rows<T> xs(x, block), ys(y, block), cosines(cos, block.first_row), sines(sin, block.first_row);
    for (int64_t row = 0; row < block.rows; ++row) {
      rotate_row<T>(xs.read(), cosines.read(), sines.read(), backwards ? -1 : 1, block.columns / 2,
                    ys.target());
      ys.commit();
    }
  });
}

// The gains as T, laid over x so that each row meets its own.
template <class T>
struct Gains {
  explicit Gains(const NormInputs& in)
      : heads(in.gain.rank == 2 ? in.gain.shape[0] : 1),
        values(heads * in.x.columns(), 1),
        over_x(in.x) {
    const int64_t width = in.x.columns();
    for (int64_t head = 0; head < heads && in.gain.present(); ++head)
      read_elements(in.gain, in.gain.row_offset(head), width, values.data() + head * width);
    over_x.data = values.data();
    over_x.dtype = dtype_of<T>;
    std::fill_n(over_x.strides, max_rank, 0);
    over_x.strides[over_x.rank - 1] = 1;
    if (heads > 1) over_x.strides[1] = width;
  }

  int64_t heads;
  RowBuffer<T> values;
  Array over_x;
};

// What both passes need of each row of x. Working out 1/r again is cheaper than storing it.
template <class T>
class NormRows {
 public:
  NormRows(const NormInputs& in, int64_t first_row)
      : gains(in.gain, first_row),
        in_(in),
        eps_(static_cast<T>(in.eps)),
        per_column_(1 / static_cast<T>(in.x.columns())),
        xs_(in.x, first_row),
        cosines_(in.cos, first_row),
        sines_(in.sin, first_row),
        centred_(in.centred ? in.x.columns() : 0),
        ahead_(in.x.rank > 3 ? 4 * in.x.strides[in.x.rank - 3] : 0) {}

  template <class Term>
  HWY_INLINE T mean(int64_t width, const Term& term) const {
    return sum_over<T>(width, term) * per_column_;
  }

  // The next row's c and 1/r, so that x̂ = c · (1/r).
  HWY_INLINE std::pair<const T*, T> next(int64_t width) {
    if (ahead_ > 0) xs_.prefetch(ahead_);
    const T* c = xs_.read();
    if (in_.centred) {
      const T centre = sum_over<T>(width, [&](auto at) { return at(c); }) / static_cast<T>(width);
      T* centred = centred_.data();
      for_lanes<T>(width, [&](auto at) { at.put(centred, at(c) - centre); });
      c = centred;
    }
    return {c, 1 / std::sqrt(mean(width, [&](auto at) { return at(c) * at(c); }) + eps_)};
  }

  HWY_INLINE void rotate_next(const T* from, T direction, int64_t width, T* to) {
    rotate_row(from, cosines_.read(), sines_.read(), direction, width / 2, to);
  }

  Rows<T> gains;

 private:
  const NormInputs& in_;
  T eps_, per_column_;
  Rows<T> xs_, cosines_, sines_;
  RowBuffer<T> centred_;
  int64_t ahead_;  // a processor does not foresee the jump from one token's heads to the next's
};

// A head's row is a few vectors, and its loops cost more than their work unless they are unrolled.
// So the usual size of a small model's head is given to `kernel` as a constant.
template <class T, class Kernel>
void with_width(int64_t width, const Kernel& kernel) {
  if constexpr (lanes_of<T> != 1) {
    if (width == 32) return kernel(std::integral_constant<int64_t, 32>());
  }
  kernel(width);
}

template <class T>
void norm_kernel(NormInputs in, Array y) {
  const Gains<T> gains(in);
  in.gain = gains.over_x;
  RowBuffer<T> bias(in.bias.present() ? y.columns() : 0);
  if (in.bias.present()) read_elements(in.bias, 0, y.columns(), bias.data());
  sort_rows({&in.x, &in.gain, &in.cos, &in.sin, &y});
  parallel_rows(in.x, [&](const Block& block) {
    with_width<T>(block.columns, [&](auto width) {
      NormRows<T> rows(in, block.first_row);
      Rows<T> ys(y, block);
      for (int64_t row = 0; row < block.rows; ++row) {
        const std::pair<const T*, T> next = rows.next(width);
        const T *c = next.first, *gain = rows.gains.read();
        const T inverse_r = next.second;
        T* y_row = ys.target();
        for_lanes<T>(width, [&](auto at) {
          const Vector<T> x_hat = at(c) * inverse_r;
          at.put(y_row, x_hat * at(gain));
        });
        if (in.bias.present())
          for_lanes<T>(width, [&](auto at) { at.put(y_row, at(y_row) + at(bias.data())); });
        if (in.cos.present()) rows.rotate_next(y_row, 1, width, y_row);
        ys.commit();
      }
    });
  });
}

// Writes dx for the block's rows, and adds their share of the gains' gradients to `dgain`.
template <class T, class Width>
void norm_backward_rows(const NormInputs& in, const Array& dy, const Array& dx, T* dgain,
                        const Block& block, Width width) {
  NormRows<T> rows(in, block.first_row);
  Rows<T> dys(dy, block), dxs(dx, block);
  const auto* first_gain = static_cast<const T*>(in.gain.data);
  for (int64_t row = 0; row < block.rows; ++row) {
    const std::pair<const T*, T> next = rows.next(width);
    const T *c = next.first, *gain = rows.gains.read(), *dy_row = dys.read();
    const T inverse_r = next.second;
    T *dx_row = dxs.target(), *dgain_row = dgain + (gain - first_gain);
    if (in.cos.present()) {
      rows.rotate_next(dy_row, -1, width, dx_row);
      dy_row = dx_row;
    }
    const auto g = [&](auto at) { return at(dy_row) * at(gain); };
    const T along_x_hat = rows.mean(width, [&](auto at) { return g(at) * at(c); }) * inverse_r;
    const T mean_of_g = in.centred ? sum_over<T>(width, g) / static_cast<T>(width) : 0;
    for_lanes<T>(width, [&](auto at) {
      const Vector<T> x_hat = at(c) * inverse_r;
      at.put(dgain_row, fma(at(dy_row), x_hat, at(dgain_row)));
      at.put(dx_row, (g(at) - mean_of_g - x_hat * along_x_hat) * inverse_r);
    });
    dxs.commit();
  }
}

// dgain is summed over fixed groups of rows and then over the groups, so that it keeps its
// precision and does not depend on the number of threads.
template <class T>
void norm_backward_kernel(NormInputs in, Array dy, Array dx, const Array& dgain) {
  const Gains<T> gains(in);
  in.gain = gains.over_x;
  sort_rows({&in.x, &in.gain, &in.cos, &in.sin, &dy, &dx});
  constexpr int64_t group_rows = 128;
  const int64_t rows = in.x.rows(), width = in.x.columns(), size = gains.heads * width;
  const int64_t groups = (rows + group_rows - 1) / group_rows;
  RowBuffer<T> partial(groups * size);
  parallel_for(groups, group_rows * width, [&](int64_t first, int64_t last) {
    RowBuffer<T> own(size);
    for (int64_t group = first; group < last; ++group) {
      const int64_t start = group * group_rows;
      const Block block = {start, std::min(group_rows, rows - start), 0, width};
      std::fill(own.begin(), own.end(), 0);
      with_width<T>(
          width, [&](auto known) { norm_backward_rows<T>(in, dy, dx, own.data(), block, known); });
      std::copy(own.begin(), own.end(), partial.begin() + group * size);
    }
  });
  if (!dgain.present()) return;
  RowBuffer<double> total(size);
  for (int64_t group = 0; group < groups; ++group) {
    for (int64_t i = 0; i < size; ++i) total[i] += partial[group * size + i];
  }
  for (int64_t head = 0; head < gains.heads; ++head)
    write_elements(dgain, dgain.row_offset(head), width, total.data() + head * width);
}
