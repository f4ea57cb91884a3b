#include "lab/records/run_settings.hpp"

#include <cmath>
#include <filesystem>
#include <numeric>

#include "lab/records/architecture.hpp"
#include "tensor/json.hpp"

namespace clearhead {
namespace {

struct PresetSizes {
  int64_t layers, width, heads, mlp, context, batch;
};

constexpr std::array preset_names = {"tiny", "small", "base"};
constexpr std::array preset_sizes = {PresetSizes{4, 128, 4, 352, 64, 12},
                                     PresetSizes{6, 384, 6, 1024, 256, 8},
                                     PresetSizes{12, 768, 12, 2048, 1024, 1}};

void require_same_sizes(GPTConfig given, GPTConfig initial) {
  const Settings table = architecture_flags(given);
  const Json ours = settings_to_json(table), theirs = settings_to_json(architecture_flags(initial));
  for (const Setting& setting : table) {
    const std::string key = json_key(setting.name);
    require(setting.effect != Effect::sizes || ours[key] == theirs[key],
            "--{} cannot be {}: the --init model has {}", setting.name, value_text(ours[key]),
            value_text(theirs[key]));
  }
  require(given.vocabulary == initial.vocabulary,
          "--vocabulary cannot be {}: the --init model has {}", given.vocabulary,
          initial.vocabulary);
  require(given.tied_embeddings == initial.tied_embeddings,
          "--untied cannot change whether the --init model's tables are tied");
}

// Heads keep their size as nearly as they can, and the MLP its proportion.
void scale_to(int64_t width, GPTConfig& model) {
  const double ratio = static_cast<double>(width) / static_cast<double>(model.width);
  const auto scaled = [&](int64_t size) {
    return std::max<int64_t>(std::llround(static_cast<double>(size) * ratio), 1);
  };
  const int64_t group = model.kv_heads > 0 ? model.heads / model.kv_heads : 0;
  model.heads = scaled(model.heads);
  while (model.heads > 1 && width % (2 * model.heads) != 0) --model.heads;
  if (group > 0) model.kv_heads = model.heads / std::gcd(group, model.heads);
  model.mlp = scaled(model.mlp);
  model.width = width;
}

// Gives a scaling that flags have chosen the values that `transformers` and Llama 3 give it.
void complete_rope_scaling(GPTConfig& model, const std::optional<GPTConfig>& initial) {
  using Kind = RopeScaling::Kind;
  const RopeScaling chosen = model.rope_scaling;
  if (initial && initial->rope_scaling.kind == chosen.kind &&
      initial->rope_scaling.factor == chosen.factor)
    return;
  RopeScaling& scaling = model.rope_scaling = {.kind = chosen.kind};
  if (chosen.kind == Kind::none) return;
  require(chosen.factor > 1 || chosen.kind == Kind::dynamic,
          "--rope-scaling needs a --rope-factor over 1");
  scaling.factor = chosen.factor;
  if (chosen.kind == Kind::linear) return;
  const double shrinking = chosen.kind == Kind::dynamic ? 1 : chosen.factor;
  scaling.original_positions =
      chosen.original_positions > 0 ? chosen.original_positions
      : initial
          ? initial->longest_text()
          : std::max<int64_t>(std::llround(static_cast<double>(model.context) / shrinking), 1);
  if (chosen.kind == Kind::llama3) scaling.fast_turns = 4;
  if (chosen.kind == Kind::yarn) scaling.lengthening = 0.1 * std::log(chosen.factor) + 1;
}

Setting untied_setting(GPTConfig& model) {
  const auto set = [&model](const Setting::Words& words) {
    bool untied = false;
    switch_setting("untied", untied, "").set(words);
    model.tied_embeddings = !untied;
  };
  return {"untied", "Give the output layer its own weights, untied from the embedding", "",
          [&model] { return !model.tied_embeddings; }, set};
}

std::string task_help() {
  std::string names = text_task;
  for (const TaskKind& kind : registered_tasks()) names += ", " + kind.name;
  return fmt::format("What to train: {}, or a task of your own from ./run --with", names);
}

// A name in the Hugging Face cache stays a name.
void make_absolute(std::string& path) {
  if (!std::filesystem::exists(path)) return;
  path = (std::filesystem::absolute(path) / "").lexically_normal().parent_path();
}

}  // namespace

Settings reading_settings(std::string& encoding, DataFormat& format, std::string& text_field,
                          TokenType& token_type) {
  return listed_under(
      HelpSection::data,
      affecting(Effect::logistics,
                {text_setting("encoding", encoding, "NAME",
                              "Encoding of text files that have no byte-order mark"),
                 choice_setting("data-format", format, data_format_names,
                                "Format of the files; auto goes by each file's name")
                     .formerly("raw"),
                 text_setting("text-field", text_field, "NAME",
                              "Field of JSON Lines that holds the text"),
                 choice_setting("token-type", token_type, token_type_names,
                                "Integer type of token files that have no header")}));
}

Settings language_settings(std::string& source, std::string& target) {
  return listed_under(
      HelpSection::task,
      {text_setting("source-lang", source, "CODE",
                    "Language to translate from, in JSON Lines (default: the first line's first)"),
       text_setting("target-lang", target, "CODE",
                    "Language to translate into, in JSON Lines (default: the other one)")});
}

void RunSettings::resolve() {
  if (vocabulary > 0) model.vocabulary = vocabulary;
  if (ladder > 0 && initial_config) model.width = ladder;
  if (initial_config) require_same_sizes(model, *initial_config);
  require(final_lr <= lr, "--final-lr {} is above the peak, --lr {}", final_lr, lr);
  const PresetSizes& sizes = preset_sizes.at(static_cast<size_t>(preset));
  if (model.layers == 0) model.layers = sizes.layers;
  if (model.width == 0) model.width = sizes.width;
  if (model.heads == 0) model.heads = sizes.heads;
  if (model.mlp == 0) model.mlp = sizes.mlp;
  if (ladder > 0 && ladder != model.width) scale_to(ladder, model);
  if (model.context == 0)
    model.context = initial_config ? std::min(sizes.context, model.positions) : sizes.context;
  if (initial_config && !model.learned_positions)
    model.positions = std::max(model.positions, model.context);
  if (model.window == half_the_context) model.window = std::max<int64_t>(model.context / 2, 1);
  complete_rope_scaling(model, initial_config);
  make_absolute(init);
  make_absolute(tokenizer);
  if (batch == 0) batch = sizes.batch;
  if (warmup < 0) warmup = steps / 20;
  require(weight_decay <= 0 || independent_decay <= 0,
          "--weight-decay and --independent-decay are two kinds of the same thing; give only one");
  const bool has_usual_decay = weight_decay < 0 && (!initial_config || began_in_format_1());
  if (independent_decay < 0) independent_decay = has_usual_decay ? 1e-4 : 0;
  weight_decay = std::max(weight_decay, 0.0);
  for (std::vector<std::string>* paths : {&data, &val_data}) {
    for (std::string& path : *paths) path = std::filesystem::absolute(path).lexically_normal();
  }
  model = configured(model, plugins, plugin_flags).resolved();
  const Json unsettled = differences(configured(model, plugins, plugin_flags).resolved(), model);
  require(unsettled.empty(),
          "a plugin must set the config's fields, and not scale them: run again, it gives {}",
          unsettled.dump());
  require(batch % accumulate == 0, "--accumulate {} does not divide the batch of {} evenly",
          accumulate, batch);
}

Settings RunSettings::step_table() {
  Settings table = {choice_setting("preset", preset, preset_names,
                                   "Model size, which sets the defaults of --layers, --width, "
                                   "--heads, --mlp, --context and --batch")
                        .affects(Effect::logistics),
                    whole_setting("context", model.context, a_size, "Sequence length, in tokens"),
                    whole_setting("batch", batch, a_size,
                                  "Batch size: the number of sequences in one optimizer step")};
  append(table, architecture_flags(model));
  append(table,
         listed_under(
             HelpSection::model,
             affecting(
                 Effect::sizes,
                 {text_setting(
                      "family", family, "NAME",
                      "Give a new model the block of this Hugging Face model_type, such as gemma2"),
                  whole_setting("ladder", ladder, a_size,
                                "Set the width, and scale the number of heads and the MLP with it"),
                  whole_setting("vocabulary", vocabulary, a_size,
                                "Vocabulary size: of token files that have no --tokenizer, or of "
                                "the tokenizer that --task translate learns"),
                  untied_setting(model)})));
  append(table, listed_under(HelpSection::attention, plugin_settings(plugins, plugin_flags)));
  append(table,
         listed_under(
             HelpSection::optimizer,
             {choice_setting("optimizer", optimizer, std::array{"adamw", "muon", "sgd"},
                             "Optimizer that updates the weights"),
              real_setting("dropout", model.dropout, below_one,
                           "Dropout probability on the embeddings and the residual branches")}));
  append(
      table,
      listed_under(
          HelpSection::machine,
          {choice_setting("dtype", dtype, std::array{"f32", "bf16", "fp8"},
                          "Precision of the matrix products; the weights stay in f32"),
           whole_setting("accumulate", accumulate, a_size,
                         "Gradient accumulation: run each batch in this many parts, to save memory")
               .affects(Effect::logistics),
           switch_setting(
               "recompute", recompute,
               "Gradient checkpointing: run each block again in the backward pass, to save memory")
               .affects(Effect::logistics)}));
  append(table, machine.table());
  return without_shadowed(table);
}

Settings RunSettings::table() {
  Settings table = {
      text_setting("task", task, "NAME", task_help()).affects(Effect::sizes),
      list_setting(
          "data", data, "FILE...",
          "Files or folders of text, JSON Lines, token ids or images to train on (default: "
          "built-in stories)")
          .affects(Effect::logistics),
      list_setting("val-data", val_data, "FILE...",
                   "Files or folders to validate on (default: the last tenth of --data)")
          .affects(Effect::logistics),
      text_setting("init", init, "MODEL",
                   "Fine-tune this model, with its weights, sizes and tokenizer")
          .affects(Effect::sizes),
      whole_setting(
          "steps", steps, {1, 1'000'000'000},
          "Number of optimizer steps; with --init, at most three passes over the data by default"),
      real_setting("lr", lr, above_zero, "Peak learning rate; with --init, the default is 3e-5"),
      real_setting("weight-decay", weight_decay, {0},
                   "Weight decay as in PyTorch's AdamW, which is multiplied by the learning rate"),
      whole_setting("seed", seed, {0},
                    "Random seed of the first weights, the batches and dropout")};
  append(table, language_settings(source_lang, target_lang));
  for (const TaskKind& kind : registered_tasks()) {
    // Until a task is chosen, the flags of all of them can be given.
    if (!is_text() && kind.name != task) continue;
    for (const Setting& setting :
         listed_under(HelpSection::task, plugin_settings({{kind.flags}}, task_flags))) {
      const auto is_same = [&](const Setting& other) {
        return other.is_plugins && other.name == setting.name;
      };
      if (std::ranges::none_of(table, is_same)) table.push_back(setting);
    }
  }
  append(table,
         listed_under(
             HelpSection::data,
             {text_setting(
                  "tokenizer", tokenizer, "FILE",
                  "A tokenizer.json, or a model that has one (default: one token for each byte)")
                  .affects(Effect::sizes),
              choice_setting("stories", stories, std::array{"recall", "copy"},
                             "Which built-in stories to train on when there is no --data")
                  .affects(Effect::logistics),
              switch_setting(
                  "join-files", join_files,
                  "Treat the files of plain text as one document, with no tokens between them")
                  .formerly("true")}));
  append(table, reading_settings(encoding, data_format, text_field, token_type));
  append(table, listed_under(HelpSection::model,
                             {real_setting("init-std", init_std, above_zero,
                                           "Standard deviation of new matrices and embeddings"),
                              whole_setting("calibrate", calibrate, {0, 1'000'000},
                                            "When adding QK-Norm to a trained model, first fit "
                                            "only its gains on this many batches")}));
  append(
      table,
      listed_under(
          HelpSection::optimizer,
          {choice_setting("schedule", schedule, std::array{"cosine", "linear", "constant", "wsd"},
                          "How the learning rate falls after the warm-up"),
           whole_setting("warmup", warmup, {0, 1'000'000'000},
                         "Number of warm-up steps (default: 5% of --steps)"),
           real_setting("cooldown", cooldown, {0, 1},
                        "Share of the steps over which --schedule wsd lowers the learning rate"),
           real_setting("final-lr", final_lr, {0},
                        "Learning rate at the end of the schedule (default: 1e-5)"),
           real_setting("independent-decay", independent_decay, below_one,
                        "Share of each matrix that a step at the peak learning rate removes "
                        "(default: 1e-4, or 0 with --weight-decay or --init)"),
           real_setting("clip", clip, {0}, "Clip the gradient norm to this; 0 turns clipping off"),
           real_setting("beta1", beta1, below_one, "AdamW's beta1, the decay of the mean gradient"),
           real_setting("beta2", beta2, below_one,
                        "AdamW's beta2, the decay of the mean squared gradient"),
           real_setting("adam-eps", adam_eps, {1e-30}, "AdamW's epsilon")}));
  append(table,
         listed_under(HelpSection::records,
                      {whole_setting("eval-windows", eval_windows, {0},
                                     "Validate on only this many sequences; 0 uses all of them")}));
  append(table,
         listed_under(
             HelpSection::records,
             affecting(Effect::logistics,
                       {whole_setting("eval-every", eval_every, {0},
                                      "Steps between validations; 0 validates only at the end"),
                        whole_setting("save-every", save_every, {0},
                                      "Steps between checkpoints; 0 saves only at the end"),
                        whole_setting("keep-every", keep_every, {0},
                                      "Also keep a checkpoint-N directory at each multiple of this "
                                      "step; 0 keeps none"),
                        switch_setting(
                            "tensorboard", tensorboard,
                            "Also write TensorBoard events, in the run's tensorboard/ directory"),
                        whole_setting("probe-every", probe_every, {0},
                                      "Steps between the costlier metrics, such as the weights' "
                                      "norms; 0 never measures them")})));
  append(table, step_table());
  return without_shadowed(table);
}

}  // namespace clearhead
