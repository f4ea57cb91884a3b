// A run's settings, together with what they name and the ranks that will share each batch.
#pragma once

#include "lab/data/corpus.hpp"
#include "lab/records/run_settings.hpp"
#include "lab/training/ranks.hpp"

namespace clearhead {

struct RunSetup : RunSettings {
  // Reads the architecture of `init` or `family`, which takes the place of `model`, and the
  // tokenizer. Settings that should differ from that model's come after this. A run's own
  // checkpoint may stand in for both.
  void read_sources(const std::filesystem::path& checkpoint = {});
  RunSetup resolved() const;
  // Reads the data, for settings that need not be resolved. Its sequence length is provisional.
  Corpus read_data() const;
  // Resolves the settings. In fine-tuning, the default sequence length and steps depend on the
  // data.
  RunSetup resolved_for(const Corpus& data) const;
  // The data in sequences of these settings' length.
  Corpus read_corpus() const;
  // A model of token files may have none: its ids are then neither bytes nor any known text.
  bool has_tokenizer() const { return !tokens.is_bytes() || model.vocabulary == byte_vocabulary; }
  std::optional<int64_t> end_token() const;

  Ranks ranks;
  // What read_sources found.
  Tokenizer tokens;
  std::string source_hash;                           // of the tokenizer and the initial weights
  std::filesystem::path initial_folder;              // whose weights a new trainer takes, if any
  std::map<std::string, std::string> initial_files;  // see files_to_inherit

 private:
  bool has_fine_tuning_defaults() const;
  void read_folders(const std::filesystem::path& checkpoint);
};

}  // namespace clearhead
