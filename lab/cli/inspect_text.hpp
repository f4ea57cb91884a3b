// What `inspect` gives a model to read.
#pragma once

#include "lab/data/corpus.hpp"
#include "lab/inference/inspection.hpp"
#include "lab/records/setting.hpp"

namespace clearhead::cli {

class TextToInspect {
 public:
  Settings table();
  void check() const;
  bool needs_tokenizer() const { return id_list_.empty(); }

  // --text and --ids are one window, and so is a file that is wanted `whole`.
  std::vector<Window> windows(const Tokenizer& tokenizer, const GPTConfig& config, bool whole);

 private:
  std::string text_, file_, id_list_, encoding_ = "UTF-8";
  CorpusOptions options_;
  int64_t context_ = 0, eval_windows_ = -1;
  bool file_is_read_ = false;  // a pipe could not be read again for the next model
};

}  // namespace clearhead::cli
