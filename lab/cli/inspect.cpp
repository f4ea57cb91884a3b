#include <sstream>

#include "autograd/ops.hpp"
#include "lab/cli/model_settings.hpp"
#include "lab/cli/terminal.hpp"
#include "lab/cli/verbs.hpp"
#include "lab/data/plain_text.hpp"
#include "lab/inference/inspection.hpp"
#include "lab/inference/patterns.hpp"
#include "lab/models/weight_files.hpp"
#include "lab/report/report.hpp"
#include "lab/support/json_file.hpp"
#include "tensor/create.hpp"

namespace clearhead::cli {
namespace {

std::vector<int64_t> parse_ids(std::string list) {
  std::replace(list.begin(), list.end(), ',', ' ');
  std::vector<int64_t> ids;
  std::istringstream words(list);
  for (std::string word; words >> word;)
    whole_setting("ids", ids.emplace_back(), {0}, "").set({word});
  return ids;
}

void require_replaceable_dump(const std::string& path) {
  if (!std::filesystem::exists(path) || std::filesystem::is_empty(path)) return;
  const std::string advice = path + " exists and is not a dump, so it is not replaced";
  require(reading(advice, [&] { return SafetensorsReader(path).entries().contains("logits"); }),
          "{}", advice);
}

void write_dump(const std::string& path, const Inspection& found, const GPT& model,
                const std::string& name) {
  NamedTensors dump = {{"logits", found.logits}, {"loss", found.loss}};
  for (const auto& [weight, gradient] : WeightFiles(find_model(name), model).gradients(model)) {
    dump["grad." + weight] = gradient;
  }
  write_safetensors(path, {dump});
}

void print_heads(const std::string& title, const Tensor& values, std::string (*number)(double)) {
  std::vector<std::vector<std::string>> rows = {{"layer"}};
  for (int64_t head = 0; head < values.size(1); ++head) rows[0].push_back(std::to_string(head));
  for (int64_t layer = 0; layer < values.size(0); ++layer) {
    rows.push_back({std::to_string(layer)});
    for (const double value : select(values, 0, layer).to_vector())
      rows.back().push_back(number(value));
  }
  print_result("\n{}, for each head\n{}", title, table_text(rows, 2));
}

void print_inspection(const Inspection& found) {
  const auto two_decimals = [](double x) { return fmt::format("{:.2f}", std::max(x, 0.0)); };
  const int64_t tokens = found.logits.size(0);
  if (tokens > 1)
    print_result("{} tokens, with a loss of {:.4f} nats each\n", tokens, found.loss.item());
  if (tokens == 1) print_result("1 token, so there is none to predict\n");
  print_heads("Max logit", found.max_logit,
              [](double x) { return x < 100 ? fmt::format("{:5.1f}", x) : readable(x); });
  print_heads("Entropy, in nats", found.entropy, two_decimals);
  print_heads("Weight on the first token", found.first_token_weight, two_decimals);
}

}  // namespace

ExitStatus inspect(Invocation& call) {
  std::string text, file, id_list, page, dump, encoding = "UTF-8";
  ModelSettings source;
  Settings table = {
      text_setting("text", text, "TEXT", "for the model to read"),
      text_setting("file", file, "FILE", "or a file, read as --data is"),
      text_setting("encoding", encoding, "NAME", "of a file that has no byte-order mark"),
      text_setting("ids", id_list, "1,2,3", "or token ids"),
      text_setting("report", page, "FILE.html",
                   "draw where each head looks in the first 64 tokens"),
      text_setting("dump", dump, "FILE",
                   "write the logits, the loss and every gradient as safetensors")};
  append(table, source.table());
  call.parse(table);
  const std::array texts = {text.empty(), file.empty(), id_list.empty()};
  require(std::count(texts.begin(), texts.end(), false) == 1,
          "inspect needs one of --text, --file and --ids");
  require_replaceable_dump(dump);

  const std::filesystem::path folder = find_model(source.name);
  const bool needs_tokenizer =
      id_list.empty() || (!page.empty() && std::filesystem::exists(folder / "tokenizer.json"));
  const Tokenizer tokenizer = needs_tokenizer ? load_tokenizer(folder) : Tokenizer();
  if (!file.empty()) append_plain_text(file, encoding, text);
  const std::vector<int64_t> ids = id_list.empty() ? tokenizer.encode(text) : parse_ids(id_list);
  const GPT model = source.load(call.plugins);
  const Inspection found = inspect_model(model, ids, !dump.empty());

  if (!dump.empty()) write_dump(dump, found, model, source.name);
  if (!page.empty()) {
    TensorFile patterns = sample_patterns(model, index_tensor(ids, {std::ssize(ids)}), tokenizer);
    if (!needs_tokenizer) patterns.metadata.clear();  // then the ids stand for the tokens
    export_inspection(source.name, found, patterns, page);
  }
  if (call.json) {
    fmt::print("{}", json_line({{"ids", ids},
                                {"loss", found.loss.item()},
                                {"max_logit", tensor_to_json(found.max_logit)},
                                {"entropy", tensor_to_json(found.entropy)},
                                {"first_token_weight", tensor_to_json(found.first_token_weight)}}));
  } else {
    print_inspection(found);
  }
  return done;
}

}  // namespace clearhead::cli
