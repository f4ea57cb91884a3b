#include "lab/cli/terminal.hpp"
#include "lab/cli/verbs.hpp"
#include "lab/paper/experiments.hpp"
#include "lab/report/report.hpp"
#include "lab/support/json_file.hpp"
#include "lab/support/output_folder.hpp"

namespace clearhead::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* method =
    "The paper's models have 2.4 million to 4.8 billion parameters, and train for 100,000 steps. "
    "These are far smaller, so an effect may not appear. Each is measured once "
    "for each seed, and given as the mean ± the standard deviation. It appears if every seed shows "
    "it, and the mean is over twice its standard error.";

std::vector<paper::Experiment> chosen_experiments(const Setting::Words& names) {
  std::vector<paper::Experiment> chosen;
  Setting::Words known;
  for (const paper::Experiment& experiment : paper::experiments()) {
    known.emplace_back(experiment.name);
    if (names.empty() || std::count(names.begin(), names.end(), experiment.name) > 0)
      chosen.push_back(experiment);
  }
  for (const std::string& name : names)
    choice_setting(
        "NAME", known, {}, [](size_t) {}, "")
        .set({name});
  return chosen;
}

Json check_json(const paper::Check& check) {
  const Spread spread = spread_of(check.effect);
  return {{"claim", check.claim}, {"verdict", check.verdict_name()}, {"measure", check.measure},
          {"mean", spread.mean},  {"std", spread.deviation},         {"seeds", spread.count}};
}

}  // namespace

ExitStatus reproduce_paper(Invocation& call) {
  // ./run names its own checkout.
  const char* usual = std::getenv("CLEARHEAD_PAPER");
  std::string out = "runs/paper", files = usual != nullptr ? usual : "examples/paper";
  Setting::Words names, data;
  std::map<std::string, std::string> overrides;
  call.parse(
      {list_setting("NAME", names, "", "Run only these experiments"),
       text_setting("out", out, "DIR",
                    "Directory for the sweeps and the report; what is already there is continued"),
       text_setting("sweeps", files, "DIR", "Directory that has a TOML file for each sweep"),
       list_setting("data", data, "FILE...", "Files to train on (default: built-in stories)"),
       text_setting("steps", overrides["steps"], "N",
                    "Number of optimizer steps, in place of the TOML files' own"),
       text_setting("seed", overrides["seed"], "N,N...",
                    "Random seeds, in place of the TOML files' own"),
       text_setting("threads", overrides["threads"], "N",
                    "Number of CPU threads (default: all that are available)")});
  const std::vector<paper::Experiment> chosen = chosen_experiments(names);
  const auto file_of = [&](const paper::Experiment& experiment) {
    return (fs::path(files) / experiment.sweep).string() + ".toml";
  };
  for (const paper::Experiment& experiment : chosen)
    require(fs::exists(file_of(experiment)),
            "there is no {}; name Clearhead's examples/paper, or your copy, with --sweeps",
            file_of(experiment));

  const OutputFolder root(out);
  std::vector<Section> sections = {{"Method", {method}}};
  Json results = Json::array();
  for (const paper::Experiment& experiment : chosen) {
    std::string folder = root / experiment.sweep;
    Invocation one = {
        "sweep", "", {"--config", file_of(experiment), "--out", folder}, call.plugins};
    for (const auto& [flag, value] : overrides) {
      if (!value.empty()) one.arguments.insert(one.arguments.end(), {"--" + flag, value});
    }
    for (const std::string& path : data)
      one.arguments.insert(one.arguments.end(), {"--data", path});
    print_note("{}: ", experiment.title);
    if (root.naming_errors([&] { return carry_out_sweep(one, folder); }).is_null())
      continue;  // the file asks for a dry run
    const paper::Runs runs(read_sweep(folder));
    if (!runs.sweep.is_complete())
      throw Failure("some runs are not done; the same command takes them up");

    const paper::Outcome outcome = experiment.judge(runs);
    Section& section = sections.emplace_back(Section{
        experiment.title, {std::string("The paper: ") + experiment.finding}, outcome.figures});
    results.push_back(
        {{"name", experiment.name}, {"finding", experiment.finding}, {"checks", Json::array()}});
    for (const paper::Check& check : outcome.checks) {
      section.paragraphs.push_back(check.sentence());
      results.back()["checks"].push_back(check_json(check));
    }
  }
  root.naming_errors(
      [&] { write_sections("Wortsman et al., on a laptop", sections, root.path()); });

  if (call.json) {
    fmt::print("{}", json_line({{"out", out}, {"experiments", results}}));
    return done;
  }
  for (const Section& section : sections) {
    print_result("\n{}\n", section.heading);
    for (const std::string& paragraph : section.paragraphs)
      print_result("{}", wrapped(paragraph, 2));
  }
  print_result("\nThe figures are in {}/report.html\n", out);
  return done;
}

}  // namespace clearhead::cli
