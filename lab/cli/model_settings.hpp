// What the subcommands that take a MODEL share.
#pragma once

#include "lab/models/model_folder.hpp"
#include "lab/models/side_files.hpp"
#include "lab/records/run_file.hpp"
#include "lab/records/run_settings.hpp"

namespace clearhead::cli {

inline Setting model_setting(std::string& name) {
  return text_setting("MODEL", name, "",
                      "A model directory, a run directory, or a name in your Hugging Face cache")
      .required();
}

// The run that `named` is, or in which it is a checkpoint. Empty if there is none.
inline std::filesystem::path run_around(const std::filesystem::path& named) {
  return holds_run(named) ? named : holds_run(named / "..") ? named / ".." : "";
}

// The tasks' own flags, which override those that a run was trained with.
struct TaskFlags {
  Settings table() {
    std::map<std::string, Flag> by_name;
    for (const TaskKind& kind : registered_tasks()) {
      for (const Flag& flag : kind.flags) {
        if (is_offered(kind, flag.name)) by_name.emplace(flag.name, flag);
      }
    }
    Plugin all = {{}};
    for (const auto& [name, flag] : by_name) all.flags.push_back(flag);
    return listed_under(HelpSection::task, plugin_settings({all}, values));
  }

  IdleFlags idle_for(const std::string& task) const {
    IdleFlags idle;
    for (const auto& [name, value] : values) {
      if (task == text_task || !is_offered(task_named(task), name))
        idle[name] = fmt::format("the task {} does not take it", task);
    }
    return idle;
  }

  void override_in(RunSettings& run, const std::set<std::string>& given) const {
    for (const auto& [name, value] : values) {
      if (given.contains(name)) run.task_flags[name] = value;
    }
  }

  bool is_offered(const TaskKind& kind, const std::string& flag) const {
    return kind.decoding_flags.contains(flag) || (!only_decoding && kind.eval_flags.contains(flag));
  }

  bool only_decoding = true;
  FlagValues values = {};
};

struct ModelSettings {
  Settings table() {
    Settings table = {model_setting(name)};
    append(table, machine_table());
    return table;
  }

  Settings machine_table() {
    Settings table = {
        text_setting(
            "tokenizer", tokenizer, "FILE",
            "Use this tokenizer.json, or this model's tokenizer, in place of the model's own"),
        choice_setting("dtype", dtype, std::array{"f32", "bf16"},
                       "Precision of the weights and the arithmetic")};
    append(table, machine.table());
    return table;
  }

  Tokenizer tokenizer_for(const std::filesystem::path& folder) const {
    return load_tokenizer(tokenizer.empty() ? folder.string() : tokenizer);
  }

  std::optional<int64_t> end_token_for(const Tokenizer& tokens,
                                       const std::filesystem::path& folder) const {
    return end_of_document(tokens,
                           files_to_inherit({}, tokenizer.empty() ? folder.string() : tokenizer));
  }

  GPT load(const Plugins& plugins) {
    machine.apply();
    GPT model = load_model(name, plugins, dtype == Precision::bf16 ? DType::bf16 : DType::f32);
    model.to(machine.device);
    return model;
  }

  std::string name, tokenizer;
  Precision dtype = Precision::f32;
  MachineSettings machine;
};

}  // namespace clearhead::cli
