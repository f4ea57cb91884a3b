#include <unistd.h>

#include <random>
#include "lab/cli/model_settings.hpp"
#include "lab/cli/terminal.hpp"
#include "lab/cli/verbs.hpp"
#include "lab/data/plain_text.hpp"
#include "lab/inference/generate.hpp"
#include "lab/models/chat_template.hpp"
#include "lab/runs/run_record.hpp"
#include "lab/support/json_file.hpp"
#include "lab/support/text.hpp"
#include "lab/training/checkpoint.hpp"

namespace clearhead::cli {
namespace {

// For a run of another task than text: one line of output for each input.
ExitStatus sample_task(const Invocation& call, const std::filesystem::path& checkpoint,
                       const RunSetup& setup, const Texts& inputs) {
  const auto start = std::chrono::steady_clock::now();
  const Texts outputs = load_task(checkpoint, setup)->sample(inputs);
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  const bool is_shown = !call.json && isatty(STDOUT_FILENO) != 0;
  std::string text;
  for (const std::string& line : outputs) text += line + "\n";
  if (!call.json) {
    fmt::print("{}", is_shown ? printable(text) : text);
  } else {
    if (!text.empty()) text.pop_back();
    fmt::print("{}", json_line({{"text", text}, {"lines", outputs}, {"seconds", taken.count()}}));
  }
  return done;
}

}  // namespace

ExitStatus sample(Invocation& call) {
  std::string prompt, file, encoding = "UTF-8";
  TaskFlags decoding;
  SamplingOptions options;
  options.seed = -1;
  ModelSettings source;
  Settings table = {
      text_setting("prompt", prompt, "TEXT",
                   "Text for the model to continue, or a sentence to translate"),
      text_setting("file", file, "FILE", "Translate each line of this file to one line of output"),
      text_setting("encoding", encoding, "NAME",
                   "Encoding of a --file that has no byte-order mark"),
      whole_setting("max-tokens", options.max_tokens, {0, 100'000'000},
                    "Maximum number of new tokens"),
      real_setting("temperature", options.temperature, {0},
                   "Sampling temperature; 0 always takes the likeliest token"),
      whole_setting("top-k", options.top_k, {0},
                    "Sample only from the k likeliest tokens; 0 sets no limit"),
      real_setting("top-p", options.top_p, {0, 1},
                   "Sample only from the likeliest tokens whose probabilities add up to p"),
      whole_setting("seed", options.seed, {0},
                    "Random seed, which makes the text repeatable (default: a new one each time)")};
  append(table, source.table());
  append(table, decoding.table());
  call.parse(table);
  IdleFlags idle = source.machine.idle_flags(source.dtype == Precision::f32);
  if (file.empty()) idle["encoding"] = "no --file is read";
  const std::filesystem::path run = run_around(source.name);
  const std::string task =
      run.empty() ? text_task : value_or<std::string>(read_run(run), "task", text_task);
  idle.merge(decoding.idle_for(task));
  if (task != text_task) {
    for (const char* flag :
         {"max-tokens", "temperature", "top-k", "top-p", "seed", "tokenizer", "dtype"})
      idle[flag] = "it is for a model that continues text, and this is a run of --task " + task;
    call.refuse_idle(idle);
    require(call.given.contains("prompt") == file.empty(),
            "a run of --task {} needs either --prompt or --file", task);
    require(std::filesystem::exists(run / "model"), "the run in {} has saved no model",
            run.string());
    RunSetup setup = read_run_setup(run, call.plugins).resolved();
    setup.machine = source.machine;
    decoding.override_in(setup, call.given);
    return sample_task(call,
                       run == source.name ? run / "model" : std::filesystem::path(source.name),
                       setup, file.empty() ? Texts{prompt} : plain_lines(file, encoding));
  }
  idle["file"] = "it is for a run of --task translate; give the text to continue with --prompt";
  if (options.temperature == 0 && options.top_k > 0)
    idle["top-k"] = "--temperature 0 always takes the likeliest token";
  if (options.temperature == 0 && options.top_p < 1)
    idle["top-p"] = "--temperature 0 always takes the likeliest token";
  call.refuse_idle(idle);

  const Tokenizer tokenizer = source.tokenizer_for(find_model(source.name));
  const GPT model = source.load(call.plugins);
  options.end_tokens = load_end_tokens(source.name);
  if (options.end_tokens.empty() && !source.tokenizer.empty()) {
    if (const auto end = source.end_token_for(tokenizer, {})) options.end_tokens = {*end};
  }
  if (options.seed < 0) {
    options.seed = std::random_device()();
    if (options.temperature > 0) print_note("Sampling with --seed {}\n", options.seed);
  }
  if (const std::string note = note_on_template(find_model(source.name), tokenizer, prompt);
      !note.empty())
    print_note("{}", wrapped(note));

  const bool is_shown = isatty(STDOUT_FILENO) != 0;
  std::vector<int64_t> ids;
  options.on_token = [&](int64_t id) { ids.push_back(id); };
  options.on_text = [&](const std::string& piece) {
    if (call.json) return;
    fmt::print("{}", is_shown ? printable(piece) : piece);
    if (std::fflush(stdout) != 0) throw Failure("cannot write to standard output");
  };
  const auto start = std::chrono::steady_clock::now();
  const std::string text = generate_text(model, prompt, options, tokenizer);
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  if (call.json)
    fmt::print(
        "{}",
        json_line(
            {{"text", text}, {"ids", ids}, {"seed", options.seed}, {"seconds", taken.count()}}));
  if (!call.json && is_shown) fmt::print("\n");
  return done;
}

}  // namespace clearhead::cli
