#include "lab/paper/evidence.hpp"
#include "tests/lab/command.hpp"

TEST_CASE("an effect appears only if the seeds agree, and it stands clear of their spread") {
  using Verdict = paper::Check::Verdict;
  const auto verdict = [](const BySeed& effect) { return paper::Check{"", "", effect}.verdict(); };
  CHECK(verdict({{0, 1}, {1, 1.2}, {2, 0.9}}) == Verdict::appears);
  CHECK(verdict({{0, -1}, {1, -1.2}, {2, -0.9}}) == Verdict::reversed);
  CHECK(verdict({{0, 1}, {1, 1.2}, {2, -0.01}}) == Verdict::does_not_appear);
  CHECK(verdict({{0, 0.01}, {1, 0.02}, {2, 3}}) == Verdict::does_not_appear);
  CHECK(verdict({{0, 1}}) == Verdict::untested);
}

TEST_CASE("the paper's files all run, and it takes up what is there" *
          doctest::test_suite("slow")) {
  const ScratchFolder folder;
  const std::string paper =
      "paper --steps 2 --seed 0,1 --sweeps '" CLEARHEAD_SOURCE "/examples/paper'";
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
  CHECK(all[3]["checks"][0]["verdict"] != "appears");  // nothing drifts in two steps
  CHECK(contains(contents_of(folder / "runs/paper/report.html"), "Depth against width"));
  check_refused(folder, "paper forcng", "did you mean forcing?");
}
