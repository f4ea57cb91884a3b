// Against PyTorch and Hugging Face transformers, through the files in tests/fixtures/.
#include "tests/support.hpp"

namespace {

NamedTensors whole_parameters(const Module& module, Tensor (*part)(const Tensor&)) {
  NamedTensors all;
  for (const Parameter& parameter : module.parameters())
    all[parameter.name] = part(parameter.value);
  return all;
}

Tensor gradient_of(const Tensor& x) { return x.grad(); }

void check_pass(const NamedTensors& expected, DType dtype, double tolerance,
                const std::function<Tensor(const Tensor&)>& forward) {
  const Tensor x = leaf(expected.at("x").to(dtype));
  const Tensor y = forward(x);
  backward(y, {.cotangent = expected.at("dy")});
  CHECK_CLOSE(y, expected.at("y"), tolerance);
  CHECK_CLOSE(x.grad(), expected.at("dx"), tolerance);
}

constexpr std::pair<DType, double> precisions[] = {{DType::f64, 1e-10}, {DType::f32, 5e-5}};

}  // namespace

TEST_CASE("QKNormAttention's outputs and gradients equal PyTorch's") {
  for (const std::string name : {"plain", "masked", "causal_rope"}) {
    for (const auto& precision : precisions) {
      INFO(name, " ", name_of(precision.first));
      const NamedTensors expected = fixture("pytorch", name);
      const QKNormAttention module(8, 2, 1e-6);
      module.to(precision.first);
      copy_by_name(whole_parameters(module, detach), under("weight", expected));
      const bool is_decoder = name == "causal_rope";
      const Tensor mask = name == "masked" ? expected.at("mask") : Tensor();
      check_pass(expected, precision.first, precision.second, [&](const Tensor& x) {
        return module.forward(x, {.mask = mask, .causal = is_decoder, .rope = is_decoder});
      });
      check_all_close(whole_parameters(module, gradient_of), under("grad", expected),
                      precision.second);
    }
  }
}

TEST_CASE("the GPT's loss, gradients and ten clipped AdamW steps equal PyTorch's") {
  const NamedTensors expected = fixture("pytorch", "gpt");
  for (const auto& precision : precisions) {
    INFO(name_of(precision.first));
    const GPT model(
        {.vocabulary = 11, .layers = 2, .width = 8, .heads = 2, .mlp = 6, .context = 5});
    model.to(precision.first);
    copy_by_name(whole_parameters(model, detach), under("weight", expected));
    AdamW optimizer(model.parameters(), {.rate = 0.02, .weight_decay = 0.1});
    Tensors losses, norms;
    for (int64_t step = 0; step < 10; ++step) {
      optimizer.zero_grad();
      backward(losses.emplace_back(model.loss(select(expected.at("windows"), 0, step))));
      if (step == 0)
        check_all_close(whole_parameters(model, gradient_of), under("grad", expected),
                        precision.second);
      norms.push_back(optimizer.clip_grad_norm(1));
      optimizer.step();
    }
    CHECK_CLOSE(stack(losses), expected.at("losses"), precision.second);
    CHECK_CLOSE(stack(norms), expected.at("norms"), precision.second);
    check_all_close(whole_parameters(model, detach), under("final", expected), precision.second);
  }
}

TEST_CASE("SGD equals PyTorch's, and Muon is as near as PyTorch's bf16 iteration allows") {
  for (const std::string name : {"sgd", "muon_wide", "muon_tall"}) {
    const NamedTensors expected = fixture("pytorch", name);
    const Tensor w = leaf(expected.at("start"));
    std::unique_ptr<Optimizer> optimizer;
    if (name == "sgd") {
      optimizer = std::make_unique<SGD>(
          Parameters{w}, SGDOptions{.rate = 0.1, .momentum = 0.9, .weight_decay = 0.1});
    } else {
      optimizer =
          std::make_unique<Muon>(Parameters{w}, AdamWOptions{.rate = 0.1, .weight_decay = 0.1});
    }
    for (int64_t step = 0; step < 4; ++step) {
      assign(w.grad(), select(expected.at("gradients"), 0, step));
      optimizer->step();
    }
    const Tensor moved = expected.at("final") - expected.at("start");
    CHECK_MESSAGE((l2_norm(w - expected.at("final")) / l2_norm(moved)).item() <
                      (name == "sgd" ? 1e-12 : 0.03),
                  name);
  }
}

// Their norms, softmaxes and RoPE tables are computed in f32, even in an f64 model.
TEST_CASE("each attention form equals its model in transformers") {
  using enum QKNormForm;
  const std::pair<std::string, GPTConfig> models[] = {
      {"qwen3", {.kv_heads = 2, .qk_norm = rms}},
      {"olmo2", {.kv_heads = 2, .qk_norm = rms_full}},
      {"cohere", {.kv_heads = 2, .qk_norm = layernorm_per_head}},
      {"hunyuan", {.kv_heads = 2, .qk_norm = rms, .qk_norm_order = QKNormOrder::after_rope}},
      {"gemma2", {.kv_heads = 2, .qk_norm = none, .softcap = 2}},
      {"swinv2", {.qk_norm = cosine}},
      {"deepseek_v3",
       {.qk_norm = none,
        .attention = AttentionKind::mla,
        .q_rank = 6,
        .kv_rank = 5,
        .rope_dim = 2}},
  };
  for (const auto& model : models) {
    INFO(model.first);
    GPTConfig config = model.second;
    config.width = 16;
    config = config.resolved();
    const Block block(config.block(0), RandomKey(0));
    const SelfAttention& module = block.attention();
    const NamedTensors expected = fixture("transformers", model.first);
    module.to(DType::f64);
    module.load_weights(under("weight", expected));

    Pass pass;
    AttentionCall call = {.site = {pass}};
    if (model.first != "swinv2") {
      call.rotation = rope_angles(arange(9), module.options().rotary_size(), DType::f64);
      call.options = {.causal = true, .softcap = config.softcap};
    }
    check_pass(expected, DType::f64, 1e-5,
               [&](const Tensor& x) { return module.forward(x, call); });
    check_all_close(module.gradients(), under("grad", expected), 1e-5);
  }
}
