// Runs survive their surroundings: any signal, a lost log, a poor file system, and damaged files.
#include <sys/file.h>
#include <sys/syscall.h>

#include "lab/runs/run_folder.hpp"
#include "tests/lab/command.hpp"

namespace {

bool file_system_is_poor = false;

std::string least_run(const std::string& out, const std::string& flags) {
  return fmt::format("train --out {} {} {}", out, least_model, flags);
}

void cut_in_half(const std::filesystem::path& file) {
  std::filesystem::resize_file(file, std::filesystem::file_size(file) / 2);
}

}  // namespace

#ifdef __linux__
// These stand in for the C library's, in this program alone.
extern "C" int flock(int file, int operation) noexcept {
  return file_system_is_poor ? (errno = ENOLCK, -1)
                             : static_cast<int>(syscall(SYS_flock, file, operation));
}
extern "C" int fsync(int file) {
  return file_system_is_poor ? (errno = EINVAL, -1) : static_cast<int>(syscall(SYS_fsync, file));
}

TEST_CASE("a run is written on a file system that can neither lock nor sync") {
  const ScratchFolder folder;
  RunSetup run;
  run.model = {.layers = 1, .width = 4, .heads = 1, .mlp = 4, .context = 4};
  run.steps = run.eval_windows = 2;
  Trainer trainer(run.with_data());
  file_system_is_poor = true;
  CHECK(File(folder / "probe", File::Mode::append).try_lock() == File::Lock::unsupported);
  CHECK_NOTHROW(train_into(folder / "r", trainer));
  file_system_is_poor = false;
  CHECK(read_summary(folder / "r")->steps == 2);
}
#endif

TEST_CASE("every signal that asks a run to stop leaves a checkpoint, and nohup is obeyed") {
  for (const int signal : {SIGHUP, SIGUSR1, SIGUSR2, SIGXCPU, SIGALRM}) {
    const ScratchFolder folder;
    Process run(folder, least_run("r", "--steps 1000000 --save-every 0"));
    wait_for(folder / "r/metrics.jsonl");
    CHECK(run.stop(signal).status == 1);
    CHECK(read_summary(folder / "r")->steps == std::ssize(metrics_of(folder / "r")));
    CHECK(std::filesystem::exists(folder / "r/model"));
  }
  const ScratchFolder folder;
  Process run(folder, least_run("r", "--steps 200"), CLEARHEAD_COMMAND, "trap '' HUP &&");
  wait_for(folder / "r/metrics.jsonl");
  CHECK(run.stop(SIGHUP).status == 0);
}

TEST_CASE("a run goes on when its log has no reader, is full, or was never open") {
  const ScratchFolder folder;
  json_from(folder, least_run("heard", "--steps 30"));
  // The pipe's only reader is closed before the command starts.
  for (const char* log : {"mkfifo p && exec 3<>p >p 2>p 3<&- &&", "exec >/dev/full 2>/dev/full &&",
                          "exec <&- >&- 2>&- &&"}) {
    INFO(log);
    std::filesystem::remove_all(folder / "r");
    CHECK(Process(folder, least_run("r", "--steps 30"), CLEARHEAD_COMMAND, log).wait().status < 2);
    check_same_run(folder / "heard", folder / "r");
    CHECK(contents_of(folder / "r/.lock").empty());
  }
}

TEST_CASE("--resume alone does not start a run, and a scheduler's variables do not start MPI") {
  const ScratchFolder folder;
  check_refused(folder, "train --resume --out typo --threads 1", "there is no run in typo");
  CHECK_FALSE(std::filesystem::exists(folder / "typo"));
  for (const char* harmless : {"--help", "train --help", "gradcheck swiglu"})
    CHECK(Process(folder, harmless, CLEARHEAD_COMMAND, "SLURM_STEP_NUM_TASKS=4").wait().status ==
          0);
}

TEST_CASE("resuming mends what it can of a damaged folder, and says what it cannot") {
  const ScratchFolder folder;
  json_from(folder, least_run("whole", "--steps 12"));
  json_from(folder, least_run("r", "--steps 12 --stop-after 8"));
  folder.write("r/model/config.json", "");
  for (const char* file : {"r/metrics.jsonl", "r/summary.json", "r/model/tokenizer.json"})
    cut_in_half(folder / file);
  const Outcome outcome = run_in(folder, "train --resume --out r");
  for (const char* said : {"config.json", "summary.json", "of its lines are missing"})
    CHECK_MESSAGE(contains(outcome.errors, said), outcome.errors);
  CHECK(contains(read_summary(folder / "r")->diagnosis.back(), "metrics.jsonl was damaged"));
  check_all_close(load_model(folder / "r").weights(), load_model(folder / "whole").weights(), 0);
  CHECK(load_tokenizer(folder / "r").is_bytes());

  json_from(folder, least_run("torn", "--steps 12 --stop-after 8"));
  folder.write("torn/metrics.jsonl",
               contents_of(folder / "torn/metrics.jsonl") + std::string(9, '\0') + "}\n");
  json_from(folder, "train --resume --out torn");
  check_same_run(folder / "whole", folder / "torn");
}

