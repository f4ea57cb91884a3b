#include <fmt/ranges.h>

#include "lab/cli/inspect_text.hpp"
#include "lab/cli/model_settings.hpp"
#include "lab/cli/terminal.hpp"
#include "lab/inference/findings.hpp"
#include "lab/inference/head_jobs.hpp"
#include "lab/models/checkpoint_series.hpp"
#include "lab/records/diagnosis.hpp"
#include "lab/records/metrics.hpp"
#include "lab/report/exports.hpp"
#include "lab/support/json_file.hpp"

namespace clearhead::cli {
namespace {

namespace fs = std::filesystem;

// Measures a run's checkpoints as `inspect` does.
struct CheckpointReader {
  Settings table() {
    Settings table = text.table();
    append(table, {text_setting("checkpoints", folder, "DIR",
                                "Directory of the run's checkpoint-N models, which read --file "
                                "(default: beside the log)")});
    append(table, source.machine_table());
    return table;
  }

  // Without numbered checkpoints, the one model is taken to be from the last step.
  std::vector<NamedModel> find(const RunResult& run, int64_t last_step) const {
    const fs::path own = fs::is_directory(run.folder) ? run.folder : run.folder.parent_path() / ".";
    const Json recorded = run.settings.value("checkpoints", Json());
    std::vector<fs::path> places = {folder.empty() ? own : fs::path(folder)};
    if (folder.empty() && recorded.is_string()) places.emplace_back(recorded.get<std::string>());
    for (const fs::path& place : places) {
      std::vector<NamedModel> models = checkpoints_in(place);
      const bool has_own =
          fs::exists(place / "config.json") || fs::exists(place / "model/model.safetensors");
      if (has_own && (models.empty() || models.back().step < last_step))
        models.push_back({place, find_model(place), last_step});
      if (!models.empty()) return models;
    }
    refuse(
        "{} holds no checkpoint-N directory or model to read the text; name one with --checkpoints",
        places[0].string());
  }

  Inspection inspect(const NamedModel& named, const Plugins& plugins) {
    const fs::path with_tokenizer = fs::exists(named.folder / "tokenizer.json") ||
                                            !fs::exists(named.folder / "../tokenizer.json")
                                        ? named.folder
                                        : named.folder / "..";
    const Tokenizer tokenizer = text.needs_tokenizer() || !source.tokenizer.empty()
                                    ? source.tokenizer_for(with_tokenizer)
                                    : Tokenizer();
    const auto end_token =
        text.reads_file() ? source.end_token_for(tokenizer, with_tokenizer) : std::nullopt;
    source.name = named.folder;
    const GPT model = source.load(plugins);
    Inspection found =
        inspect_model(model, text.windows(tokenizer, end_token, model.config(), false),
                      reading_display(named.name));
    end_progress();
    found.heads.merge(score_head_jobs(model, tokenizer.opening()));
    found.findings = findings_of(found, model.config());
    return found;
  }

  TextToInspect text;
  std::string folder;
  ModelSettings source;
};

struct Examination {  // NOLINT(bugprone-exception-escape): moving a Json does not throw
  // The rules are applied afresh, since a summary may be from an older version.
  explicit Examination(const RunResult& result) : run(result), rules(result.settings) {
    reporting::for_each_line(run, [&](const Json& line) {
      rules.observe(line);
      last_step = line.at("step");
      for (const auto& entry : line.items()) ++readings[entry.key()];
    });
  }

  void add_checkpoints(CheckpointReader& reader, const Plugins& plugins) {
    for (const NamedModel& model : reader.find(run, last_step)) {
      const Inspection found = reader.inspect(model, plugins);
      Json line = {{"step", *model.step},
                   {"max_logit", tensor_to_json(found.heads.at("max_logit"))},
                   {"entropy", tensor_to_json(found.heads.at("entropy"))}};
      rules.observe_checkpoint(line);
      line.update({{"name", model.name}, {"loss", found.loss}, {"findings", found.findings}});
      checkpoints.push_back(line);
    }
  }

  bool has_evidence() const {
    return readings.contains("loss") || readings.contains("max_logit") ||
           readings.contains("entropy") || !checkpoints.empty();
  }

  std::vector<std::string> sentences() const {
    std::vector<std::string> found = rules.sentences();
    // The rules follow growth, so they miss heads that were saturated at the first checkpoint.
    const auto is_about_heads = [](const std::string& x) { return x.starts_with("Attention"); };
    if (!checkpoints.empty() && std::ranges::none_of(found, is_about_heads)) {
      for (const std::string finding : checkpoints.back()["findings"]) {
        if (finding.find(" saturated:") != finding.npos ||
            finding.find("not finite") != finding.npos)
          found.push_back(
              fmt::format("In {}: {}", checkpoints.back()["name"].get<std::string>(), finding));
      }
    }
    // Only the trainer knew such things as which op first made a NaN. The rules' sentences advise.
    for (const std::string& sentence : run.diagnosis) {
      if (sentence.find(" Try ") == sentence.npos) found.push_back(sentence);
    }
    return found;
  }

