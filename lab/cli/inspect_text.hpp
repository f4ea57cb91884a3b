// What `inspect` gives a model to read.
#pragma once

#include "lab/cli/verbs.hpp"
#include "lab/data/corpus.hpp"
#include "lab/inference/inspection.hpp"

namespace clearhead::cli {

class TextToInspect {
 public:
  Settings table();
  // Refuses a combination of flags with no meaning. With `whole`, a file is one sequence.
  void check(const Invocation& call, bool whole) const;
  bool needs_tokenizer() const;
  bool reads_file() const { return !file_.empty(); }

  // --text and --ids are one window, and so is a file that is wanted `whole`.
  std::vector<Window> windows(const Tokenizer& tokenizer, std::optional<int64_t> end_token,
                              const GPTConfig& config, bool whole);

 private:
  std::string text_, file_, id_list_, encoding_ = "UTF-8";
  CorpusOptions options_;
  int64_t context_ = 0, eval_windows_ = -1;
  // A pipe could not be read again, so the next model takes the same tokens if it can.
  std::optional<Corpus> corpus_;
  std::string read_with_;
};

}  // namespace clearhead::cli
