// What the driver does with a student's functions for each request. Part of driver.cpp.
#pragma once

using namespace mine;
using Message = std::map<std::string, Array>;

// These two need nothing of the student's.
inline Array one_number(double value) { return {std::make_shared<Numbers>(1, value), {}, {}}; }

template <class List>
Array list_of(const List& items) {
  return {
      std::make_shared<Numbers>(items.begin(), items.end()), {static_cast<int>(items.size())}, {1}};
}

struct Request {
  const Array& operator[](const std::string& name) const { return in.at(name); }
  double number(const std::string& name) const { return in.at(name).storage->at(0); }
  int whole(const std::string& name) const { return static_cast<int>(number(name)); }
  Shape shape(const std::string& name) const {
    return {in.at(name).storage->begin(), in.at(name).storage->end()};
  }

  std::string op;
  Message in;
};

inline Message about_arrays(const Request& in) {
  const auto view = [&](const Array& y) {
    return Message{{"y", y}, {"shares_storage", one_number(y.storage == in["x"].storage ? 1 : 0)}};
  };
  if (in.op == "contiguous_strides") return {{"y", list_of(contiguous_strides(in.shape("shape")))}};
  if (in.op == "places") return {{"y", list_of(places(in["x"]))}};
  if (in.op == "transpose") return view(transpose(in["x"], in.whole("a"), in.whole("b")));
  if (in.op == "slice")
    return view(
        slice(in["x"], in.whole("axis"), in.whole("start"), in.whole("stop"), in.whole("step")));
  if (in.op == "reshape") return view(reshape(in["x"], in.shape("shape")));
#if STAGE >= 2
  if (in.op == "broadcast_shape") {
    try {
      return {{"y", list_of(broadcast_shape(in.shape("a"), in.shape("b")))},
              {"throws", one_number(0)}};
    } catch (const std::invalid_argument&) {
      return {{"throws", one_number(1)}};
    }
  }
  if (in.op == "expand") return view(expand(in["x"], in.shape("shape")));
  if (in.op == "zip") return {{"y", in["a"] - in["b"]}};
  if (in.op == "sum_to") return {{"y", sum_to(in["x"], in.shape("shape"))}};
  if (in.op == "row_max") return {{"y", row_max(in["x"])}};
#endif
#if STAGE >= 3
  if (in.op == "matmul") return {{"y", matmul(in["a"], in["b"])}};
#endif
  return {};
}

#if STAGE >= 4
using Leaves = std::map<std::string, Tensor>;

inline Tensor result_of(const Request& in, Leaves& x) {
  Tensor y = x["a"];
  if (in.op == "product") y = x["a"] * x["b"];
  if (in.op == "diamond") {
    const Tensor h = x["a"] * x["b"];
    y = h * (h + x["a"]) + (h + x["b"]) * h;
  }
  for (int i = 0; in.op == "doubling" && i < in.whole("times"); ++i) y = y + y;
  for (int i = 0; in.op == "chain" && i < in.whole("times"); ++i) y = y + x["b"];
  if (in.op == "twice") {
    backward(x["a"] * x["b"], in["dy"]);
    y = x["a"] + x["b"];
  }
#if STAGE >= 5
  if (in.op == "d_matmul") y = matmul(x["a"], x["b"]);
  if (in.op == "d_transpose") y = transpose(y, 0, -1);
  if (in.op == "d_reshape") y = reshape(y, in.shape("shape"));
  if (in.op == "sigmoid") y = sigmoid(y);
#endif
#if STAGE >= 6
  if (in.op == "embedding") y = embedding(y, in["ids"]);
  if (in.op == "softmax") y = softmax(y);
  if (in.op == "cross_entropy") y = cross_entropy(y, in["ids"]);
#endif
#if STAGE >= 8
  if (in.op == "rms_norm") y = rms_norm(y, x["b"]);
  if (in.op == "rope") y = rope(y);
  if (in.op == "swiglu") y = swiglu(y, x["b"]);
#endif
#if STAGE >= 9
  if (in.op == "split_heads") y = split_heads(y, in.whole("heads"));
  if (in.op == "join_heads") y = join_heads(y);
  if (in.op == "attention") y = attention(x["q"], x["k"], x["v"]);
#endif
#if STAGE >= 12
  if (in.op == "tiled_attention") y = tiled_attention(x["q"], x["k"], x["v"], in.whole("tile"));
#endif
  return y;
}

// The result, and the gradient of each input NAME as dNAME.
inline Message differentiated(const Request& in) {
  Leaves leaves;
  for (const auto& [name, value] : in.in) leaves[name] = leaf(value);
  const Tensor y = result_of(in, leaves);
  Message answer = {{"y", y->value}};
  if (y->value.shape != in["dy"].shape) return answer;
  backward(y, in["dy"]);
  for (const auto& [name, x] : leaves) answer["d" + name] = x ? x->grad : Array();
  return answer;
}
#endif

#if STAGE >= 5
// It reverses a vector. Fault 1 makes the gradient a tenth too large, and fault 2 leaves it in its
// order.
inline Message gradcheck_of_reversal(const Request& in) {
  const auto reversed = [](const Array& x) {
    const Numbers numbers = numbers_of(x);
    return make_array(x.shape, {numbers.rbegin(), numbers.rend()});
  };
  const auto op = [&](const Tensor& x) {
    const Tensor y = record(reversed(x->value), {x}, [&](const Array& dy) {
      return std::vector{
          in.whole("fault") == 2 ? dy : reversed(dy) * (in.whole("fault") == 1 ? 1.1 : 1)};
    });
    return in.whole("fault") == 2 ? y : y * y * y;
  };
  return {{"gap", one_number(gradcheck(op, in["x"]))}};
}
#endif

#if STAGE >= 7
#include "training.hpp"
#endif

inline Message answer_to(const std::string& op, Message arrays) {
  const Request in = {op, std::move(arrays)};
#if STAGE >= 10
  if (op == "gpt") return gpt_pass(in);
  if (op == "train_gpt") return train_gpt(in);
#endif
#if STAGE >= 11
  if (op == "logit_bound") return {{"y", one_number(logit_bound(in["q_gain"], in["k_gain"]))}};
#endif
#if STAGE >= 7
  if (op == "adamw") return adamw_steps(in);
  if (op == "train_bigram") return train_bigram(in);
#endif
#if STAGE >= 5
  if (op == "gradcheck") return gradcheck_of_reversal(in);
#endif
#if STAGE >= 4
  if (in.in.contains("dy")) return differentiated(in);
#endif
  return about_arrays(in);
}
