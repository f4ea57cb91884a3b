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

// What both passes need of each row of x. Working out 1/r again is cheaper than storing it.
template <class T>
class NormRows {
 public:
  NormRows(const NormInputs& in, int64_t first_row)
      : per_column(1 / static_cast<T>(in.x.columns())),
        in_(in),
        eps_(static_cast<T>(in.eps)),
        width_(in.x.columns()),
        xs_(in.x, first_row),
        cosines_(in.cos, first_row),
        sines_(in.sin, first_row),
        gain_(width_, 1),
        centred_(in.centred ? width_ : 0) {
    if (in.gain.present()) read_elements(in.gain, 0, width_, gain_.data());
  }

  const T* gain() const { return gain_.data(); }

  // The next row's c and 1/r, so that x̂ = c · (1/r).
  HWY_INLINE std::pair<const T*, T> next() {
    const T* c = xs_.read();
    if (in_.centred) {
      const T centre = sum_over<T>(width_, [&](auto at) { return at(c); }) / static_cast<T>(width_);
      for_lanes<T>(width_, [&](auto at) { at.put(centred_.data(), at(c) - centre); });
      c = centred_.data();
    }
    const T squares = sum_over<T>(width_, [&](auto at) { return at(c) * at(c); });
    return {c, 1 / std::sqrt(squares * per_column + eps_)};
  }

  HWY_INLINE void rotate_next(const T* from, T direction, T* to) {
    rotate_row(from, cosines_.read(), sines_.read(), direction, width_ / 2, to);
  }

  const T per_column;

 private:
  const NormInputs& in_;
  T eps_;
  int64_t width_;
  Rows<T> xs_, cosines_, sines_;
  RowBuffer<T> gain_, centred_;
};

template <class T>
void norm_kernel(NormInputs in, Array y) {
  sort_rows({&in.x, &in.cos, &in.sin, &y});
  parallel_rows(in.x, [&](const Block& block) {
    NormRows<T> rows(in, block.first_row);
    Rows<T> ys(y, block);
    const T* gain = rows.gain();
    for (int64_t row = 0; row < block.rows; ++row) {
      const std::pair<const T*, T> next = rows.next();
      const T* c = next.first;
      const T inverse_r = next.second;
      T* y_row = ys.target();
      for_lanes<T>(block.columns, [&](auto at) {
        const Vector<T> x_hat = at(c) * inverse_r;
        at.put(y_row, x_hat * at(gain));
      });
      if (in.cos.present()) rows.rotate_next(y_row, 1, y_row);
      ys.commit();
    }
  });
}

// Writes dx for the block's rows, and adds their share of the gain's gradient to `dgain`.
template <class T>
void norm_backward_rows(const NormInputs& in, const Array& dy, const Array& dx, const Block& block,
                        T* dgain) {
  NormRows<T> rows(in, block.first_row);
  Rows<T> dys(dy, block), dxs(dx, block);
  const T* gain = rows.gain();
  const int64_t width = block.columns;
  for (int64_t row = 0; row < block.rows; ++row) {
    const std::pair<const T*, T> next = rows.next();
    const T* c = next.first;
    const T inverse_r = next.second;
    const T* dy_row = dys.read();
    T* dx_row = dxs.target();
    if (in.cos.present()) {
      rows.rotate_next(dy_row, -1, dx_row);
      dy_row = dx_row;
    }
    const auto g = [&](auto at) { return at(dy_row) * at(gain); };
    const T along_x_hat =
        sum_over<T>(width, [&](auto at) { return g(at) * at(c); }) * inverse_r * rows.per_column;
    const T mean_of_g = in.centred ? sum_over<T>(width, g) / static_cast<T>(width) : 0;
    for_lanes<T>(width, [&](auto at) {
      const Vector<T> x_hat = at(c) * inverse_r;
      at.put(dgain, fma(at(dy_row), x_hat, at(dgain)));
      at.put(dx_row, (g(at) - mean_of_g - x_hat * along_x_hat) * inverse_r);
    });
    dxs.commit();
  }
}

// dgain is summed over fixed groups of rows and then over the groups, so that it keeps its
// precision and does not depend on the number of threads.
template <class T>
void norm_backward_kernel(NormInputs in, Array dy, Array dx, const Array& dgain) {
  sort_rows({&in.x, &in.cos, &in.sin, &dy, &dx});
  constexpr int64_t group_rows = 128;
  const int64_t rows = in.x.rows(), width = in.x.columns();
  const int64_t groups = (rows + group_rows - 1) / group_rows;
  RowBuffer<T> partial(groups * width);
  parallel_for(groups, group_rows * width, [&](int64_t first, int64_t last) {
    RowBuffer<T> own(width);
    for (int64_t group = first; group < last; ++group) {
      const int64_t start = group * group_rows;
      std::fill(own.begin(), own.end(), 0);
      norm_backward_rows<T>(in, dy, dx, {start, std::min(group_rows, rows - start), 0, width},
                            own.data());
      std::copy(own.begin(), own.end(), partial.begin() + group * width);
    }
  });
  if (!dgain.present()) return;
  RowBuffer<double> total(width);
  for (int64_t group = 0; group < groups; ++group) {
    for (int64_t i = 0; i < width; ++i) total[i] += partial[group * width + i];
  }
  write_elements(dgain, 0, width, total.data());
}
