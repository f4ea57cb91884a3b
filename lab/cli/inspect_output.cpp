#include "lab/cli/inspect_output.hpp"

#include "autograd/ops.hpp"
#include "lab/cli/terminal.hpp"

namespace clearhead::cli {
namespace {

std::string two_decimals(double x) { return fmt::format("{:.2f}", std::max(x, 0.0)); }
std::string logit_text(double x) { return x < 100 ? fmt::format("{:5.1f}", x) : readable(x); }

void print_findings(const Inspection& found) {
  for (const std::string& sentence : found.findings)
    print_result("-{}", wrapped(sentence, 2).substr(1));
}

}  // namespace

void print_heads(const std::string& title, const std::vector<std::string>& layers,
                 const Tensors& values, bool are_logits) {
  std::vector<std::vector<std::string>> rows = {{"layer"}};
  for (size_t layer = 0; layer < layers.size(); ++layer) {
    rows.push_back({layers[layer]});
    for (const double value : values[layer].to_vector())
      rows.back().push_back(are_logits ? logit_text(value) : two_decimals(value));
    while (rows[0].size() < rows.back().size())
      rows[0].push_back(std::to_string(rows[0].size() - 1));
  }
  print_result("\n{}, for each head\n{}", title, table_text(rows, 2));
}

void print_inspection(const Inspection& found) {
  print_findings(found);
  const std::string windows = found.windows > 1 ? fmt::format(" in {} windows", found.windows) : "";
  if (found.tokens > 1)
    print_result("\n{} tokens{}, with a loss of {:.4f} nats each\n", found.tokens, windows,
                 found.loss);
  if (found.tokens == 1) print_result("\n1 token, so there is none to predict\n");
  for (const HeadMeasure& measure : std::span(text_measures).first(4)) {
    const Tensor& all = found.heads.at(measure.name);
    std::vector<std::string> layers;
    Tensors values;
    for (int64_t layer = 0; layer < all.size(0); ++layer) {
      layers.push_back(std::to_string(layer));
      values.push_back(select(all, 0, layer));
    }
    print_heads(measure.title, layers, values, measure.is_largest);
  }
}

void print_series(const std::vector<Inspection>& series) {
  print_result("{}:\n", series.back().name);
  print_findings(series.back());
  std::vector<std::vector<std::string>> rows = {{"model", "step", "loss", "max logit", "row spread",
                                                 "entropy", "first token", "induction",
                                                 "previous"}};
  for (const Inspection& found : series) {
    const auto largest = [&](const char* name) { return amax(found.heads.at(name)).item(); };
    rows.push_back({found.name, found.step ? std::to_string(*found.step) : "-",
                    fmt::format("{:.4f}", found.loss), readable(largest("max_logit")),
                    readable(largest("row_spread")),
                    two_decimals(amin(found.heads.at("entropy")).item()),
                    two_decimals(largest("first_token_weight")), two_decimals(largest("induction")),
                    two_decimals(largest("previous_token"))});
  }
  print_result(
      "\n{}\nEach is the largest over the heads, but entropy is the lowest. --report draws them by "
      "layer.\n",
      table_text(rows, 2));
}

Json inspection_json(const Inspection& found, const std::vector<Window>& windows) {
  Json object = {{"model", found.name},        {"step", found.step ? Json(*found.step) : Json()},
                 {"findings", found.findings}, {"loss", found.loss},
                 {"windows", found.windows},   {"ids", Json::array()}};
  for (const Window& window : windows) {
    for (const int64_t id : window) object["ids"].push_back(id);
  }
  for (const auto& [name, values] : found.heads) object[name] = tensor_to_json(values);
  return object;
}

}  // namespace clearhead::cli
