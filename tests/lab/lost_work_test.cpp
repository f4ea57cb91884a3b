// Nothing that a user or a run has made is lost, wherever it is cut off or moved.
#include "tests/lab/model_fixtures.hpp"

namespace {

std::set<std::string> files_in(const std::filesystem::path& folder) {
  std::set<std::string> names;
  for (const std::filesystem::path& path : std::filesystem::recursive_directory_iterator(folder))
    names.insert(path.lexically_relative(folder));
  return names;
}

}  // namespace

TEST_CASE("a run or a sweep that is moved goes on in its own directory") {
  for (const std::string run : {"", "qk-norm=rms_lr=0.001_seed=0/"}) {
    const ScratchFolder folder;
    const std::string start =
        fmt::format("{} --out a --save-every 1 {}", run.empty() ? "train" : "sweep", least_model);
    Process first(folder, start + "--steps 1000000");
    wait_for(folder / "a" / run / "model/config.json");
    std::filesystem::rename(folder / "a", folder / "a.old");
    json_from(folder, start + "--steps 2");
    const std::string weights = contents_of(folder / "a" / run / "model/model.safetensors");
    CHECK(first.stop(SIGTERM).status == 1);
    CHECK(bool(contents_of(folder / "a" / run / "model/model.safetensors") == weights));
    CHECK(read_json(folder / "a" / run / "summary.json")["status"] == "finished");
    CHECK(read_json(folder / "a.old" / run / "summary.json")["status"] == "interrupted");
    CHECK(contains(contents_of(folder / "a.old/report.html"), "<h1>a.old</h1>"));
  }

  const ScratchFolder folder;
  RunLog log(folder / "mine");
  std::filesystem::rename(folder / "mine", folder / "moved");
  log.finish();
  CHECK(std::filesystem::exists(folder / "moved/summary.json"));
}

TEST_CASE("tokenize and inspect never replace a file that someone may need") {
  const ScratchFolder folder;
  const std::filesystem::path model = copy_of_model(folder, "gpt2");
  json_from(folder, "tokenize gpt2 --text first --out s.bin");
  const std::string first = contents_of(folder / "s.bin");
  check_refused(folder, "tokenize gpt2 --text second --out s.bin", "never overwritten");
  CHECK(bool(contents_of(folder / "s.bin") == first));
  check_refused(folder, "inspect gpt2 --ids 1,2 --dump gpt2/expected.safetensors", "not replaced");
}

TEST_CASE("a run resumes whatever its files are called, and asks for --data when they have moved") {
  const ScratchFolder folder;
  std::filesystem::create_directory(folder / "old");
  folder.write("old/caf\xE9.txt", generate_stories(20));
  const std::string flags = fmt::format(" --data old/caf\xE9.txt --steps 4 {}", least_model);
  json_from(folder, "train --out whole" + flags);
  json_from(folder, "train --out r\xE9 --stop-after 1" + flags);
  json_from(folder, "train --out r\xE9 --resume --stop-after 2");
  std::filesystem::rename(folder / "old", folder / "new");
  check_refused(folder, "train --out r\xE9 --resume", "give its new path with --data");
  json_from(folder, "train --out r\xE9 --resume --data new");
  check_same_run(folder / "whole", folder / "r\xE9");
}

TEST_CASE("resuming adds a file of events that purges the repeated steps, and keeps the old one") {
  const ScratchFolder folder;
  json_from(folder,
            fmt::format("train --out r --tensorboard --steps 3 --stop-after 2 {}", least_model));
  const std::string name = *files_in(folder / "r/tensorboard").begin();
  const std::string before = contents_of(folder / "r/tensorboard" / name);
  json_from(folder, "train --out r --resume");
  const std::set<std::string> names = files_in(folder / "r/tensorboard");
  REQUIRE(names.size() == 2);
  CHECK(*names.begin() == name);
  CHECK(bool(contents_of(folder / "r/tensorboard" / name) == before));
  const std::string added = contents_of(folder / "r/tensorboard" / *names.rbegin());
  CHECK(contains(added, "\x10\x03\x3A\x02\x08\x01"));  // step: 3, session_log: {status: START}
  CHECK(contains(added, "\x10\x03\x2A"));              // step: 3, summary
  CHECK_FALSE(contains(added, "\x10\x02\x2A"));
}

TEST_CASE("a sweep that was killed ends with the files of one that was not") {
  const ScratchFolder folder;
  const std::string sweep =
      fmt::format("sweep --out s --steps 4 --save-every 2 --seed 0,1 {}", least_model);
  json_from(folder, sweep);
  const std::set<std::string> whole = files_in(folder / "s");
  // One run is cut off just before its report, and the other just after its last weights.
  const std::string first = "s/qk-norm=rms_lr=0.001_seed=0/",
                    second = "s/qk-norm=rms_lr=0.001_seed=1/";
  std::filesystem::rename(folder / (first + "report.html"),
                          folder / (first + "report.html.partial"));
  for (const char* name : {"report.html", "summary.json", "patterns.safetensors"})
    std::filesystem::remove(folder / (second + name));
  for (const char* name : {"model/resume/2.safetensors", "model/model.safetensors.partial"})
    folder.write(second + name, "stale");
  json_from(folder, sweep);
  CHECK(files_in(folder / "s") == whole);
}
