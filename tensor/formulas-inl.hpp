// The scalar formulas of the elementwise kernels, written once for every back end.
//
// V is a number, or a SIMD vector of them, so values never steer a branch: select(condition, a, b)
// stands for `if`. The file has no guard and no namespace, because each back end includes it in a
// namespace of its own (the CPU, once for each instruction set), after providing for its V:
//
//   + − * /, comparisons, select, abs, floor, sqrt, exp, log, pow, sin, cos, tanh, erf, erfc,
//   rint (to the nearest whole number, ties to even) and binade (the largest power of two ≤ |x|).

// Unlike the hardware's instructions, these pass a NaN on.
template <class V>
CLEARHEAD_PORTABLE V maximum(V a, V b) {
  return select(a > b, a, select(a == a, b, a));  // NOLINT(misc-redundant-expression)
}

template <class V>
CLEARHEAD_PORTABLE V minimum(V a, V b) {
  return select(a < b, a, select(a == a, b, a));  // NOLINT(misc-redundant-expression)
}

// Where e^(−x) overflows, the result is 1/∞ = 0, as it should be.
template <class V>
CLEARHEAD_PORTABLE V sigmoid(V x) {
  return V(1) / (V(1) + exp(-x));
}

// GELU is x · Φ(x). Its approximation is ½ x (1 + tanh ½u), which is x · σ(u).
template <class V>
CLEARHEAD_PORTABLE V normal_distribution(V x) {
  return V(0.5) * erfc(x * V(-0.70710678118654752));
}

template <class V>
CLEARHEAD_PORTABLE V gelu_tanh_argument(V x) {
  return V(1.5957691216057307) * (x + V(0.044715) * x * x * x);
}

// The derivative, given s = σ(u). `spread` comes first, so that it is 0 before x² can be ∞.
template <class V>
CLEARHEAD_PORTABLE V gelu_tanh_slope(V x, V s) {
  const V spread = s * (V(1) - s) * x;
  return s + V(1.5957691216057307) * (spread + V(3 * 0.044715) * spread * x * x);
}

// Rounds to a small floating format. Between two powers of two its values are evenly spaced, at
// `precision` times the lower one; below the smallest normal the spacing stops shrinking.
template <class V>
CLEARHEAD_PORTABLE V round_to_format(V x, V precision, V smallest_normal, V largest) {
  const V saturated = minimum(maximum(x, -largest), largest);
  const V spacing = maximum(binade(saturated), smallest_normal) * precision;
  return rint(saturated / spacing) * spacing;
}

template <class V>
CLEARHEAD_PORTABLE V apply(Unary op, V x) {
  switch (op) {
    case Unary::abs: return abs(x);
    case Unary::sign: return select(x > V(0), V(1), select(x < V(0), V(-1), V(0)));
    case Unary::floor: return floor(x);
    case Unary::exp: return exp(x);
    case Unary::log: return log(x);
    case Unary::sqrt: return sqrt(x);
    case Unary::rsqrt: return V(1) / sqrt(x);
    case Unary::sin: return sin(x);
    case Unary::cos: return cos(x);
    case Unary::tanh: return tanh(x);
    case Unary::erf: return erf(x);
    case Unary::sigmoid: return sigmoid(x);
    case Unary::relu: return maximum(x, V(0));
    case Unary::silu: return x * sigmoid(x);
    case Unary::gelu: return x * normal_distribution(x);
    case Unary::gelu_tanh: return x * sigmoid(gelu_tanh_argument(x));
    case Unary::round_e4m3: return round_to_format(x, V(0x1p-3), V(0x1p-6), V(448));
    case Unary::round_e5m2: return round_to_format(x, V(0x1p-2), V(0x1p-14), V(57344));
  }
  return x;
}

