// A run's settings, together with what they name and the ranks that will share each batch.
#pragma once

#include "lab/data/data_files.hpp"
#include "lab/records/run_settings.hpp"
#include "lab/training/ranks.hpp"

namespace clearhead {

struct RunSetup : RunSettings {
  // Reads the architecture of `init` or `family`, the tokenizer, and the task's defaults. Set the
  // user's flags again afterwards, since they override all of those. A run's own checkpoint may
  // stand in for `init` and the tokenizer.
  void read_sources(const std::filesystem::path& checkpoint = {});
  RunSetup resolved() const;
  // Reads the text, for settings that need not be resolved. Its sequence length is provisional.
  Corpus read_text() const;
  // The resolved settings, with their data. `text` saves reading it again. In fine-tuning, the
  // default sequence length and number of steps depend on it.
  RunSetup with_data(const std::optional<Corpus>& text = {}) const;
  const Corpus& corpus() const { return held_text.value(); }
  // A model of token files may have none: its ids are then neither bytes nor any known text.
  bool has_tokenizer() const { return !tokens.is_bytes() || model.vocabulary == byte_vocabulary; }
  std::optional<int64_t> end_token() const;

  Ranks ranks;
  // What read_sources found.
  Tokenizer tokens;
  std::string task_tokenizer;            // the tokenizer.json of another task than text
  std::string source_hash;               // of the tokenizer and the initial weights
  std::filesystem::path initial_folder;  // whose weights a new trainer takes, if any
  SmallFiles initial_files;              // see files_to_inherit, or Task::files
  // What with_data found: the text, or the files of another task.
  std::optional<Corpus> held_text;
  DataFiles files;
  int64_t data_bytes = 0;
  std::string data_hash;

 private:
  bool has_fine_tuning_defaults() const;
  void fit_defaults_to(const Corpus& text);
  void hash_files();
  void read_folders(const std::filesystem::path& checkpoint);
};

}  // namespace clearhead
