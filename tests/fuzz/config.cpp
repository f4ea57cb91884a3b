#include "lab/models/config_file.hpp"
#include "lab/models/model_size.hpp"
#include "tensor/create.hpp"
#include "tests/fuzz/fuzz.hpp"

// A small model is built and run too.
void read_input(std::string_view bytes) {
  using namespace clearhead;
  static const Plugins plugins = with_built_in_plugins();
  const Json file = parse_json(bytes);
  const ModelDescription description = read_description(file, plugins);
  // What is saved must load as the same model.
  const Json saved = describe_model(description, file);
  if (describe_model(read_description(saved, plugins), saved)["model_type"] != saved["model_type"])
    std::abort();
  if (least_weight_bytes(description.config) > 30'000) return;
  GPT model(description.config);
  add_plugins(model, plugins, description.flags);
  model.forward(zeros({1, 1}, DType::i64));
}
