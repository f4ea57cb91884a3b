#include <fmt/ranges.h>

#include "lab/cli/model_settings.hpp"
#include "lab/cli/verbs.hpp"
#include "lab/data/documents.hpp"
#include "lab/data/token_file.hpp"
#include "lab/models/side_files.hpp"
#include "lab/support/byte_source.hpp"
#include "lab/support/json_file.hpp"
#include "lab/support/output_folder.hpp"
#include "tensor/threads.hpp"

namespace clearhead::cli {

ExitStatus tokenize(Invocation& call) {
  std::string model, file, text, out, encoding = "UTF-8";
  CorpusOptions options;
  int64_t threads = 0;
  Settings table = {
      model_setting(model), text_setting("file", file, "FILE", "File or folder to tokenize"),
      text_setting("text", text, "TEXT", "Text to tokenize in place of a file"),
      text_setting(
          "out", out, "FILE.bin",
          "Write a token file for training, in which each document has its start and end tokens"),
      whole_setting("threads", threads, {1, 1024},
                    "Number of CPU threads (default: all that are available)")};
  append(table, reading_settings(encoding, options.format, options.text_field, options.token_type));
  std::erase_if(table, [](const Setting& setting) { return setting.name == "token-type"; });
  call.parse(table);
  require(file.empty() != text.empty(), "tokenize needs either --file or --text");
  const Files files = file.empty() ? Files() : files_at({file});
  call.refuse_idle(idle_reading_flags(files, options.format));
  if (!out.empty()) require_replaceable(out, "--out");
  require(!has_compressed_name(out) && unpacked_name(out).extension() != ".npy",
          "--out writes llm.c's layout without compression, so name the file .bin");
  if (threads > 0) set_thread_count(static_cast<int>(threads));
  const Tokenizer tokenizer = load_tokenizer(model);
  const auto print_ids = [&](const std::vector<int64_t>& ids) {
    fmt::print("{}",
               call.json ? json_line({{"ids", ids}}) : fmt::format("{}\n", fmt::join(ids, " ")));
    return done;
  };

  if (out.empty() && file.empty()) return print_ids(tokenizer.encode(text));
  if (const DataFormat format = format_of(file, options.format);
      out.empty() && !std::filesystem::is_directory(file) && format != DataFormat::jsonl &&
      format != DataFormat::tokens)
    return print_ids(
        tokenizer.encode(exact_text(file, encoding, {.unpacks = format != DataFormat::raw})));

  options.end_token = end_of_document(tokenizer, files_to_inherit({}, model));
  const Frame frame = frame_of(tokenizer, options);
  Documents documents =
      file.empty() ? Documents{text, {}, frame} : read_documents(files, encoding, options, frame);
  const size_t bytes = documents.text.size();
  const Shard ids = tokenized(std::move(documents), tokenizer);
  if (std::vector<int64_t> all; out.empty()) {
    ids.append_ids(0, ids.size(), all);
    return print_ids(all);
  }
  require_replaceable(out, "--out");  // again, since tokenizing may have taken minutes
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
