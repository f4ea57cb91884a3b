#include "tests/lab/command.hpp"

namespace {

constexpr bool has_mpi = sizeof(CLEARHEAD_MPIEXEC) > 1;

// Open MPI wants to be told that root, and more ranks than cores, are meant. It also leaks.
Process on_two_ranks(const ScratchFolder& folder, const std::string& arguments,
                     const char* program = CLEARHEAD_COMMAND) {
  return {folder, arguments, program,
          "OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 "
          "OMPI_MCA_rmaps_base_oversubscribe=1 "
          "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe OMPI_MCA_mpi_yield_when_idle=1 "
          "OMP_NUM_THREADS=1 ASAN_OPTIONS=detect_leaks=0",
          CLEARHEAD_MPIEXEC " -n 2"};
}

Outcome succeeding(Process&& process) {
  Outcome outcome = process.wait();
  REQUIRE_MESSAGE(outcome.status == 0, outcome.errors);
  return outcome;
}

Tensor flattened_numbers(const Json& line) {
  Values numbers;
  for (const Json& number : line.flatten()) numbers.push_back(number);
  return f64(numbers);
}

// Of the process that holds the file open.
pid_t holder_of(const std::filesystem::path& file) {
  std::error_code gone;
  for (const auto& process : std::filesystem::directory_iterator("/proc")) {
    if (std::isdigit(process.path().filename().c_str()[0]) == 0) continue;
    for (std::filesystem::directory_iterator open(process.path() / "fd", gone), end;
         !gone && open != end; open.increment(gone)) {
      if (std::error_code other; std::filesystem::read_symlink(*open, other) == file)
        return std::stoi(process.path().filename());
    }
  }
  FAIL("nothing holds ", file.string());
  return 0;
}

}  // namespace

TEST_CASE("without MPI, several processes are refused" * doctest::skip(has_mpi)) {
  const ScratchFolder folder;
  const Outcome outcome = Process(folder, "train --out r", CLEARHEAD_COMMAND, "PMI_SIZE=2").wait();
  REQUIRE(contains(outcome.errors, "built without MPI"));
  MESSAGE("there is no MPI to test");
}

TEST_CASE("two ranks match one process in every metric and weight" * doctest::skip(!has_mpi)) {
  const ScratchFolder folder;
  const std::string train = fmt::format(
      "train {} --steps 8 --dropout 0.1 --qk-norm none --qk-clip 0.005 --z-loss 0.01 --json --out ",
      least_model);
  json_from(folder, train + "one");
  const Json summary =
      Json::parse(succeeding(on_two_ranks(folder, train + "two --accumulate 2")).out);
  CHECK(summary["status"] == "finished");
  const std::vector<Json> one = metrics_of(folder / "one"), two = metrics_of(folder / "two");
  REQUIRE(two.size() == 8);
  CHECK(one[0]["clipped_heads"] > 0);
  for (size_t step = 0; step < 8; ++step)
    CHECK_CLOSE(flattened_numbers(two[step]), flattened_numbers(one[step]), 1e-4);
  check_all_close(load_model(folder / "two").weights(), load_model(folder / "one").weights(), 1e-4);
}

TEST_CASE("a rank that dies ends the job, and resuming is exact" * doctest::skip(!has_mpi)) {
  const ScratchFolder folder;
  const std::string train =
      fmt::format("train {} --steps 400 --save-every 20 --resume --out ", least_model);
  succeeding(on_two_ranks(folder, train + "whole"));
  Process job = on_two_ranks(folder, train + "cut");
  wait_for(folder / "cut/model/model.safetensors");
  kill(holder_of(std::filesystem::canonical(folder / "cut/.lock")), SIGKILL);
  const Outcome ended = job.wait();
  CHECK(ended.status != 0);
  CHECK(contains(ended.out + ended.errors, "signal 9"));
  CHECK(contains(succeeding(on_two_ranks(folder, train + "cut")).errors, "Resuming after step"));
  check_same_run(folder / "whole", folder / "cut");
  CHECK(contains(succeeding(on_two_ranks(folder, train + "cut")).errors, "already ended"));
}

TEST_CASE("a refusal or a divergence ends every rank, with its status" * doctest::skip(!has_mpi)) {
  const ScratchFolder folder;
  const std::string train = fmt::format("train {} --steps 9 --out r ", least_model);
  CHECK(contains(on_two_ranks(folder, train + "--batch 3").wait().errors, "2 ranks"));
  CHECK(on_two_ranks(folder, train + "--lr 1e38").wait().status == 3);
  CHECK(on_two_ranks(folder, train).wait().status ==
        2);  // the folder is taken, as only the leader sees
}

TEST_CASE("ranks share out a sweep" * doctest::skip(!has_mpi)) {
  const ScratchFolder folder;
  const Outcome outcome = succeeding(on_two_ranks(
      folder, fmt::format("sweep {} --steps 3 --seed 0,1,2 --out s --json", least_model)));
  CHECK(contains(outcome.errors, "rank 1  qk-norm=rms_lr=0.001_seed=1"));
  CHECK(Json::parse(outcome.out) == read_json(folder / "s/sweep.json"));
  const Json runs = Json::parse(outcome.out)["runs"];
  REQUIRE(runs.size() == 3);
  for (const Json& run : runs) CHECK(run["status"] == "finished");
}

TEST_CASE("ranks that differ in their data or their settings are refused" *
          doctest::skip(!has_mpi)) {
  const ScratchFolder folder;
  folder.write("a", generate_stories(20, 0));
  folder.write("b", generate_stories(20, 1));
  for (const char* verb : {"train", "sweep"}) {
    const std::string start =
        fmt::format("{} {} --steps 2 --batch 6 --out r --data ", verb, least_model);
    for (const auto& difference : {std::pair("b", "--data"), std::pair("a --seed 1", "settings")}) {
      const Outcome outcome = on_two_ranks(folder, fmt::format("{0}a : -n 1 '{1}' {0}{2}", start,
                                                               CLEARHEAD_COMMAND, difference.first))
                                  .wait();
      CHECK(outcome.status == 2);
      CHECK_MESSAGE(contains(outcome.errors, difference.second), outcome.errors);
      CHECK_FALSE(std::filesystem::exists(folder / "r"));
    }
  }
}

TEST_CASE("two ranks train a user's task as one process does" * doctest::skip(!has_mpi)) {
  const ScratchFolder folder;
  const char* program = CLEARHEAD_EXAMPLES "/my_task";
  const std::string train = "train --task my_task --steps 4 --eval-windows 50 --out ";
  json_from(folder, train + "one", program);
  succeeding(on_two_ranks(folder, train + "two", program));
  const Json one = metrics_of(folder / "one").back(), two = metrics_of(folder / "two").back();
  for (const char* name : {"loss", "max_logit", "val_loss", "val_accuracy"})
    CHECK_CLOSE(flattened_numbers(two.at(name)), flattened_numbers(one.at(name)), 1e-4);
}