TEST_CASE("one damaged run costs a sweep neither its other runs nor its report") {
  const ScratchFolder folder;
  const std::string sweep = fmt::format("sweep --out s {} --steps 3 --seed 0,1,2", least_model);
  const Json before = json_from(folder, sweep)["runs"];
  const auto file = [&](size_t run, const char* name) {
    return folder / "s" / before[run]["dir"].get<std::string>() / name;
  };
  cut_in_half(file(0, "summary.json"));
  replace_file(file(1, "metrics.jsonl"), "torn\n");
  for (const size_t run : {0, 1, 2}) cut_in_half(file(run, "patterns.safetensors"));
  json_from(folder, "report s --out page.html");
  CHECK(contains(contents_of(folder / "page.html"), "A file of this run is damaged"));
  CHECK(json_from(folder, sweep)["runs"] == before);

  for (const char* name : {"run.json", "summary.json"}) cut_in_half(file(2, name));
  CHECK(run_in(folder, sweep + ",3").status == 1);
  const Json after = read_json(folder / "s/sweep.json")["runs"];
  CHECK(contains(after[2]["failure"].get<std::string>(), "run.json"));
  CHECK(after[3]["status"] == "finished");
}

TEST_CASE("a whole command resumes after its --init has moved, but not onto another model") {
  const ScratchFolder folder;
  std::filesystem::copy(CLEARHEAD_FIXTURES "/models/qwen3", folder / "first");
  const std::string train =
      "train --out r --resume --steps 4 --batch 2 --eval-windows 2 --stop-after ";
  json_from(folder, train + "1 --init first");
  std::filesystem::rename(folder / "first", folder / "moved");
  CHECK(json_from(folder, train + "2 --init first")["steps"] == 2);
  CHECK(json_from(folder, train + "3 --init moved")["steps"] == 3);
  check_refused(folder, train + "4 --init '" CLEARHEAD_FIXTURES "/models/qwen2'",
                "what --init or --tokenizer holds");
}

TEST_CASE("QuacK starts from the weights that its run starts from") {
  const ScratchFolder folder;
  json_from(folder, least_run("trained", "--steps 20 --stop-after 10 --lr 0.1 --qk-norm none"));
  const Tensor keys = load_model(folder / "trained").weights().at("blocks.0.attention.k");
  for (const std::string start : {"--init", "--fork"}) {
    json_from(
        folder,
        fmt::format("train --out r{0} {0} trained --quack 1 --steps 11 --eval-windows 1", start));
    const TensorFile state =
        read_safetensors(folder / ("r" + start) / "model/resume/11.safetensors");
    CHECK_CLOSE(reshape(state.tensors.at("buffer.quack.0.q"), {2}),
                l2_norm(reshape(keys, {2, -1}), {1}), 1e-6);
  }
}

TEST_CASE("after a fork to AdamW, a weight with no moments takes a first step of one rate") {
  for (const std::string parent : {"sgd", "muon"}) {
    const ScratchFolder folder;
    json_from(folder,
              least_run("a", "--steps 100 --stop-after 40 --weight-decay 0 --optimizer " + parent));
    json_from(folder, "train --out b --fork a --optimizer adamw --stop-after 41");
    const auto up = [&](const char* run) {
      return load_model(folder / run).weights().at("blocks.0.mlp.up");
    };
    CHECK(amax(abs(up("b") - up("a"))).item() / metrics_of(folder / "b")[0]["lr"].get<double>() ==
          doctest::Approx(1).epsilon(0.01));
    json_from(folder, "train --out whole --fork a --optimizer adamw --stop-after 44");
    json_from(folder, "train --out b --resume --stop-after 44");
    check_same_run(folder / "whole", folder / "b");
  }
}

TEST_CASE("a user's text reaches the terminal with its control characters masked") {
  const ScratchFolder folder;
  const std::string name = "'a\033[2J\u009b'";
  for (const std::string& command :
       {least_run(name, "--steps 1"), least_run(name, ""), least_run("r", "--data " + name + "x"),
        fmt::format("sweep --out s {} --steps 1 --arm {}:", least_model, name),
        "report s --out " + name + ".html"}) {
    const Outcome outcome = run_in(folder, command);
    const std::string printed = outcome.out + outcome.errors;
    CHECK_MESSAGE(contains(printed, "a.[2J."), printed);
    CHECK_FALSE((contains(printed, "\033") || contains(printed, "\u009b")));
  }
}
