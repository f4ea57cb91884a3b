#include "lab/cli/inspect_image.hpp"

#include <numeric>

#include "lab/cli/inspect_output.hpp"
#include "lab/cli/terminal.hpp"
#include "lab/runs/run_record.hpp"
#include "lab/training/checkpoint.hpp"
#include "lab/vision/inspection.hpp"
#include "lab/vision/pretrained.hpp"
#include "lab/vision/tasks.hpp"
#include "nn/ops.hpp"

namespace clearhead::cli {
namespace {

namespace fs = std::filesystem;

vision::ImageClassifier load_classifier(const ModelSettings& source, const Plugins& plugins) {
  const fs::path named = source.name, run = run_around(named);
  if (run.empty() || fs::exists(named / "config.json"))
    return vision::load_pretrained(find_model(named));
  RunSetup setup = read_run_setup(run, plugins);
  require(!setup.is_text(),
          "the run in {} is of a language model; give it --text in place of --image", source.name);
  const fs::path checkpoint = run == named ? run / "model" : named;
  require(fs::exists(checkpoint), "the run in {} has saved no model", source.name);
  setup.machine = source.machine;
  const auto classifier = image_classifier_of(*load_task(checkpoint, setup.resolved()));
  require(classifier.has_value(), "the run in {} is of the task {}, and --image needs vit or swin",
          source.name, setup.task);
  return *classifier;
}

Json top_classes(const Tensor& logits, const std::vector<std::string>& names) {
  Json top = Json::array();
  if (names.empty()) return top;
  const std::vector<double> probabilities = softmax(logits).to_vector();
  std::vector<size_t> order(names.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order,
                           [&](size_t a, size_t b) { return probabilities[a] > probabilities[b]; });
  order.resize(std::min<size_t>(order.size(), 5));
  for (const size_t id : order)
    top.push_back({{"id", id}, {"label", names[id]}, {"probability", probabilities[id]}});
  return top;
}

std::vector<std::string> class_lines(const Json& top) {
  std::vector<std::string> lines;
  for (const Json& each : top)
    lines.push_back(fmt::format("{:5.1f}%  {}", 100 * each["probability"].get<double>(),
                                each["label"].get<std::string>()));
  if (lines.empty()) lines.emplace_back("This model was saved without a classifier.");
  return lines;
}

}  // namespace

NamedTensors inspect_with_image(const Invocation& call, ModelSettings& source,
                                const std::string& image_file, const ReportPaths& drawn,
                                bool dumps) {
  source.machine.apply();
  const vision::ImageClassifier classifier = load_classifier(source, call.plugins);
  require(!dumps || !classifier.classes.empty(), "--dump writes logits, and {} has no classifier",
          source.name);
  const DType dtype = source.dtype == Precision::bf16 ? DType::bf16 : DType::f32;
  classifier.model->to(dtype);
  classifier.model->to(source.machine.device);
  const Image image = classifier.format.fitted(read_image(image_file, classifier.format.alpha));
  const Tensor pixels = classifier.format.pixels(image.bytes).to(dtype).to(source.machine.device);

  const bool is_drawn = !drawn.page.empty() || !drawn.charts.empty();
  const vision::ImageInspection found = vision::inspect_image(*classifier.model, pixels, is_drawn);
  const Json top = top_classes(found.logits, classifier.classes);
  if (is_drawn) {
    export_inspection(source.name,
                      {{"The likeliest classes of " + image_file, class_lines(top)},
                       {"Where the heads look",
                        {"The more orange a patch is, the more attention it gets, and each head "
                         "has its own scale. "
                         "A model with a class token shows that token's attention, and any other "
                         "shows the mean over its queries."},
                        vision::attention_maps(image, found.layers)}},
                      drawn);
  }

  Json printed = {{"model", source.name}, {"image", image_file}, {"classes", top}};
  Tensors max_logits, entropies;
  std::vector<std::string> names;
  for (const vision::LayerInspection& layer : found.layers) {
    names.push_back(layer.name);
    printed["max_logit"].push_back(tensor_to_json(max_logits.emplace_back(layer.max_logit)));
    printed["entropy"].push_back(tensor_to_json(entropies.emplace_back(layer.entropy)));
  }
  printed["attention_layers"] = names;
  if (call.json) {
    fmt::print("{}", json_line(printed));
  } else {
    for (const std::string& line : class_lines(top)) print_result("{}\n", line);
    print_heads("Max logit", names, max_logits, true);
    print_heads("Entropy, in nats", names, entropies, false);
  }
  return dumps ? vision::differentiate_image(classifier, pixels) : NamedTensors();
}

}  // namespace clearhead::cli
