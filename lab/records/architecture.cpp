#include "lab/records/architecture.hpp"

#include "tensor/json.hpp"

namespace clearhead {
namespace {

Setting layers_setting(const std::string& name, LayerSet& layers) {
  const auto get = [&layers] {
    Setting::Words numbers;
    for (int64_t layer = 0; layer < LayerSet::most_layers; ++layer) {
      if (layers.contains(layer)) numbers.push_back(std::to_string(layer));
    }
    return numbers;
  };
  const auto set = [name, &layers](const Setting::Words& numbers) {
    layers = {};
    for (const std::string& number : numbers) {
      int64_t layer = 0;
      whole_setting(name, layer, {0, LayerSet::most_layers - 1}, "").set({number});
      layers.insert(layer);
    }
  };
  return {name, "", "N...", get, set};
}

constexpr Interval<double> any_number = {std::numeric_limits<double>::lowest()};

Settings rope_flags(GPTConfig& config) {
  RopeScaling& scaling = config.rope_scaling;
  return {
      real_setting("rope-base", config.rope_base, above_zero,
                   "Base of RoPE's frequencies, which Hugging Face calls rope_theta"),
      choice_setting("rope-scaling", scaling.kind, RopeScaling::kind_names,
                     "How RoPE is stretched for longer sequences, as Hugging Face's rope_type"),
      real_setting("rope-factor", scaling.factor, above_zero,
                   "Factor by which --rope-scaling stretches the positions"),
      whole_setting("rope-original-positions", scaling.original_positions, {0, a_size.most},
                    "Sequence length before the stretching; 0 takes the --init model's, or else "
                    "--context over the factor (for dynamic, --context itself)"),
      whole_setting("no-rope-every", config.no_rope_every, {0, LayerSet::most_layers},
                    "Leave RoPE out of every Nth layer; 1 leaves it out of all, and 0 of none")};
}

Settings table_of(RopeScaling& scaling) {
  return {real_setting("rope-slow-turns", scaling.slow_turns, above_zero, ""),
          real_setting("rope-fast-turns", scaling.fast_turns, above_zero, ""),
          switch_setting("rope-whole-pairs", scaling.whole_pairs, ""),
          real_setting("rope-lengthening", scaling.lengthening, above_zero, ""),
          real_setting("rope-sharpening", scaling.sharpening, above_zero, "")};
}

Settings table_of(ExpertsConfig& experts) {
  return {whole_setting("experts", experts.count, {0}, ""),
          whole_setting("experts-chosen", experts.chosen, {0}, ""),
          whole_setting("experts-groups", experts.groups, {0}, ""),
          whole_setting("experts-chosen-groups", experts.chosen_groups, {0}, ""),
          whole_setting("experts-size", experts.size, {0}, ""),
          whole_setting("experts-shared", experts.shared, {0}, ""),
          whole_setting("experts-dense-layers", experts.dense_layers, {0}, ""),
          switch_setting("experts-renormalised", experts.renormalised, ""),
          real_setting("experts-scale", experts.scale, any_number, "")};
}

}  // namespace

Settings architecture_flags(GPTConfig& config) {
  Settings table = {choice_setting("qk-norm", config.qk_norm, qk_norm_names,
                                   "How queries and keys are normalised; none turns QK-Norm off")};
  append(table,
         listed_under(
             HelpSection::model,
             affecting(
                 Effect::sizes,
                 {whole_setting("layers", config.layers, {1, LayerSet::most_layers},
                                "Number of Transformer blocks"),
                  whole_setting("width", config.width, a_size,
                                "Hidden size: the number of channels in the residual stream"),
                  whole_setting("heads", config.heads, a_size, "Number of query heads"),
                  whole_setting("mlp", config.mlp, a_size, "Number of hidden channels in the MLP"),
                  whole_setting("kv-heads", config.kv_heads, a_size,
                                "Number of key and value heads (default: as many as --heads)")})));
  append(table,
         listed_under(
             HelpSection::attention,
             affecting(
                 Effect::sizes,
                 {choice_setting("attention", config.attention, attention_names,
                                 "Multi-head attention, or multi-head latent attention"),
                  whole_setting("q-rank", config.q_rank, a_size,
                                "Size of the queries' latent vector in mla (default: width / 2)"),
                  whole_setting(
                      "kv-rank", config.kv_rank, a_size,
                      "Size of the keys' and values' latent vector in mla (default: width / 4)"),
                  whole_setting("rope-dim", config.rope_dim, a_size,
                                "Number of rotary channels in mla (default: head size / 2)")})));
  append(
      table,
      listed_under(
          HelpSection::attention,
          {choice_setting("qk-norm-order", config.qk_norm_order, qk_norm_order_names,
                          "Apply QK-Norm before or after RoPE"),
           real_setting("softcap", config.softcap, {0},
                        "Squash each attention logit s to C tanh(s / C); 0 turns it off"),
           whole_setting(
               "window", config.window, {0, a_size.most},
               "Sliding window: the number of tokens that a query sees, with its own; 0 sees all"),
           choice_setting("norm-place", config.norm_place, norm_place_names,
                          "Put each branch's norm before it, after it, or on both sides")}));
  append(table, listed_under(HelpSection::attention, rope_flags(config)));
  return table;
}

// GPTConfig says what each of the others means.
Settings architecture_settings(GPTConfig& config) {
  Settings table = architecture_flags(config);
  append(table, {whole_setting("vocabulary", config.vocabulary, a_size, ""),
                 whole_setting("head-size", config.head_size, a_size, ""),
                 whole_setting("positions", config.positions, a_size, ""),
                 switch_setting("learned-positions", config.learned_positions, ""),
                 switch_setting("layer-norm", config.layer_norm, ""),
                 choice_setting("activation", config.activation, activation_names, ""),
                 switch_setting("qkv-bias", config.qkv_bias, ""),
                 switch_setting("out-bias", config.out_bias, ""),
                 switch_setting("mlp-bias", config.mlp_bias, ""),
                 switch_setting("tied-embeddings", config.tied_embeddings, ""),
                 real_setting("eps", config.eps, {0}, ""),

                 choice_setting("branches", config.branches, branches_names, ""),

                 layers_setting("full-layers", config.full_layers),
                 real_setting("window-rope-base", config.window_rope_base, {0}, ""),
                 real_setting("rotary-share", config.rotary_share, {0, 1}, ""),
                 switch_setting("adjacent-pairs", config.adjacent_pairs, ""),
                 real_setting("logit-divisor", config.logit_divisor, {0}, ""),
                 switch_setting("layer-norm-bias", config.layer_norm_bias, ""),
                 switch_setting("gains-from-zero", config.gains_from_zero, ""),
                 switch_setting("scaled-embeddings", config.scaled_embeddings, ""),
                 real_setting("output-scale", config.output_scale, any_number, ""),
                 real_setting("output-softcap", config.output_softcap, {0}, ""),
                 whole_setting("value-size", config.value_size, {0, a_size.most}, ""),
                 switch_setting("direct-queries", config.direct_queries, ""),
                 real_setting("latent-eps", config.latent_eps, {-1}, "")});
  append(table, table_of(config.rope_scaling));
  append(table, table_of(config.experts));
  return table;
}

Json differences(GPTConfig config, GPTConfig other) {
  const Settings ours = architecture_settings(config), theirs = architecture_settings(other);
  Settings differing;
  for (size_t i = 0; i < ours.size(); ++i) {
    if (ours[i].get() != theirs[i].get()) differing.push_back(ours[i]);
  }
  return settings_to_json(differing);
}

}  // namespace clearhead
