// Running the command as a user does.
#pragma once

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <sstream>
#include <thread>

#include "lab/support/json_file.hpp"
#include "tests/support.hpp"

constexpr const char* small_model =
    " --layers 2 --width 16 --heads 2 --mlp 24 --context 16 --batch 64 ";
constexpr const char* least_model =
    " --layers 2 --width 8 --heads 2 --mlp 8 --context 8 --batch 4 --eval-windows 8 ";

constexpr const char* with_leash = CLEARHEAD_EXAMPLES "/my_stabiliser";

struct Outcome {
  int status;  // as a shell gives it
  std::string out, errors;
};

// `prelude` is for the shell, before it becomes the program, or the launcher of it.
class Process {
 public:
  Process(const ScratchFolder& folder, const std::string& arguments,
          const char* program = CLEARHEAD_COMMAND, const std::string& prelude = "",
          const std::string& launcher = "") {
    std::string emulator;
    if (program[0] == '/') emulator += CLEARHEAD_EMULATOR;  // it is ours, and may be cross-compiled
    std::string shell = "sh", flag = "-c";
    std::string line =
        fmt::format("cd '{}' && exec >'{}' 2>'{}' && {} exec {} {} '{}' {}", (folder / "").string(),
                    (logs_ / "out").string(), (logs_ / "errors").string(), prelude, launcher,
                    emulator, program, arguments);
    const std::array<char*, 4> words = {shell.data(), flag.data(), line.data(), nullptr};
    REQUIRE(posix_spawnp(&id_, "sh", nullptr, nullptr, words.data(), environ) == 0);
  }
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process() {
    if (id_ != 0 && kill(id_, SIGKILL) == 0) waitpid(id_, nullptr, 0);
  }

  Outcome wait() {
    int status = 0;
    REQUIRE(waitpid(std::exchange(id_, 0), &status, 0) > 0);
    return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
            contents_of(logs_ / "out"), contents_of(logs_ / "errors")};
  }

  Outcome stop(int signal) {
    kill(id_, signal);
    return wait();
  }

 private:
  ScratchFolder logs_;
  pid_t id_ = 0;
};

inline Outcome run_in(const ScratchFolder& folder, const std::string& arguments,
                      const char* program = CLEARHEAD_COMMAND) {
  return Process(folder, arguments, program).wait();
}

inline Json json_from(const ScratchFolder& folder, const std::string& arguments,
                      const char* program = CLEARHEAD_COMMAND) {
  const Outcome outcome = run_in(folder, arguments + " --json", program);
  REQUIRE_MESSAGE(outcome.status == 0, outcome.errors);
  return Json::parse(outcome.out);
}

inline void check_refused(const ScratchFolder& folder, const std::string& arguments,
                          const char* cause) {
  const Outcome outcome = run_in(folder, arguments);
  INFO(arguments, " printed ", outcome.errors);
  CHECK(outcome.status == 2);
  CHECK(contains(outcome.errors, cause));
}

inline std::vector<Json> metrics_of(const std::filesystem::path& run) {
  std::istringstream text(contents_of(run / "metrics.jsonl"));
  std::vector<Json> lines;
  for (std::string line; std::getline(text, line);) lines.push_back(Json::parse(line));
  return lines;
}

// Until the file has grown past so many bytes.
inline void wait_for(const std::filesystem::path& file, uintmax_t bytes = 0) {
  for (int tries = 0; !std::filesystem::exists(file) || std::filesystem::file_size(file) <= bytes;
       ++tries) {
    REQUIRE(tries < 60'000);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

inline void check_same_run(const std::filesystem::path& a, const std::filesystem::path& b) {
  const std::string state =
      fmt::format("model/resume/{}.safetensors", read_json(a / "summary.json").at("steps").dump());
  for (const std::string& file :
       {std::string("metrics.jsonl"), std::string("model/model.safetensors"), state}) {
    const bool is_same = contents_of(a / file) == contents_of(b / file);
    CHECK_MESSAGE(is_same, b.string(), ": ", file);
  }
}
