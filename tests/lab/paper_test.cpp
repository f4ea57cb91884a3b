#include "lab/paper/experiments.hpp"
#include "tests/lab/command.hpp"

namespace {

// A sweep with the learning rates 0.01, 0.1 and 1, and two seeds. `outcome` is given a variant's
// number and a learning rate's, and returns the run's val_loss, max_logit and metrics.
SweepResults made_up_sweep(const ScratchFolder& folder, const std::vector<Json>& variants,
                           const std::function<Json(double, double)>& outcome) {
  Json rows = Json::array();
  std::set<std::string> swept = {"ladder"};
  for (size_t variant = 0; variant < variants.size(); ++variant) {
    for (const int rate : {0, 1, 2}) {
      for (const int seed : {0, 1}) {
        Json row = {{"dir", std::to_string(rows.size())},
                    {"lr", std::pow(10, rate - 2)},
                    {"seed", seed},
                    {"status", "finished"},
                    {"untrained_loss", 100},
                    {"val_loss", 2},
                    {"max_logit", 10},
                    {"ladder", 16 << variant},
                    {"block_parameters", std::pow(10, variant + 3)}};
        row.update(variants[variant]);
        const Json found = outcome(static_cast<double>(variant), rate);
        row.update(found);
        const auto run = folder / row["dir"].get<std::string>();
        std::filesystem::create_directory(run);
        Json settings = {
            {"format", 2}, {"steps", 2}, {"layers", 2}, {"eval_windows", 2}, {"context", 8}};
        for (const auto& entry : variants[variant].items()) {
          if (entry.key() != "arm") settings[*swept.insert(entry.key()).first] = entry.value();
        }
        replace_file(run / "run.json", settings.dump());
        Json line = found.value("metrics", Json::object());
        line["step"] = 1;
        replace_file(run / "metrics.jsonl", line.dump() + "\n");
        rows.push_back(row);
      }
    }
  }
  folder.write("sweep.json", Json({{"format", 1}, {"swept", swept}, {"runs", rows}}).dump());
  return read_sweep(folder / "");
}

}  // namespace

