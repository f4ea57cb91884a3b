#include <unistd.h>

#include "lab/cli/model_settings.hpp"
#include "lab/cli/terminal.hpp"
#include "lab/cli/verbs.hpp"
#include "lab/inference/generate.hpp"
#include "lab/models/chat_template.hpp"
#include "lab/support/json_file.hpp"
#include "lab/support/text.hpp"

namespace clearhead::cli {

ExitStatus sample(Invocation& call) {
  std::string prompt;
  SamplingOptions options;
  ModelSettings source;
  Settings table = {
      text_setting("prompt", prompt, "TEXT", "the text to continue"),
      whole_setting("max-tokens", options.max_tokens, {0, 100'000'000}, "the most tokens to write"),
      real_setting("temperature", options.temperature, {0}, "0 always takes the likeliest token"),
      whole_setting("top-k", options.top_k, {0}, "choose among the k likeliest; 0 for no limit"),
      real_setting("top-p", options.top_p, {0, 1},
                   "choose among the fewest likeliest that add up to p"),
      whole_setting("seed", options.seed, {0}, "of the choices")};
  append(table, source.table());
  call.parse(table);

  const Tokenizer tokenizer = load_tokenizer(find_model(source.name));
  const GPT model = source.load(call.plugins);
  options.end_tokens = load_end_tokens(source.name);
  if (const std::string note = note_on_template(find_model(source.name), tokenizer, prompt);
      !note.empty())
    print_note("{}", wrapped(note));

  const bool is_shown = isatty(STDOUT_FILENO) != 0;
  std::vector<int64_t> ids;
  WholeCharacters characters;
  options.on_token = [&](int64_t id) {
    ids.push_back(id);
    if (call.json) return;
    const std::string piece = characters.add(tokenizer.bytes_of(id));
    fmt::print("{}", is_shown ? printable(piece) : piece);
    if (std::fflush(stdout) != 0) throw Failure("cannot write to standard output");
  };
  const auto start = std::chrono::steady_clock::now();
  const std::string text = generate_text(model, prompt, options, tokenizer);
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  if (call.json)
    fmt::print("{}", json_line({{"text", text}, {"ids", ids}, {"seconds", taken.count()}}));
  if (!call.json && is_shown) fmt::print("\n");
  return done;
}

}  // namespace clearhead::cli
