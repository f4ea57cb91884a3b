// Runs survive: stops, signals, kills, full disks, and each other.
#include "lab/training/checkpoint.hpp"
#include "tests/lab/command.hpp"

namespace {

std::string train_least(const std::string& out, const std::string& flags) {
  return fmt::format("train --out {} {} {}", out, least_model, flags);
}

int64_t saved_steps(const std::filesystem::path& run) {
  return std::stoll(read_safetensors(run / "model/model.safetensors").metadata.at("steps"));
}

// The checkpoint loads, and the metrics are whole lines that reach its step.
void check_survived(const std::filesystem::path& run) {
  CHECK(first_not_finite(load_model(run).weights()).empty());
  const std::vector<Json> lines = metrics_of(run);
  CHECK(std::ssize(lines) >= saved_steps(run));
  CHECK(lines.back().at("step") == lines.size());
}

}  // namespace

TEST_CASE("stopping after 7 steps and after 13 gives the bytes of 20 steps in one go") {
  for (const std::string recipe : {"--dropout 0.1 --accumulate 2 --eval-every 5 --probe-every 3",
                                   "--optimizer muon --qk-norm none --quack 0.5 --dtype bf16",
                                   "--attention mla --qk-norm none --qk-clip 0.001"}) {
    const ScratchFolder folder;
    json_from(folder, train_least("whole", "--steps 20 " + recipe));
    const Json first =
        json_from(folder, train_least("parts", "--steps 20 --resume --stop-after 7 " + recipe));
    CHECK(first.at("status") == "interrupted");
    CHECK(first.at("steps") == 7);
    CHECK(json_from(folder, "train --out parts --resume --stop-after 13").at("steps") == 13);
    const Json last = json_from(folder, train_least("parts", "--steps 20 --resume " + recipe));
    check_same_run(folder / "whole", folder / "parts");
    CHECK(last.at("initial_loss") == metrics_of(folder / "whole")[0].at("loss"));
    CHECK(json_from(folder, "train --out parts --resume") == last);
  }
}

TEST_CASE("a run that is signalled, or killed again and again, ends as if it had been left alone") {
  const ScratchFolder folder;
  const std::string endless =
      train_least("r", "--steps 1000000 --save-every 1 --resume --stop-after 100000");
  const auto stop_soon = [&](int signal, int microseconds) {
    const auto metrics = folder / "r/metrics.jsonl";
    const uintmax_t before =
        std::filesystem::exists(metrics) ? std::filesystem::file_size(metrics) : 0;
    Process run(folder, endless);
    wait_for(metrics, before + 2000);
    std::this_thread::sleep_for(std::chrono::microseconds(microseconds));
    return run.stop(signal);
  };
  for (int kill = 0; kill < 8; ++kill) {
    CHECK(stop_soon(SIGKILL, 700 * kill).status == 128 + SIGKILL);
    check_survived(folder / "r");
  }
  for (const int signal : {SIGINT, SIGTERM}) {
    CHECK(contains(stop_soon(signal, 0).out, "--resume --out r"));
    const Json summary = read_json(folder / "r/summary.json");
    CHECK(summary.at("status") == "interrupted");
    CHECK(summary.at("steps") == saved_steps(folder / "r"));
    CHECK(summary.at("steps") == metrics_of(folder / "r").size());
  }
  json_from(folder, train_least("alone", fmt::format("--steps 1000000 --stop-after {}",
                                                     saved_steps(folder / "r"))));
  check_same_run(folder / "alone", folder / "r");
}

TEST_CASE(
    "a disk that fills, in a save or in the metrics, leaves the last checkpoint and whole lines") {
  const ScratchFolder folder;
  json_from(folder, train_least("whole", "--steps 150"));
  json_from(folder, train_least("r", "--steps 150 --save-every 5 --stop-after 5"));
  // In blocks of 512 bytes: less than a checkpoint takes, and then less than the metrics.
  for (const auto& [blocks, file] :
       {std::pair(20, "10.safetensors"), std::pair(70, "metrics.jsonl")}) {
    const Outcome outcome = Process(folder, "train --out r --resume", CLEARHEAD_COMMAND,
                                    fmt::format("ulimit -f {} &&", blocks))
                                .wait();
    const bool names_the_file =
        contains(outcome.errors, "cannot write") && contains(outcome.errors, file);
    CHECK_MESSAGE(names_the_file, outcome.errors);
    CHECK(outcome.status == 1);
    check_survived(folder / "r");
  }
  json_from(folder, "train --out r --resume");
  check_same_run(folder / "whole", folder / "r");
}

