// A program as a user of release 1 wrote it. It must build and pass with every later release, so
// it is never edited to suit one. tests/install/check.sh builds it against the installed package.
#include <autograd/anomaly.hpp>
#include <autograd/checkpoint.hpp>
#include <autograd/engine.hpp>
#include <autograd/gradcheck.hpp>
#include <autograd/jacobian.hpp>
#include <autograd/ops.hpp>
#include <autograd/ops/binary.hpp>
#include <autograd/ops/in_place.hpp>
#include <autograd/ops/indexing.hpp>
#include <autograd/ops/layout.hpp>
#include <autograd/ops/matmul.hpp>
#include <autograd/ops/reduce.hpp>
#include <autograd/ops/unary.hpp>
#include <autograd/record.hpp>
#include <autograd/show_graph.hpp>
#include <clearhead.hpp>
#include <cuda/cuda.hpp>
#include <lab/cli/command.hpp>
#include <lab/corpus.hpp>
#include <lab/generate.hpp>
#include <lab/models/model_folder.hpp>
#include <lab/models/tokenizer.hpp>
#include <lab/stories.hpp>
#include <lab/variants.hpp>
#include <nn/attention/cache.hpp>
#include <nn/attention/latent.hpp>
#include <nn/attention/multi_head.hpp>
#include <nn/attention/qk_norm.hpp>
#include <nn/attention/self_attention.hpp>
#include <nn/config.hpp>
#include <nn/gpt.hpp>
#include <nn/layers.hpp>
#include <nn/module.hpp>
#include <nn/ops.hpp>
#include <nn/ops/attention.hpp>
#include <nn/ops/dropout.hpp>
#include <nn/ops/embedding.hpp>
#include <nn/ops/linear.hpp>
#include <nn/ops/norm.hpp>
#include <nn/ops/rope.hpp>
#include <nn/ops/softmax.hpp>
#include <nn/ops/swiglu.hpp>
#include <nn/optim.hpp>
#include <nn/optim/adamw.hpp>
#include <nn/optim/muon.hpp>
#include <nn/optim/optimizer.hpp>
#include <nn/optim/schedule.hpp>
#include <nn/optim/sgd.hpp>
#include <nn/pass.hpp>
#include <nn/remedies.hpp>
#include <nn/stabiliser.hpp>
#include <tensor/array.hpp>
#include <tensor/create.hpp>
#include <tensor/dtype.hpp>
#include <tensor/error.hpp>
#include <tensor/print.hpp>
#include <tensor/profile.hpp>
#include <tensor/random.hpp>
#include <tensor/safetensors.hpp>
#include <tensor/shape.hpp>
#include <tensor/tensor.hpp>
#include <tensor/threads.hpp>

#include <cmath>

namespace ch = clearhead;

namespace {

int failures = 0;

void expect(bool holds, const char* what) {
  if (holds) return;
  fmt::print(stderr, "release 1's program: {}\n", what);
  ++failures;
}

bool near(const ch::Tensor& x, double expected) { return std::abs(x.item() - expected) < 1e-4; }

// Every field, in its order.
constexpr ch::GPTConfig config = {.vocabulary = 256,
                                  .layers = 2,
                                  .width = 8,
                                  .heads = 2,
                                  .kv_heads = 2,
                                  .head_size = 4,
                                  .mlp = 12,
                                  .context = 8,
                                  .qk_norm = ch::QKNormForm::rms,
                                  .qk_norm_order = ch::QKNormOrder::before_rope,
                                  .softcap = 0,
                                  .attention = ch::AttentionKind::mha,
                                  .q_rank = 0,
                                  .kv_rank = 0,
                                  .rope_dim = 0,
                                  .positions = 0,
                                  .learned_positions = false,
                                  .layer_norm = false,
                                  .activation = ch::Activation::swiglu,
                                  .qkv_bias = false,
                                  .out_bias = false,
                                  .mlp_bias = false,
                                  .tied_embeddings = true,
                                  .dropout = 0,
                                  .eps = 1e-6,
                                  .rope_base = 10000};
constexpr ch::GPTConfig by_position = {256, 2, 8, 2};
static_assert(by_position.width == config.width && by_position.heads == config.heads);

class Regression : public ch::Module {
 public:
  Regression() : layer_(2, 1, true, ch::RandomKey(1)) {
    add_module("layer", layer_);
    scale_ = add_parameter("scale", ch::ones({1}), ch::Role::gain);
    add_buffer("calls", ch::zeros({}));
  }

