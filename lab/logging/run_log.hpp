// A run folder for your own model and loop, and so the report and the diagnosis.
//
//   RunLog log("runs/mine", {{"lr", 0.01}});
//   for (int step = 1; step <= 100; ++step) log.add(step, {{"loss", loss}});
//   for (const std::string& sentence : log.finish()) std::puts(sentence.c_str());
#pragma once

#include <filesystem>
#include <variant>

#include "../../nn/pass.hpp"

namespace clearhead {

class RunLog {
 public:
  // A number, or a tensor. The report takes a tensor's first two axes as layers and heads.
  struct Value {
    Value(double number);
    Value(const Tensor& values);

    Tensor tensor;
  };
  struct Setting {
    Setting(double number) : value(number) {}
    Setting(int number) : value(static_cast<double>(number)) {}
    Setting(int64_t number) : value(static_cast<double>(number)) {}
    Setting(const char* text) : value(text) {}
    Setting(std::string text) : value(std::move(text)) {}

    std::variant<double, std::string> value;
  };

  // The folder must be new or empty. The settings are shown in the report, which groups several
  // runs by them. The diagnosis reads softcap, adam_eps and init.
  explicit RunLog(const std::filesystem::path& folder,
                  const std::map<std::string, Setting>& settings = {});

  // One log has one writer.
  RunLog(const RunLog&) = delete;
  RunLog& operator=(const RunLog&) = delete;
  RunLog(RunLog&&) = default;
  RunLog& operator=(RunLog&&) = default;
  ~RunLog() = default;

  // Steps must rise. docs/files.md has the names that the report and the diagnosis know.
  void add(int64_t step, const std::map<std::string, Value>& metrics);
  // With all that the pass reported too.
  void add_pass(int64_t step, const Pass& pass, std::map<std::string, Value> more = {});

  // Writes summary.json and report.html, and returns the diagnosis.
  std::vector<std::string> finish();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace clearhead