// With s = 1 the runs do all that the paper says, and with s = −1 they do the opposite.
TEST_CASE("each of the paper's judges follows the sign of its results") {
  struct Case {
    std::vector<Json> variants;
    std::function<Json(double s, double variant, double rate)> outcome;
  };
  const Json plain = Json::object();
  const auto loss = [](double value) { return Json{{"val_loss", value}}; };
  // The loss rises faster with the learning rate in the second of two variants.
  const auto steeper = [&](double s, double variant, double rate) {
    return loss(2 + rate * (2 + s * variant));
  };
  const std::map<std::string, Case> cases = {
      {"growth",
       {{plain, plain},
        [](double s, double size, double rate) {
          return Json{{"max_logit", std::pow(10, 1.5 + 2 * rate + s * size)},
                      {"metrics",
                       {{"max_logit", {5 + s, 5}},
                        {"q_norm", std::pow(2, s * rate)},
                        {"k_norm", std::pow(2, s * rate)},
                        {"qk_cosine", 0.5}}}};
        }}},
      {"predicting",
       {{plain, plain, plain},
        [](double s, double size, double rate) {
          const double surprise = s < 0 && size == 2 ? 1.6 : 0;
          return Json{{"max_logit", std::pow(10, 2 + rate + size / 10 + surprise)},
                      {"val_loss", 5 + s * rate}};
        }}},
      {"forcing",
       {{{{"qk_scale", 1}}, {{"qk_scale", 1e3}}},
        [&](double s, double variant, double) { return loss(variant == 0 ? 20 : 20 + 19.5 * s); }}},
      {"output",
       {{{{"z_loss", 0}}, {{"z_loss", 0}}, {{"z_loss", 1e-4}}},
        [](double s, double variant, double) {
          return Json{{"metrics", {{"log_z", variant < 2 ? -10 - 5 * s : -10 + 9 * s}}}};
        }}},
      {"warmup",
       {{plain, plain},
        [&](double s, double variant, double rate) { return steeper(-s, variant, rate); }}},
      {"decay", {{{{"arm", "independent"}}, {{"arm", "coupled"}}}, steeper}},
      {"depth", {{{{"arm", "wide"}}, {{"arm", "deep"}}}, steeper}},
      {"mup",
       {{{{"arm", "standard"}},
         {{"arm", "standard"}},
         {{"arm", "mup"}},
         {{"arm", "mup"}},
         {{"arm", "alone"}, {"qk_norm", "none"}}},
        [](double s, double variant, double rate) {
          const double best_rate = variant == (s > 0 ? 1 : 3) ? 0 : 1;
          const double penalty = variant == 3 && s < 0 ? 0.1 : variant == 3 ? 2 : 1;
          return Json{{"val_loss", penalty * (1 + std::abs(rate - best_rate))},
                      {"max_logit", std::pow(10, 4 + s)}};
        }}},
      {"epsilon",
       {{{{"adam_eps", 1e-8}}, {{"adam_eps", 1e-8}}, {{"adam_eps", 1e-3}}},
        [](double s, double variant, double rate) {
          return Json{{"metrics",
                       {{"grad_rms", std::pow(10, -s * (variant + rate))},
                        {"update_rms", std::pow(10, -s * variant)}}}};
        }}}};
  for (const paper::Experiment& experiment : paper::experiments()) {
    const Case& made_up = cases.at(experiment.name);
    for (const double s : {1, -1}) {
      const ScratchFolder folder;
      const paper::Runs runs(made_up_sweep(
          folder, made_up.variants,
          [&](double variant, double rate) { return made_up.outcome(s, variant, rate); }));
      for (const paper::Check& check : experiment.judge(runs).checks) {
        INFO(s, ": ", check.sentence());
        // The best of the harmed runs cannot be better than the best of all.
        const Verdict opposite =
            contains(check.claim, "is harmed") ? Verdict::mixed : Verdict::fails;
        CHECK(check.verdict() == (s > 0 ? Verdict::holds : opposite));
      }
    }
  }
}

TEST_CASE("an effect appears only if the seeds agree, and it stands clear of their spread") {
  const auto verdict = [](const BySeed& effect) { return paper::Check{"", "", effect}.verdict(); };
  CHECK(verdict({{0, 1}, {1, 1.2}, {2, 0.9}}) == Verdict::holds);
  CHECK(verdict({{0, -1}, {1, -1.2}, {2, -0.9}}) == Verdict::fails);
  CHECK(verdict({{0, 1}, {1, 1.2}, {2, -0.01}}) == Verdict::mixed);
  CHECK(verdict({{0, 0.01}, {1, 0.02}, {2, 3}}) == Verdict::mixed);
  CHECK(verdict({{0, 1}}) == Verdict::untested);
}

TEST_CASE("the paper's files all run, and it takes up what is there" *
          doctest::test_suite("slow")) {
  const ScratchFolder folder;
  const std::string paper =
      "paper --steps 2 --seed 0 --sweeps '" CLEARHEAD_SOURCE "/examples/paper'";
  const Json first = json_from(folder, paper + " forcing");
  const auto written = std::filesystem::last_write_time(
      folder / "runs/paper/forcing" /
      read_json(folder / "runs/paper/forcing/sweep.json")["runs"][0]["dir"].get<std::string>());
  const Json all = json_from(folder, paper)["experiments"];
  REQUIRE(all.size() == 9);
  CHECK(all[2] == first["experiments"][0]);
  CHECK(written == std::filesystem::last_write_time(
                       folder / "runs/paper/forcing" /
                       read_json(folder / "runs/paper/forcing/sweep.json")["runs"][0]["dir"]
                           .get<std::string>()));
  CHECK(all[3]["checks"][0]["mean"] < 0);  // nothing drifts in two steps
  CHECK(contains(contents_of(folder / "runs/paper/report.html"), "Depth against width"));
  check_refused(folder, "paper forcng", "did you mean forcing?");
}
