#include "lab/cli/inspect_image.hpp"
#include "lab/cli/inspect_output.hpp"
#include "lab/cli/inspect_text.hpp"
#include "lab/cli/model_settings.hpp"
#include "lab/cli/terminal.hpp"
#include "lab/cli/verbs.hpp"
#include "lab/inference/findings.hpp"
#include "lab/inference/head_jobs.hpp"
#include "lab/inference/patterns.hpp"
#include "lab/models/checkpoint_series.hpp"
#include "lab/models/weight_files.hpp"
#include "lab/report/report.hpp"
#include "lab/support/output_folder.hpp"
#include "tensor/create.hpp"

namespace clearhead::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* dump_mark = "clearhead_dump";

void write_dump(const std::string& path, const NamedTensors& dump) {
  std::filesystem::create_directories(fs::absolute(path).parent_path());
  write_safetensors(path, {dump, {{dump_mark, CLEARHEAD_VERSION}}});
}

NamedTensors dump_of(const GPT& model, const fs::path& folder, const Window& ids) {
  NamedTensors dump = differentiate(model, ids);
  for (const auto& [weight, gradient] : WeightFiles(folder).gradients(model))
    dump["grad." + weight] = gradient;
  return dump;
}

// A trainer may keep one tokenizer beside all its checkpoints.
fs::path folder_with_tokenizer(const NamedModel& model) {
  const fs::path above = model.folder / "..";
  const bool is_above = model.step && !fs::exists(model.folder / "tokenizer.json") &&
                        fs::exists(above / "tokenizer.json");
  return is_above ? above : model.folder;
}

struct Inspector {
  Settings table() {
    Settings table = {list_setting("MODEL", names, "",
                                   "Model directories, runs, directories of checkpoint-N, or names "
                                   "in your Hugging Face cache")
                          .required()};
    append(table, text.table());
    append(table, {text_setting("image", image, "FILE",
                                "PNG or JPEG image for a ViT or a Swin model to classify"),
                   text_setting("report", page, "FILE.html",
                                "Draw the measurements in this HTML file, with where each head "
                                "looks in the first 64 tokens, or in the image"),
                   text_setting("charts", charts, "DIR",
                                "Write each chart to this directory, as SVG and as CSV"),
                   text_setting(
                       "dump", dump, "FILE",
                       "Write the logits, the loss and every gradient to this safetensors file")});
    append(table, source.machine_table());
    return table;
  }

  bool is_drawn() const { return !page.empty() || !charts.empty(); }

  // One model is held at a time. The last one gives the patterns and the dump.
  void look_at(const NamedModel& named, bool is_last, const Plugins& plugins) {
    const fs::path with_tokenizer = folder_with_tokenizer(named);
    const bool has_tokenizer = text.needs_tokenizer() || !source.tokenizer.empty() ||
                               (is_drawn() && fs::exists(with_tokenizer / "tokenizer.json"));
    const Tokenizer tokenizer = has_tokenizer ? source.tokenizer_for(with_tokenizer) : Tokenizer();
    const std::optional<int64_t> end_token =
        text.reads_file() ? source.end_token_for(tokenizer, with_tokenizer) : std::nullopt;
    source.name = named.folder;
    const GPT model = source.load(plugins);
    const std::vector<Window> windows =
        text.windows(tokenizer, end_token, model.config(), !dump.empty());
    if (is_last && !dump.empty()) write_dump(dump, dump_of(model, named.folder, windows[0]));

    Inspection& found =
        series.emplace_back(inspect_model(model, windows, reading_display(named.name)));
    end_progress();
    found.name = named.name;
    found.step = named.step;
    found.heads.merge(score_head_jobs(model, tokenizer.opening()));
    found.findings = findings_of(found, model.config());
    objects.push_back(inspection_json(found, windows));
    if (!is_last || !is_drawn()) return;
    TensorFile patterns =
        sample_patterns(model, index_tensor(windows[0], {std::ssize(windows[0])}), tokenizer);
    if (!has_tokenizer) patterns.metadata.clear();  // then the ids stand for the tokens
    export_inspection(series, patterns, {page, charts});
  }

  void look_at_image(const Invocation& call) {
    IdleFlags idle = {{"tokenizer", "--image reads no text"}};
    for (const Setting& setting : text.table()) idle[setting.name] = "--image reads no text";
    call.refuse_idle(idle);
    require(names.size() == 1, "--image is for one model, and there are {}", names.size());
    source.name = names[0];
    const NamedTensors tensors =
        inspect_with_image(call, source, image, {page, charts}, !dump.empty());
    if (!dump.empty()) write_dump(dump, tensors);
  }

  Setting::Words names;
  TextToInspect text;
  std::string image, page, charts, dump;
  ModelSettings source;

  std::vector<Inspection> series;
  Json objects = Json::array();
};

}  // namespace

ExitStatus inspect(Invocation& call) {
  Inspector inspector;
  call.parse(inspector.table());
  if (inspector.image.empty()) inspector.text.check(call, !inspector.dump.empty());
  call.refuse_idle(inspector.source.machine.idle_flags(inspector.source.dtype == Precision::f32));
  require_replaceable(inspector.dump, "--dump", [](const fs::path& path) {
    return SafetensorsReader(path).metadata().contains(dump_mark);
  });
  if (!inspector.page.empty()) require_replaceable_inspection(inspector.page);
  if (!inspector.image.empty()) {
    inspector.look_at_image(call);
    return done;
  }

  std::vector<NamedModel> models = find_models(inspector.names);
  const fs::path first = inspector.names[0];
  const bool is_series = inspector.names.size() > 1 || !checkpoints_in(first).empty();
  const size_t listed = models.size();
  // A folder of checkpoints may be a model as well.
  const bool has_own =
      inspector.names.size() == 1 &&
      (!is_series || fs::exists(first / "config.json") || fs::exists(first / "model/config.json"));
  if (is_series && has_own) models.push_back({first, find_model(first), std::nullopt});
  require(has_own || inspector.dump.empty(), "--dump is for one model, and there are {}", listed);
  for (const NamedModel& model : models)
    inspector.look_at(model, &model == &models.back(), call.plugins);

  if (call.json) {
    Json printed = has_own ? inspector.objects.back() : Json::object();
    if (is_series)
      printed["models"] =
          Json(inspector.objects.begin(), inspector.objects.begin() + static_cast<int64_t>(listed));
    fmt::print("{}", json_line(printed));
  } else {
    is_series ? print_series(inspector.series) : print_inspection(inspector.series[0]);
  }
  return done;
}

}  // namespace clearhead::cli
