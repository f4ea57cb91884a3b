// examples/my_task.cpp gets all that the text task does.
#include "tests/lab/command.hpp"

namespace {

constexpr const char* with_my_task = CLEARHEAD_EXAMPLES "/my_task";
const std::string my_task =
    " --task my_task --layers 2 --width 16 --heads 2 --mlp 16 --batch 8 --context 6 --eval-windows "
    "64 ";

Json mine(const ScratchFolder& folder, const std::string& arguments) {
  return json_from(folder, arguments, with_my_task);
}

}  // namespace

TEST_CASE(
    "a user's task learns, and its score is in the summary, the metrics, the report and eval") {
  const ScratchFolder folder;
  const Json summary =
      mine(folder, "train --out r --steps 250 --symbols 4 --lr 0.01 --threads 1" + my_task);
  CHECK(summary.at("accuracy") > 0.8);  // chance is 0.25
  CHECK(metrics_of(folder / "r").back().at("val_accuracy") == summary.at("accuracy"));
  CHECK(metrics_of(folder / "r").back().at("max_logit").size() == 2);
  CHECK(read_json(folder / "r/run.json").at("attention_layers")[1] == "encoder.1.attention");
  CHECK(contains(contents_of(folder / "r/report.html"), "accuracy"));

  const Json rows = mine(folder, "eval r --context 6,12").at("results");
  REQUIRE(rows.size() == 2);
  CHECK(rows[0].at("accuracy") == summary.at("accuracy"));
  CHECK(rows[0].at("loss").get<double>() == doctest::Approx(summary.at("val_loss").get<double>()));
  CHECK(rows[1].at("context") == 12);
  CHECK(rows[1].at("loss") != rows[0].at("loss"));
  check_refused(folder, "eval r", "has no task \"my_task\"");
  CHECK(run_in(folder, "report r --out page.html").status == 0);  // which needs no model
}

TEST_CASE("a user's task resumes exactly, and forks, with stabilisers and in bf16") {
  for (const char* more :
       {"--dropout 0.1 --gate head", "--qk-norm none --qk-clip 0.001 --dtype bf16",
        "--qk-norm none --quack 0.1 --recompute --accumulate 2"}) {
    INFO(more);
    const ScratchFolder folder;
    const std::string train = "train --steps 8 " + my_task + more;
    mine(folder, train + " --out whole");
    mine(folder, train + " --out cut --stop-after 3");
    mine(folder, "train --fork cut --out same");
    mine(folder, "train --fork cut --out slower --lr 1e-4");
    mine(folder, "train --resume --out cut");
    check_same_run(folder / "whole", folder / "cut");
    CHECK(metrics_of(folder / "same").back().at("loss") ==
          metrics_of(folder / "whole").back().at("loss"));
    CHECK(metrics_of(folder / "slower").back().at("loss") !=
          metrics_of(folder / "whole").back().at("loss"));
  }
}

TEST_CASE("a sweep of a user's task has its flags as axes, and its score in the table") {
  const ScratchFolder folder;
  const Outcome outcome = run_in(
      folder, "sweep --out s --steps 3 --lr 0.001,0.01 --symbols 3,5" + my_task, with_my_task);
  REQUIRE_MESSAGE(outcome.status == 0, outcome.errors);
  CHECK(contains(outcome.out, "accuracy"));
  CHECK(contains(contents_of(folder / "s/report.html"), "accuracy"));
  const Json rows = mine(folder, "eval s").at("results");
  REQUIRE(rows.size() == 4);
  for (const Json& row : rows) {
    const Json summary =
        read_json(folder / "s" / row.at("run").get<std::string>() / "summary.json");
    CHECK(row.at("accuracy") == summary.at("accuracy"));
    const double classes = row.at("settings").at("symbols");
    CHECK(row.at("loss").get<double>() == doctest::Approx(std::log(classes)).epsilon(0.15));
  }
}

TEST_CASE("a flag that the task would ignore is refused") {
  const ScratchFolder folder;
  folder.write("a.txt", "text");
  const std::pair<const char*, const char*> cases[] = {
      {"--task my_task --data a.txt", "reads no files"},
      {"--task my_task --untied", "--task text"},
      {"--task my_task --z-loss 0.1", "z-loss"},
      {"--symbols 3", "--task my_task"},
      {"--task needle --symbols 3", "--task my_task"},
      {"--task needle --preset small", "sizes of its own"},
      {"--task mytask", "my_task"}};
  for (const auto& each : cases) {
    const Outcome outcome =
        run_in(folder, std::string("train --out r --steps 1 ") + each.first, with_my_task);
    INFO(each.first, ": ", outcome.errors);
    CHECK(outcome.status == 2);
    CHECK(contains(outcome.errors, each.second));
    CHECK_FALSE(std::filesystem::exists(folder / "r"));
  }
}

TEST_CASE("a report groups the runs of a user's own loop by their settings") {
  const ScratchFolder folder;
  for (const int seed : {0, 1}) {
    for (const double lr : {0.01, 0.1}) {
      for (const char* norm : {"on", "off"}) {
        RunLog log(folder / fmt::format("{}-{}-{}", norm, lr, seed),
                   {{"lr", lr}, {"seed", seed}, {"norm", norm}});
        log.add(1, {{"loss", 9}});
        log.add(2, {{"loss", 3}, {"val_loss", (norm[1] == 'n' ? 1 : 4) + 10 * lr + seed}});
        log.finish();
      }
    }
  }
  json_from(folder, "report on-* off-* --charts c");
  const std::string csv = contents_of(folder / "c/loss_against_rate.csv");
  for (const char* row : {"norm on,0.01,1.6,", "norm on,0.1,2.5,", "norm off,0.1,5.5,"})
    CHECK_MESSAGE(contains(csv, row), csv);
}

TEST_CASE("what does not fit a task's run is refused by name") {
  const ScratchFolder folder;
  mine(folder, "train --out r --steps 4 --stop-after 2 --keep-every 1" + my_task);
  folder.write("a.txt", "text");
  const std::pair<const char*, const char*> cases[] = {
      {"train --fork r --out f --symbols 3", "another --symbols"},
      {"eval r --symbols 3", "no flag --symbols"},
      {"inspect r --text hello", "needs a language model"},
      {"diagnose r --file a.txt", "needs a language model"}};
  for (const auto& each : cases) {
    const Outcome outcome = run_in(folder, each.first, with_my_task);
    INFO(each.first, ": ", outcome.errors);
    CHECK(outcome.status == 2);
    CHECK(contains(outcome.errors, each.second));
  }
  CHECK(contains(run_in(folder, "train --task needle --help").out, "--lr X=0.003"));
}

TEST_CASE("a sweep of two tasks has both their scores, and FP8 takes fewer queries than keys") {
  const ScratchFolder folder;
  json_from(folder,
            std::string("sweep --out s --steps 2 --task text,needle --qk-precision fp8-e4m3") +
                least_model);
  const std::string table = run_in(folder, "eval s").out;
  for (const char* part : {"accuracy", "perplexity", "task=needle"})
    CHECK_MESSAGE(contains(table, part), table);
}
