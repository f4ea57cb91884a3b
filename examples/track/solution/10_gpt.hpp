// Stage 10: the GPT, which collapses
#pragma once

#include "09_attention.hpp"

namespace mine {

// Its weights are "embedding.table", "final_norm.gain" and, after "blocks.0." and so on:
// attention_norm.gain, attention.q, .k, .v and .out, mlp_norm.gain, and mlp.gate, .up and .down.
struct GPT {
  // The checks compare what you show here with ours, and name the first that differs.
  Tensor show(const std::string& name, const Tensor& x) {
    shown[name] = x->value;
    return x;
  }

  std::map<std::string, Tensor> weights;
  int layers, heads;
  // Stages 11 and 12 replace these two. `name` is such as "blocks.0.attention.qk_norm.q_gain".
  std::function<Tensor(const Tensor&, const std::string& name)> normalise =
      [](const Tensor& u, const std::string& /*name*/) { return u; };
  std::function<Tensor(const Tensor& q, const Tensor& k, const Tensor& v)> attend = attention;
  std::map<std::string, Array> shown = {};
};

// Each token gathers from those before it. Make q, k and v by heads, put q and k through
// gpt.normalise and then RoPE, call gpt.attend, and join the heads. `block` is such as "blocks.0.".
Tensor attention_branch(GPT& gpt, const std::string& block, const Tensor& x) {
  const std::string name = block + "attention.";
  const auto by_head = [&](const char* matrix) {
    return split_heads(linear(x, gpt.weights.at(name + matrix)), gpt.heads);
  };
  const Tensor q = rope(gpt.normalise(by_head("q"), name + "qk_norm.q_gain"));
  const Tensor k = rope(gpt.normalise(by_head("k"), name + "qk_norm.k_gain"));
  return linear(join_heads(gpt.attend(q, k, by_head("v"))), gpt.weights.at(name + "out"));
}

// Each token works on what it has gathered: down(swiglu(gate x, up x)).
Tensor mlp_branch(GPT& gpt, const std::string& block, const Tensor& x) {
  const auto weight = [&](const char* matrix) { return gpt.weights.at(block + "mlp." + matrix); };
  return linear(swiglu(linear(x, weight("gate")), linear(x, weight("up"))), weight("down"));
}

// From ids [batch, tokens] to logits. Each branch reads the residual stream through its RMSNorm,
// and adds to it. Show the stream as "embedding", and after each branch as "blocks.0.attention" and
// so on.
Tensor forward(GPT& gpt, const Array& ids) {
  const Tensor table = gpt.weights.at("embedding.table");
  Tensor x = gpt.show("embedding", embedding(table, ids));
  const auto normed = [&](const std::string& name) {
    return rms_norm(x, gpt.weights.at(name + "_norm.gain"));
  };
  for (int layer = 0; layer < gpt.layers; ++layer) {
    const std::string block = "blocks." + std::to_string(layer) + ".";
    x = gpt.show(block + "attention",
                 x + attention_branch(gpt, block, normed(block + "attention")));
    x = gpt.show(block + "mlp", x + mlp_branch(gpt, block, normed(block + "mlp")));
  }
  return linear(normed("final"), table);
}

}  // namespace mine
