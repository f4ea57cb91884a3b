#include "tests/lab/command.hpp"

namespace {

std::string sweep_least(const std::string& flags) {
  return fmt::format("sweep --out s {} --steps 8 {}", least_model, flags);
}

std::filesystem::path folder_of(const ScratchFolder& folder, const Json& run) {
  return folder / "s" / run.at("dir").get<std::string>();
}

}  // namespace

TEST_CASE("a sweep runs the product, marks what diverges, and works out the sensitivity") {
  const ScratchFolder folder;
  const Json sweep = json_from(
      folder, sweep_least("--lr 1e-3,1e-1,1e30 --qk-norm none,rms --seed 0,1 --threads 2"));
  CHECK(sweep == read_json(folder / "s/sweep.json"));
  const Json& runs = sweep.at("runs");
  REQUIRE(runs.size() == 12);
  for (const Json& run : runs) {
    CHECK(run.at("status") == (run.at("lr") == 1e30 ? "diverged" : "finished"));
    CHECK(run.at("val_loss") == read_json(folder_of(folder, run) / "summary.json").at("val_loss"));
  }

  const auto by_hand = [&](size_t first) {
    const double gentle = runs[first].at("val_loss"), best = runs[first + 2].at("val_loss");
    const double initial = metrics_of(folder_of(folder, runs[first + 4]))[0].at("loss");
    REQUIRE(best < gentle);
    return (std::min(gentle, initial) - best + initial - best) / 3;
  };
  const Json& rms = sweep.at("lr_sensitivity").at(1);
  CHECK(rms.at("settings").at("qk_norm") == "rms");
  CHECK(rms.at("mean") == doctest::Approx((by_hand(6) + by_hand(7)) / 2));
  CHECK(rms.at("std") == doctest::Approx(std::abs(by_hand(6) - by_hand(7)) / std::sqrt(2)));

  json_from(folder, fmt::format("train --out alone {} --steps 8 --lr 0.1 --seed 1 --threads 1",
                                least_model));
  check_same_run(folder / "alone", folder_of(folder, runs[9]));
}

TEST_CASE("run again, a sweep does only what is missing, and changes no run") {
  const ScratchFolder folder;
  const Json first = json_from(folder, sweep_least("--lr 1e-3,1e-2")).at("runs");
  const auto kept = folder_of(folder, first[0]) / "metrics.jsonl";
  const auto written = std::filesystem::last_write_time(kept);
  std::filesystem::remove_all(folder_of(folder, first[1]));

  const std::string wider = sweep_least("--lr 1e-3,1e-2 --clip 1,0.5");
  CHECK(contains(run_in(folder, wider + " --dry-run").out, "3 of 4 runs to do"));
  CHECK(read_json(folder / "s/sweep.json").at("runs") == first);
  const Json second = json_from(folder, wider).at("runs");
  CHECK(second[0].at("dir") == first[0].at("dir"));
  CHECK(second[1].at("val_loss") == first[1].at("val_loss"));
  CHECK(second[3].at("clip") == 0.5);
  CHECK(std::filesystem::last_write_time(kept) == written);

  check_refused(folder, wider + " --steps 9", "--steps from 8 to 9");
  check_refused(folder, "sweep --out .", "never overwritten");
}

TEST_CASE("arms are laid over the shared flags, from the command line or a file") {
  const ScratchFolder folder;
  folder.write("sweep.toml",
               "lr = [1e-3, 1e-2]\narm = [\"../a, b: --softcap 5\", \"clip: --qk-norm none "
               "--qk-clip 1 --lr 0.1\"]\n");
  const Json runs = json_from(folder, sweep_least("--config sweep.toml")).at("runs");
  REQUIRE(runs.size() == 3);
  CHECK(runs[0].at("arm") == "../a, b");
  CHECK(runs[0].at("dir") == "_.-a--b_qk-norm=rms_lr=0.001_seed=0");
  CHECK(read_json(folder_of(folder, runs[1]) / "run.json").at("softcap") == 5);
  CHECK(read_json(folder_of(folder, runs[2]) / "run.json").at("softcap") == 0);
  CHECK(runs[2].at("lr") == 0.1);
}

TEST_CASE("the table names an arm by what varies within it") {
  const ScratchFolder folder;
  const Outcome outcome =
      run_in(folder, sweep_least("--arm 'cap: --softcap 5,6' --arm 'z: --z-loss 0.1,0.2'"));
  CHECK_MESSAGE(contains(outcome.out, "cap, softcap 6  "), outcome.out);
  CHECK_FALSE(contains(outcome.out, "softcap 0"));
}

TEST_CASE("a dry run writes nothing, and a user's flag can be swept") {
  const ScratchFolder folder;
  const Json plan = json_from(folder, sweep_least("--leash 1,2 --dry-run"), with_leash);
  CHECK(plan.at("estimated_seconds") > 0);
  CHECK_FALSE(std::filesystem::exists(folder / "s"));
  const Json runs = json_from(folder, sweep_least("--leash 1,2"), with_leash).at("runs");
  CHECK(runs[1].at("leash") == 2);
  CHECK(runs[0].at("val_loss") != runs[1].at("val_loss"));
}

TEST_CASE(
    "a signal stops a sweep with its runs saved, and a run that fails does not stop the rest") {
  const ScratchFolder folder;
  const std::string endless = sweep_least("--steps 1000000 --seed 0,1 --jobs 1");
  Process sweep(folder, endless);
  wait_for(folder / "s/qk-norm=rms_lr=0.001_seed=0/metrics.jsonl");
  check_refused(folder, endless, "another process");
  CHECK(sweep.stop(SIGINT).status == 1);
  const Json runs = read_json(folder / "s/sweep.json").at("runs");
  CHECK(runs[0].at("status") == "interrupted");
  CHECK(runs[1].at("status") == "pending");

  folder.write("s/qk-norm=rms_lr=0.001_seed=2", "in the way");
  CHECK(run_in(folder, sweep_least("--seed 2,3")).status == 1);
  const Json others = read_json(folder / "s/sweep.json").at("runs");
  CHECK(others[0].at("status") == "failed");
  CHECK(others[1].at("status") == "finished");
}

TEST_CASE("a settings file's arrays may span lines, with comments and a last comma") {
  const ScratchFolder folder;
  folder.write(
      "s.toml",
      "lr = [\n  0.1, # high]\n  0.01,\n]\narm = [\n  'a:',\n  \"b: --softcap 5,6\",\n]\n");
  CHECK(json_from(folder,
                  fmt::format("sweep --config s.toml --out s --dry-run {}", least_model))["runs"]
            .size() == 6);
}
