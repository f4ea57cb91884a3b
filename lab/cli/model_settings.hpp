// What the verbs that take a MODEL share.
#pragma once

#include "lab/models/model_folder.hpp"
#include "lab/records/run_settings.hpp"

namespace clearhead::cli {

inline Setting model_setting(std::string& name) {
  return text_setting("MODEL", name, "",
                      "a model folder, a run folder, or a name in your Hugging Face cache")
      .required();
}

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
        choice_setting("dtype", dtype, std::array{"f32", "bf16"}, "to compute in")};
    append(table, machine.table());
    return table;
  }

  Tokenizer tokenizer_for(const std::filesystem::path& folder) const {
    return load_tokenizer(tokenizer.empty() ? folder.string() : tokenizer);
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