  std::vector<std::string> notes() const {
    std::vector<std::string> notes = run.imported ? run.imported->notes : Setting::Words();
    const size_t losses = readings.contains("loss") ? readings.at("loss") : 0;
    if (losses < 10) {
      notes.push_back(fmt::format("The loss has {}, and most of the rules need 10.",
                                  counted(losses, "reading")));
    }
    if (!readings.contains("max_logit") && !readings.contains("entropy") && checkpoints.empty()) {
      notes.emplace_back(
          "The log says nothing of attention. Give --file to measure it in the checkpoints, or "
          "record it with clearhead_watch.");
    }
    return notes;
  }

  std::map<std::string, std::string> names() const {
    if (run.imported) return run.imported->names;
    std::map<std::string, std::string> own;
    for (const auto& entry : readings) {
      if (foreign::is_known_metric(entry.first)) own[entry.first] = entry.first;
    }
    return own;
  }

  Json to_json() const {
    return {{"name", run.name},
            {"path", run.folder.string()},
            {"source", run.imported ? run.imported->kind : "Clearhead"},
            {"steps", last_step},
            {"metrics", names()},
            {"notes", notes()},
            {"checkpoints", checkpoints},
            {"diagnosis", sentences()}};
  }

  const RunResult& run;
  Diagnosis rules;
  int64_t last_step = 0;
  std::map<std::string, size_t> readings;
  Json checkpoints = Json::array();
};

void require_evidence(const Examination& examination) {
  if (examination.has_evidence()) return;
  const std::string path = examination.run.folder.string();
  Setting::Words others;
  for (const auto& entry : examination.readings) {
    if (entry.first != "step" && others.size() < 30) others.push_back(entry.first);
  }
  require(!others.empty(), "{} has no metrics yet", path);
  refuse(
      "{} has no metric that is known to be the training loss; name it with --map loss=NAME. It "
      "has: {}",
      path, fmt::to_string(fmt::join(others, ", ")));
}

void print_examination(const Json& run) {
  print_result("{} ({}), to step {}\n", value_text(run["name"]), value_text(run["source"]),
               run["steps"].get<int64_t>());
  std::string read;
  for (const auto& entry : run["metrics"].items()) {
    const std::string name = entry.value();
    if (entry.key() != "step")
      append_item(read, entry.key() + (name == entry.key() ? "" : fmt::format(" (\"{}\")", name)));
  }
  if (!read.empty()) print_result("{}", wrapped("Read " + read + ".", 2));
  for (const std::string note : run["notes"]) print_result("{}", wrapped(note, 2));
  for (const Json& checkpoint : run["checkpoints"]) {
    const std::string finding = checkpoint["findings"][0];
    print_result("{}", wrapped(fmt::format("The checkpoint of step {} has a loss of {:.4g}. {}",
                                           checkpoint["step"].get<int64_t>(),
                                           checkpoint["loss"].get<double>(), finding),
                               2));
  }
  print_result("\n{}", run["diagnosis"].empty() ? "Nothing was found wrong.\n" : "");
  for (const std::string sentence : run["diagnosis"])
    print_result("-{}", wrapped(sentence, 2).substr(1));
}

}  // namespace

ExitStatus diagnose(Invocation& call) {
  Setting::Words paths, names;
  CheckpointReader reader;
  Settings table = {list_setting("PATH", paths, "",
                                 "Runs or sweeps; a Hugging Face Trainer's output directory or "
                                 "trainer_state.json; JSON Lines; CSV; or TensorBoard events")
                        .required(),
                    foreign::map_setting(names)};
  append(table, reader.table());
  call.parse(table);
  const bool inspects =
      call.given.contains("file") || call.given.contains("text") || call.given.contains("ids");
  IdleFlags idle = reader.source.machine.idle_flags(reader.source.dtype == Precision::f32);
  for (const Setting& setting : inspects ? Settings() : reader.table())
    idle[setting.name] = "checkpoints are read only with --file, --text or --ids";
  call.refuse_idle(idle);
  if (inspects) reader.text.check(call, false);

  const std::vector<RunResult> runs = reporting::every_run(
      reporting::read_folders({paths.begin(), paths.end()}, foreign::parse_name_map(names)));
  require(!runs.empty(), "no run in {} has started", paths[0]);
  require(runs.size() == 1 || reader.folder.empty(),
          "--checkpoints is for one run, and there are {}", runs.size());
  Json results = Json::array(), sentences = Json::array();
  for (const RunResult& run : runs) {
    if (run.settings.empty()) continue;  // read_folders has said why it is damaged
    try {
      Examination examination(run);
      if (inspects) examination.add_checkpoints(reader, call.plugins);
      require_evidence(examination);
      results.push_back(examination.to_json());
    } catch (const InputError& error) {
      if (results.empty() && &run == &runs.back()) throw;
      print_note("Leaving out {}\n", error.what());
      continue;
    }
    for (const std::string sentence : results.back()["diagnosis"])
      sentences.push_back(runs.size() > 1 ? run.name + ": " + sentence : sentence);
    if (call.json) continue;
    if (results.size() > 1) print_result("\n");
    print_examination(results.back());
  }
  require(!results.empty(), "none of the runs could be diagnosed");
  if (call.json) fmt::print("{}", json_line({{"diagnosis", sentences}, {"runs", results}}));
  return done;
}

}  // namespace clearhead::cli
