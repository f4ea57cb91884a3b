#include <fmt/ranges.h>

#include "lab/cli/model_settings.hpp"
#include "lab/cli/verbs.hpp"
#include "lab/data/documents.hpp"
#include "lab/data/token_file.hpp"
#include "lab/models/side_files.hpp"
#include "lab/support/json_file.hpp"
#include "tensor/threads.hpp"

namespace clearhead::cli {

ExitStatus tokenize(Invocation& call) {
  std::string model, file, text, out, encoding = "UTF-8";
  CorpusOptions options;
  int64_t threads = 0;
  call.parse(
      {model_setting(model), text_setting("file", file, "FILE", "whose exact text to tokenize"),
       text_setting("text", text, "TEXT", "in place of a file"),
       text_setting("encoding", encoding, "NAME", "of a file that has no byte-order mark"),
       text_setting("out", out, "FILE.bin",
                    "write a token file; --file, or a folder, is then read as --data is"),
       choice_setting("data-format", options.format, data_format_names,
                      "with --out: auto goes by the file's name"),
       text_setting("text-field", options.text_field, "NAME",
                    "with --out: where a line of JSON has its text"),
       whole_setting("threads", threads, {1, 1024}, "CPU threads (all that are available)")});
  require(file.empty() != text.empty(), "tokenize needs either --file or --text");
  const Tokenizer tokenizer = load_tokenizer(model);

  if (out.empty()) {
    const std::vector<int64_t> ids =
        tokenizer.encode(file.empty() ? text : exact_text(file, encoding));
    fmt::print("{}",
               call.json ? json_line({{"ids", ids}}) : fmt::format("{}\n", fmt::join(ids, " ")));
    return done;
  }
  require_replaceable_tokens(out);
  if (threads > 0) set_thread_count(static_cast<int>(threads));
  options.end_token = end_of_document(tokenizer, files_to_inherit({}, model));
  Documents documents =
      file.empty() ? Documents{text, {}} : read_documents(files_at({file}), encoding, options);
  const size_t bytes = documents.text.size();
  const Shard ids = tokenized(std::move(documents.text), tokenizer, documents.boundaries);
  std::filesystem::create_directories(std::filesystem::absolute(out).parent_path());
  write_token_file(out, ids);
  if (call.json) {
    fmt::print("{}", json_line({{"out", out},
                                {"tokens", ids.size()},
                                {"bytes", bytes},
                                {"vocabulary", tokenizer.size()}}));
  } else {
    print_result("{} tokens, from {} bytes of text, are in {}\n", ids.size(), bytes, out);
  }
  return done;
}

}  // namespace clearhead::cli