TEST_CASE("a run that saved nothing starts again, and no two processes write one run") {
  const ScratchFolder folder;
  Process first(folder, train_least("r", "--steps 1000000 --save-every 0"));
  wait_for(folder / "r/metrics.jsonl", 2000);
  check_refused(folder, "train --out r --resume", "another process is writing it");
  first.stop(SIGKILL);
  CHECK(contains(run_in(folder, "train --out r --resume --stop-after 2").errors,
                 "from the beginning"));
  CHECK(metrics_of(folder / "r").size() == 2);
}

TEST_CASE("resuming says what changed, and goes on only if the results would not") {
  const ScratchFolder folder;
  folder.write("text.txt", generate_stories(20));
  json_from(folder, train_least("r", "--steps 9 --stop-after 3 --data text.txt"));
  const std::string record = contents_of(folder / "r/run.json");
  check_refused(folder, "train --out r --resume --lr 0.1 --seed 2",
                "--lr from 0.001 to 0.1, --seed from 0 to 2");
  check_refused(folder, "train --out r --resume --preset small", "--preset");
  check_refused(folder, train_least("r", ""), "continue it with --resume");
  folder.write("moved.txt", generate_stories(20));
  folder.write("text.txt", generate_stories(21));
  check_refused(folder, "train --out r --resume", "the data from");
  CHECK(contents_of(folder / "r/run.json") == record);

  const Outcome moved = run_in(folder, "train --out r --resume --data moved.txt --save-every 2");
  CHECK(moved.status == 0);
  CHECK(contains(moved.errors, "--save-every from 1000 to 2"));

  folder.write("r/run.json", R"({"format": 3})");
  check_refused(folder, "train --out r --resume", "format 3");
}

TEST_CASE("a fork takes the whole state, and may switch a remedy on") {
  const ScratchFolder folder;
  json_from(folder, train_least("whole", "--steps 12 --qk-norm none"));
  json_from(folder, train_least("parent", "--steps 12 --qk-norm none --stop-after 5"));
  json_from(folder, "train --out same --fork parent");
  std::vector<Json> expected = metrics_of(folder / "whole");
  expected.erase(expected.begin(), expected.begin() + 5);
  CHECK(metrics_of(folder / "same") == expected);

  const Outcome mended =
      run_in(folder, "train --out mended --fork parent/model --qk-norm rms --stop-after 8");
  CHECK(contains(mended.errors, "--qk-norm from none to rms"));
  CHECK(contains(mended.errors, "Starting afresh: model.layers.0.self_attn.k_norm.weight"));
  CHECK(json_from(folder, "train --out mended --resume").at("steps") == 12);
  CHECK(read_json(folder / "mended/run.json").at("forked_from").at("steps") == 5);
  CHECK(saved_steps(folder / "parent") == 5);

  check_refused(folder, "train --out x --fork parent --width 16",
                "cannot change --width from 8 to 16");
  check_refused(folder, "train --out x --fork whole", "--steps");
  CHECK_FALSE(std::filesystem::exists(folder / "x"));
}

TEST_CASE(
    "a run that stops being finite names the op, keeps a finite checkpoint and exits with 3") {
  const ScratchFolder folder;
  CHECK(run_in(folder, train_least("r", "--steps 20 --lr 1e15 --qk-norm none")).status == 3);
  const Json summary = read_json(folder / "r/summary.json");
  CHECK(summary.at("status") == "diverged");
  CHECK(summary.at("val_loss").is_null());
  CHECK(contains(summary.at("diagnosis").at(0).get<std::string>(),
                 "Step 2 was not finite: attention in blocks.0.attention made"));
  CHECK(metrics_of(folder / "r").back().at("grad_norm").is_null());
  check_survived(folder / "r");

  json_from(folder, train_least("parent", "--steps 20 --stop-after 3"));
  const Outcome overflow =
      run_in(folder, "train --out fork --fork parent --lr 1e60 --save-every 1");
  CHECK(contains(overflow.out, "overflowed the weight"));
  CHECK(saved_steps(folder / "fork") == 3);
}
