// Each hook, against a model that gets the same result without it.
#include "lab/checks/model_checks.hpp"
#include "tests/support.hpp"

namespace {

std::unique_ptr<GPT> hookable_model(AttentionKind attention) {
  return randomised_model(
      {"",
       {.vocabulary = 7, .layers = 2, .width = 8, .heads = 2, .mlp = 6, .attention = attention}},
      {});
}

Tensor hookable_ids() { return randint(7, {2, 6}, RandomKey(1)); }

void check_same_logits(const GPT& hooked, const GPT& plain) {
  const NoGrad only_reading;
  const Tensor ids = hookable_ids(), expected = plain.forward(ids);
  CHECK_CLOSE(hooked.forward(ids), expected, 1e-11);
  KVCache cache;
  Pass pass{.cache = &cache};
  hooked.forward(slice(ids, 1, 0, 5), pass);
  CHECK_CLOSE(hooked.forward(slice(ids, 1, 5, 6), pass), slice(expected, 1, 5, 6), 1e-11);
}

}  // namespace

TEST_CASE("on_weight sees each matrix of a block by its name, and its result is what is used") {
  for (const AttentionKind attention : {AttentionKind::mha, AttentionKind::mla}) {
    const auto hooked = hookable_model(attention), plain = hookable_model(attention);
    std::set<std::string> seen, matrices;
    Stabiliser stabiliser;
    stabiliser.on_weight = [&](const Tensor& weight, const std::string& name, const Site&) {
      seen.insert(name);
      return weight * weight;
    };
    CHECK(stabiliser.changes_forward());
    hooked->add_stabiliser("squared", std::move(stabiliser));
    for (const auto& [name, weight] : plain->weights()) {
      if (!name.starts_with("blocks") || weight.rank() != 2) continue;
      matrices.insert(name);
      weight *= clone(weight);
    }
    check_same_logits(*hooked, *plain);
    CHECK(seen == matrices);
    backward(hooked->loss(hookable_ids()) + plain->loss(hookable_ids()));
    for (const std::string& name : matrices)
      CHECK_CLOSE(hooked->gradients().at(name),
                  2 * hooked->weights().at(name) * plain->gradients().at(name), 1e-10);
  }
}

TEST_CASE("on_attended can silence one head") {
  for (const AttentionKind attention : {AttentionKind::mha, AttentionKind::mla}) {
    const auto hooked = hookable_model(attention), plain = hookable_model(attention);
    Stabiliser stabiliser;
    stabiliser.on_attended = [](const Tensor& attended, const Tensor& input, const Site& site) {
      CHECK(input.size(2) == 8);
      return site.layer == 1 ? attended * f64({1, 0}, {2, 1, 1}) : attended;
    };
    CHECK(stabiliser.changes_forward());
    hooked->add_stabiliser("silence", std::move(stabiliser));
    assign(slice(plain->weights().at("blocks.1.attention.out"), 1, 4, 8), 0);
    check_same_logits(*hooked, *plain);
  }
}

TEST_CASE("sinks that on_options gives take their share of the softmax") {
  const auto hooked = hookable_model(AttentionKind::mla),
             plain = hookable_model(AttentionKind::mla);
  const Tensor sinks = f64({0.5, -1});
  Stabiliser by_option, by_formula;
  by_option.on_options = [&](AttentionOptions& options, const Site&) { options.sinks = sinks; };
  CHECK(by_option.changes_forward());
  Tensor exponentials;
  by_formula.on_logits = [&](const Tensor& logits, const Site&) {
    exponentials = exp(logits);
    return logits;
  };
  by_formula.on_weights = [&](const Tensor& weights, const Site&) {
    const Tensor visible = where(weights > 0, exponentials, 0);
    return visible / (sum(visible, {3}, keep_dims) + exp(reshape(sinks, {2, 1, 1})));
  };
  hooked->add_stabiliser("sinks", std::move(by_option));
  plain->add_stabiliser("sinks", std::move(by_formula));
  check_same_logits(*hooked, *plain);
}

TEST_CASE("a window hides what is too far back, in the layers that have it") {
  const auto reach_of_first_token = [](const GPTConfig& config) {
    const GPT model(config);
    const Tensor ids = zeros({1, 9}, DType::i64), other = clone(ids);
    assign(select(other, 1, 0), 1);
    return sum(amax(abs(model.forward(ids) - model.forward(other)), {2}) > 0).item();
  };
  GPTConfig config = {.layers = 2, .width = 8, .heads = 2, .mlp = 6, .window = 3};
  CHECK(reach_of_first_token(config) == 5);
  config.full_layers.insert(1);
  CHECK(reach_of_first_token(config) == 9);
}

TEST_CASE("each optimizer steps a role at its own rate") {
  for (int kind = 0; kind < 3; ++kind) {
    const auto moves = [kind](double hidden, double gain) {
      const auto model = hookable_model(AttentionKind::mha);
      std::unique_ptr<Optimizer> optimizer;
      const AdamWOptions options = {.weight_decay = 0.1};
      if (kind == 0) optimizer = std::make_unique<AdamW>(model->parameters(), options);
      if (kind == 1) optimizer = std::make_unique<Muon>(model->parameters(), options);
      if (kind == 2)
        optimizer = std::make_unique<SGD>(model->parameters(),
                                          SGDOptions{.momentum = 0.9, .weight_decay = 0.1});
      optimizer->set_rate_factor(Role::hidden, hidden);
      optimizer->set_rate_factor(Role::gain, gain);
      NamedTensors moved = snapshot(model->weights());
      backward(model->loss(hookable_ids()));
      optimizer->step();
      for (auto& [name, before] : moved) before = model->weights().at(name) - before;
      return moved;
    };
    const NamedTensors usual = moves(1, 1), scaled = moves(0.25, 3);
    for (const auto& [name, factor] :
         {std::pair("blocks.1.mlp.up", 0.25), std::pair("embedding.table", 1.0),
          std::pair("final_norm.gain", 3.0)})
      CHECK_CLOSE(scaled.at(name), usual.at(name) * factor, 1e-8);
  }
}

TEST_CASE("a recomputed graph outlives its model") {
  const auto reference = hookable_model(AttentionKind::mha);
  backward(reference->loss(hookable_ids()));
  auto model = hookable_model(AttentionKind::mha);
  const Parameters parameters = model->parameters();
  Tensor loss;
  {
    Pass pass{.recompute = true};
    loss = model->loss(hookable_ids(), pass);
  }
  *model = GPT({.layers = 1});
  model.reset();
  backward(loss);
  for (size_t i = 0; i < parameters.size(); ++i)
    CHECK_CLOSE(parameters[i].value.grad(), reference->parameters()[i].value.grad(), 1e-12);
}
