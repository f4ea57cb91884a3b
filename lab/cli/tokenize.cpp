#include <fmt/ranges.h>

#include "lab/cli/model_settings.hpp"
#include "lab/cli/verbs.hpp"
#include "lab/data/documents.hpp"
#include "lab/data/token_file.hpp"
#include "lab/models/side_files.hpp"
#include "lab/support/byte_source.hpp"
#include "lab/support/json_file.hpp"
#include "lab/support/output_folder.hpp"
#include "lab/tokens/learn_bpe.hpp"
#include "tensor/threads.hpp"

namespace clearhead::cli {

namespace {

ExitStatus learn_tokenizer(const Invocation& call, const std::string& text, int64_t size,
                           const std::string& out) {
  require(!text.empty(), "there is no text to learn a tokenizer from");
  const Tokenizer tokenizer = learn_bpe(text, size, {"<|endoftext|>"});
  if (tokenizer.size() < size)
    print_note("Every word of this text is already one token, so there are fewer than {} tokens.\n",
               size);
  require_replaceable(out, "--out");
  std::filesystem::create_directories(std::filesystem::absolute(out).parent_path());
  replace_file(out, tokenizer.json());
  if (call.json) {
    fmt::print("{}",
               json_line({{"out", out}, {"bytes", text.size()}, {"vocabulary", tokenizer.size()}}));
  } else {
    print_result("A tokenizer of {} tokens, learned from {} bytes of text, is in {}\n",
                 tokenizer.size(), text.size(), out);
  }
  return done;
}

}  // namespace

ExitStatus tokenize(Invocation& call) {
  std::string model, text, out, encoding = "UTF-8";
  Setting::Words named;
  CorpusOptions options;
  int64_t threads = 0, learned_size = 0;
  Settings table = {
      model_setting(model),
      list_setting("file", named, "FILE...", "Files or folders to tokenize, or to learn from"),
      text_setting("text", text, "TEXT", "Text to tokenize in place of a file"),
      whole_setting(
          "learn", learned_size, {byte_vocabulary + 1, 1'000'000},
          "Learn a byte-level BPE tokenizer of this many tokens, in place of using a MODEL's"),
      text_setting("out", out, "FILE",
                   "Write a token file (.bin) for training, in which each document has its start "
                   "and end tokens. With --learn, write the tokenizer.json"),
      whole_setting("threads", threads, {1, 1024},
                    "Number of CPU threads (default: all that are available)")};
  append(table, reading_settings(encoding, options.format, options.text_field, options.token_type));
  std::erase_if(table, [](const Setting& setting) { return setting.name == "token-type"; });
  table[0].is_required = false;
  call.parse(table);
  if (model.empty() && learned_size == 0 && named.size() > 1) {  // the MODEL came after --file
    model = named.back();
    named.pop_back();
  }
  require(model.empty() != (learned_size == 0),
          "tokenize needs either a MODEL, whose tokenizer it uses, or --learn");
  require(named.empty() != text.empty(), "tokenize needs either --file or --text");
  const Files files = files_at(named);
  call.refuse_idle(idle_reading_flags(files, options.format));
  if (!out.empty()) require_replaceable(out, "--out");
  if (learned_size > 0) {
    call.refuse_idle({{"threads", "a tokenizer is learned on one thread"}});
    require(out.ends_with(".json"),
            "--learn needs an --out that ends in .json, such as tokenizer.json");
    return learn_tokenizer(call,
                           named.empty() ? text : read_documents(files, encoding, options, {}).text,
                           learned_size, out);
  }
  require(!has_compressed_name(out) && unpacked_name(out).extension() != ".npy",
          "--out writes llm.c's layout without compression, so name the file .bin");
  if (threads > 0) set_thread_count(static_cast<int>(threads));
  const Tokenizer tokenizer = load_tokenizer(model);
  const auto print_ids = [&](const std::vector<int64_t>& ids) {
    fmt::print("{}",
               call.json ? json_line({{"ids", ids}}) : fmt::format("{}\n", fmt::join(ids, " ")));
    return done;
  };

  if (out.empty() && named.empty()) return print_ids(tokenizer.encode(text));
  const std::string file = named.empty() ? "" : named[0];
  if (const DataFormat format = format_of(file, options.format);
      out.empty() && named.size() == 1 && !std::filesystem::is_directory(file) &&
      format != DataFormat::jsonl && format != DataFormat::tokens)
    return print_ids(
        tokenizer.encode(exact_text(file, encoding, {.unpacks = format != DataFormat::raw})));

  options.end_token = end_of_document(tokenizer, files_to_inherit({}, model));
  const Frame frame = frame_of(tokenizer, options);
  Documents documents =
      named.empty() ? Documents{text, {}, frame} : read_documents(files, encoding, options, frame);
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