  ch::Tensor forward(const ch::Tensor& x) const { return layer_.forward(x) * scale_; }

 private:
  ch::Linear layer_;
  ch::Tensor scale_;
};

class SignDescent : public ch::Optimizer {
 public:
  explicit SignDescent(const ch::Parameters& parameters)
      : Optimizer(parameters, 0.5), last_(add_state("last", 0, weights_.numel())) {}

 protected:
  void update(const ch::Tensor& proceed) override {
    ch::assign(last_, ch::sign(gradients_));
    weights_ -= ch::where(proceed, rate_.to(weights_.dtype()) * last_, 0);
  }

 private:
  ch::Tensor last_;
};

class PlainAttention : public ch::SelfAttention {
 public:
  ch::Tensor forward(const ch::Tensor& x, const ch::AttentionCall& call) const override {
    const ch::Tensor heads = split_heads(x, 2);
    return join_heads(attend(heads, heads, heads, 0.5, call));
  }
  ch::Tensor logit_bound() const override { return {}; }
  std::vector<ch::LogitPath> logit_paths() const override { return {}; }
};

class Halved : public ch::QKNorm {
 public:
  using QKNorm::QKNorm;

 protected:
  ch::QueriesAndKeys normalise(const ch::QueriesAndKeys& x) const override {
    const auto& [q, k] = x;
    return {q / 2, k};
  }
};

ch::Stabiliser every_hook(int* calls) {
  ch::Stabiliser stabiliser;
  const ch::Tensor gain = stabiliser.add_parameter("gain", ch::ones({1}));
  stabiliser.on_queries_and_keys = [=](ch::Tensor& q, ch::Tensor& /*k*/, const ch::Site& site) {
    const auto& [pass, layer] = site;
    q = q * gain;
    pass.add_loss(0 * ch::sum(q) * layer);
    site.report("q_size", ch::norm(q), ch::Combine::max);
    ++*calls;
  };
  stabiliser.on_logits = stabiliser.on_weights = [=](const ch::Tensor& scores, const ch::Site&) {
    ++*calls;
    return scores;
  };
  stabiliser.on_output = [=](const ch::Tensor& /*logits*/, ch::Pass& /*pass*/) { ++*calls; };
  stabiliser.around_step = [=](const ch::StepContext& context, const std::function<void()>& step) {
    if (context.proceed.defined()) step();
    ++*calls;
  };
  stabiliser.keeps_logit_bound = true;
  return stabiliser;
}

void use_ops() {
  const ch::Tensor x = ch::ones({1, 2, 3, 4}, ch::DType::f64).set_requires_grad();
  const auto [cos, sin] = ch::rope_angles(ch::arange(3), 4, ch::DType::f64, 100);
  expect(near(ch::norm(ch::rope(x, {cos, sin})), std::sqrt(24)), "RoPE keeps lengths");
  const auto [output, max_logit, entropy] = ch::attention_with_statistics(
      x, x, x, {.causal = true, .causal_offset = 2, .mask = {}, .scale = 1.0, .softcap = 0});
  expect(near(ch::amax(max_logit), 4) && near(ch::mean(entropy), std::log(3)), "statistics");
  ch::backward(output, {.cotangent = ch::ones_like(x), .keep_graph = true, .observer = {}});
  expect(near(ch::mean(x.grad()), 1), "attention's gradient");

  const auto cube = [](const ch::Tensors& in) {
    return ch::record("cube", ch::pow(ch::detach(in[0]), 3), in, ch::save(in[0]),
                      [](const ch::Tensor& dy, const ch::Tensor& u) { return dy * 3 * u * u; });
  };
  expect(near(ch::amax(ch::checkpoint(cube, {2 * x})), 8), "recomputing");
  expect(ch::gradcheck(cube, {x}, {.step = 1e-6, .absolute = 1e-7, .relative = 1e-6}).passed,
         "an op of the user's own");
}

void use_modules() {
  const Regression model;
  SignDescent optimizer(model.parameters());
  const ch::Tensor before = ch::clone(model.weights().at("layer.bias"));
  ch::backward(ch::sum(model.forward(ch::ones({3, 2}))));
  optimizer.step();
  expect(near(before - model.weights().at("layer.bias"), 0.5), "a derived optimizer");
  // As release 1 named it, in a file of the user's own.
  ch::NamedTensors saved = {{"count", ch::ones({}, ch::DType::i64) * 7}};
  for (const auto& [name, weight] : model.weights()) saved["last." + name] = weight;
  ch::copy_by_name(optimizer.state(), saved);
  expect(near(optimizer.state().at("count"), 7), "an optimizer's saved state");

  ch::Pass pass{.matmul_dtype = {},
                .noise_counter = {},
                .cache = nullptr,
                .last_logits_only = false,
                .recompute = false,
                .statistics = true,
                .probes = false,
                .patterns = false};
  const ch::AttentionCall call = {
      .site = {pass, 0}, .rotation = {}, .options = {.causal = true}, .stabilisers = {}};
  const ch::Tensor x = ch::ones({1, 3, 8});
  expect(near(ch::mean(PlainAttention().forward(x, call)), 1), "a derived attention");
  const auto [q, k] = Halved(config).forward({x, x}, {});
  expect(near(ch::mean(q + k), 1.5), "a derived QK-Norm");
  expect(ch::Block(config, ch::RandomKey(0)).forward(x, call).shape() == x.shape(), "a block");
  expect(ch::MLP(config, ch::RandomKey(0)).forward(x).shape() == x.shape(), "an MLP");
  expect(ch::QKNormAttention(8, 2).forward(x, {.mask = {}, .causal = true, .rope = true}).shape() ==
             x.shape(),
         "attention by itself");
}

void train_with_a_stabiliser() {
  int calls = 0;
  const ch::Variant variant = {
      .flags = {{.name = "hooks", .help = "", .example = 1, .fallback = 0, .least = 0, .most = 1}},
      .make = [&](const ch::GPT&, const ch::FlagValues&) { return every_hook(&calls); },
      .has_exact_gradient = true};
  ch::GPT model(config, 3);
  expect(ch::add_variants(model, ch::with_built_in_variants({variant}), {{"hooks", 1}}).size() == 1,
         "the variant is needed");
  ch::AdamW optimizer(model.parameters(),
                      {.rate = 0.01, .beta1 = 0.9, .beta2 = 0.95, .eps = 1e-8, .weight_decay = 0});
  const ch::CosineSchedule schedule = {.peak = 0.01, .steps = 3, .warmup = 0, .floor = 0.001};
  const ch::Corpus corpus(ch::generate_stories(20, 0), config.context, ch::Tokenizer());
  ch::Tensor loss;
  for (int step = 0; step < 3; ++step) {
    ch::Pass pass;
    loss = model.loss(corpus.training_batch(4, 0, step), pass);
    optimizer.zero_grad();
    ch::backward(loss);
    const ch::Tensor proceed = ch::isfinite(optimizer.clip_grad_norm(1));
    optimizer.set_rate(schedule.rate(step));
    model.run_step({model, pass, optimizer.rate(), proceed}, [&] { optimizer.step(proceed); });
  }
  expect(calls == 3 * (2 * 3 + 2), "each hook ran");
  expect(near(loss, 5.50936), "the seed gives release 1's weights, batches and loss");
  const ch::SamplingOptions greedy = {
      .max_tokens = 4, .temperature = 0, .top_k = 0, .top_p = 1, .seed = 0, .end_tokens = {}};
  expect(ch::generate(model, {65}, greedy).size() == 4, "sampling");
}

}  // namespace

int main() {
  use_ops();
  use_modules();
  train_with_a_stabiliser();
  return failures == 0 ? 0 : 1;
}