// The binary ops that whole numbers have too. A comparison gives 1 or 0.
template <class V>
CLEARHEAD_PORTABLE V apply_exact(Binary op, V a, V b) {
  switch (op) {
    case Binary::add: return a + b;
    case Binary::subtract: return a - b;
    case Binary::multiply: return a * b;
    case Binary::maximum: return maximum(a, b);
    case Binary::minimum: return minimum(a, b);
    case Binary::less: return select(a < b, V(1), V(0));
    case Binary::less_equal: return select(a <= b, V(1), V(0));
    case Binary::equal: return select(a == b, V(1), V(0));
    case Binary::not_equal: return select(a == b, V(0), V(1));
    case Binary::gelu_backward:
    case Binary::gelu_tanh_backward:
    case Binary::divide:
    case Binary::pow: break;  // their results are never whole numbers
  }
  return a;
}

template <class V>
CLEARHEAD_PORTABLE V apply(Binary op, V a, V b) {
  if (op == Binary::divide) return a / b;
  if (op == Binary::gelu_backward)
    return a * (normal_distribution(b) + b * exp(V(-0.5) * b * b) * V(0.39894228040143268));
  if (op == Binary::gelu_tanh_backward)
    return a * gelu_tanh_slope(b, sigmoid(gelu_tanh_argument(b)));
  return op == Binary::pow ? pow(a, b) : apply_exact(op, a, b);
}

CLEARHEAD_PORTABLE int64_t apply(Binary op, int64_t a, int64_t b) { return apply_exact(op, a, b); }

template <class V>
struct Pair {
  V first, second;
};

// The point (a, b), turned through the angle with this cosine and sine.
template <class V>
CLEARHEAD_PORTABLE Pair<V> rotate(V a, V b, V cosine, V sine) {
  return {a * cosine - b * sine, b * cosine + a * sine};
}

template <class V>
CLEARHEAD_PORTABLE V swiglu_value(V gate, V up) {
  return gate * sigmoid(gate) * up;
}

// {dgate, dup}
template <class V>
CLEARHEAD_PORTABLE Pair<V> swiglu_gradients(V gate, V up, V dy) {
  const V s = sigmoid(gate);
  return {dy * up * s * (V(1) + gate * (V(1) - s)), dy * gate * s};
}

// The constants of one AdamW update, worked out once from an AdamWStep.
template <class V>
struct AdamWUpdate {
  V beta1, beta2, rest1, rest2, eps;
  V step_size;                 // rate / (1 − β₁ᵗ)
  V root_debias;               // 1 / √(1 − β₂ᵗ)
  V least_mean, least_square;  // small enough to be nothing beside eps, and to be nearly subnormal

  CLEARHEAD_PORTABLE explicit AdamWUpdate(const AdamWStep& step)
      : beta1(V(step.beta1)),
        beta2(V(step.beta2)),
        rest1(V(1 - step.beta1)),
        rest2(V(1 - step.beta2)),
        eps(V(step.eps)),
        step_size(V(step.rate.get<double>(0) / (1 - pow(step.beta1, step.count.get<double>(0))))),
        root_debias(V(1 / sqrt(1 - pow(step.beta2, step.count.get<double>(0))))),
        least_mean(V(step.eps < 1e-18 ? 1e-12 * step.eps : 1e-30)),
        least_square(V(step.eps < 1e-11 ? 1e-15 * step.eps * step.eps : 1e-37)) {}

  // `kept` is 1 − rate · decay, or 1. Under zero gradients the moments would sink into the
  // subnormal numbers, where a CPU is many times slower, so they are set to zero just before.
  CLEARHEAD_PORTABLE void operator()(V gradient, V kept, V& weight, V& mean, V& mean_square) const {
    mean = beta1 * mean + rest1 * gradient;
    mean_square = beta2 * mean_square + rest2 * gradient * gradient;
    mean = select(abs(mean) < least_mean, V(0), mean);
    mean_square = select(mean_square < least_square, V(0), mean_square);
    weight = weight * kept - step_size * mean / (sqrt(mean_square) * root_debias + eps);
  }
};
