#include <fmt/ranges.h>

#include "lab/cli/model_settings.hpp"
#include "lab/cli/verbs.hpp"
#include "lab/support/json_file.hpp"
#include "lab/support/text.hpp"

namespace clearhead::cli {

ExitStatus tokenize(Invocation& call) {
  std::string model, file, text, encoding = "UTF-8";
  call.parse({model_setting(model),
              text_setting("file", file, "FILE", "whose exact text to tokenize"),
              text_setting("text", text, "TEXT", "in place of a file"),
              text_setting("encoding", encoding, "NAME", "of a file that has no byte-order mark")});
  require(file.empty() != text.empty(), "tokenize needs either --file or --text");

  const std::vector<int64_t> ids =
      load_tokenizer(model).encode(file.empty() ? text : exact_text(file, encoding));
  if (call.json) {
    fmt::print("{}", json_line({{"ids", ids}}));
  } else {
    fmt::print("{}\n", fmt::join(ids, " "));
  }
  return done;
}

}  // namespace clearhead::cli
