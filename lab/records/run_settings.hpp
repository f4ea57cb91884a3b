// Everything that decides a training run. The defaults are the standard recipe.
#pragma once

#include "lab/records/machine.hpp"
#include "lab/support/data_format.hpp"
#include "lab/tasks/registry.hpp"

namespace clearhead {

enum class Preset : std::uint8_t { tiny, small, base };
enum class OptimizerKind : std::uint8_t { adamw, muon, sgd };
enum class ScheduleKind : std::uint8_t { cosine, linear, constant, wsd };
enum class Stories : std::uint8_t { recall, copy };
enum class Precision : std::uint8_t { f32, bf16, fp8 };

constexpr int run_format = 2;

// How files of data are read, for every subcommand that reads them.
Settings reading_settings(std::string& encoding, DataFormat& format, std::string& text_field,
                          TokenType& token_type);

// Which way to read parallel text in JSON Lines.
Settings language_settings(std::string& source, std::string& target);

struct RunSettings {
  // Puts the preset's sizes in place of those left at 0, and makes paths absolute. Refuses a
  // combination with no meaning.
  void resolve();

  // What an optimizer multiplies by the learning rate.
  double decay_for_optimizer() const { return weight_decay + independent_decay / lr; }
  // A run that began in an earlier format keeps that format's defaults and reads its data as it
  // did.
  bool began_in_format_1() const { return first_format == 1; }

  bool is_text() const { return task == text_task; }

  // Every setting, bound to this object's members.
  Settings table();
  // Only the settings that shape one step.
  Settings step_table();

  std::string task = text_task;
  FlagValues task_flags;
  Preset preset = Preset::tiny;
  GPTConfig model = {.layers = 0, .width = 0, .heads = 0, .mlp = 0, .context = 0};
  Plugins plugins = with_built_in_plugins();
  FlagValues plugin_flags;

  int64_t ladder = 0;  // a width, to which the heads and the MLP are scaled too
  int64_t batch = 0;
  int64_t accumulate = 1;
  bool recompute = false;
  int64_t steps = 600;
  int64_t warmup = -1;  // 5% of the steps
  int64_t seed = 0;
  OptimizerKind optimizer = OptimizerKind::adamw;
  double lr = 1e-3;
  ScheduleKind schedule = ScheduleKind::cosine;
  double cooldown = 0.2;
  double final_lr = -1;           // 1e-5, or the peak if that is lower
  double weight_decay = -1;       // 0
  double independent_decay = -1;  // 1e-4 for a new model, unless weight_decay is set
  double init_std = GPTConfig::weight_deviation;
  double clip = 1;
  double beta1 = 0.9;
  double beta2 = 0.95;
  double adam_eps = 1e-8;

  std::vector<std::string> data, val_data;
  Stories stories = Stories::recall;
  std::string text_field = "text";
  std::string source_lang, target_lang;  // of parallel text in JSON Lines
  int64_t vocabulary = 0;                // the tokenizer's
  std::string encoding = "UTF-8";
  DataFormat data_format = DataFormat::automatic;
  bool join_files = false;
  TokenType token_type = TokenType::automatic;
  int64_t eval_every = 0;
  int64_t eval_windows = 0;  // all of them
  int64_t probe_every = 50;
  int64_t save_every = 1000;
  int64_t keep_every = 0;
  bool tensorboard = false;

  Precision dtype = Precision::f32;
  MachineSettings machine;

  std::string init, tokenizer;  // as the user named them; empty for random weights, and for bytes
  std::string family;           // whose block a new model has; empty for our own
  int64_t calibrate = 0;
  std::optional<GPTConfig> initial_config;  // of `init`, once it has been read
  int first_format = run_format;
};

}  // namespace clearhead
