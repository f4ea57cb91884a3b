#include "lab/logging/run_log.hpp"

#include <chrono>

#include "autograd/ops.hpp"
#include "autograd/record.hpp"
#include "lab/records/diagnosis.hpp"
#include "lab/records/metrics.hpp"
#include "lab/records/run_file.hpp"
#include "lab/records/summary.hpp"
#include "lab/report/report.hpp"
#include "lab/support/json_file.hpp"
#include "lab/support/output_folder.hpp"
#include "tensor/create.hpp"

namespace clearhead {

struct RunLog::State {
  OutputFolder folder;
  Json record;
  MetricsLog metrics;
  RunSummary summary = {.steps = -1};
  std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
};

RunLog::Value::Value(double number) : tensor(full({}, number, DType::f64)) {}
RunLog::Value::Value(const Tensor& values)
    : tensor(detach(values).to(Device::cpu).to(DType::f64)) {}

RunLog::RunLog(const std::filesystem::path& folder,
               const std::map<std::string, Setting>& settings) {
  require_unused(folder);
  OutputFolder opened(folder);
  Json record = {{"format", run_format}, {"version", CLEARHEAD_VERSION}};
  for (const auto& entry : settings)
    std::visit([&](const auto& value) { record.emplace(entry.first, value); }, entry.second.value);
  write_json(opened / "run.json", record);
  MetricsLog metrics(opened / "metrics.jsonl", 0);
  state_ = std::make_shared<State>(State{std::move(opened), record, std::move(metrics)});
}

void RunLog::add(int64_t step, const std::map<std::string, Value>& metrics) {
  require(state_ != nullptr, "RunLog: this log has finished");
  RunSummary& summary = state_->summary;
  require(step > summary.steps, "RunLog: steps rise from 0 or more, so {} cannot follow {}", step,
          summary.steps);
  require(!metrics.contains("step"), "RunLog: no metric can be called step");
  Measurements measured;
  for (const auto& [name, value] : metrics) measured[name] = value.tensor;
  const auto take = [&](const char* name, double& kept) {
    if (!measured.contains(name)) return;
    require(measured[name].numel() == 1, "RunLog: {} must be one number, not {}", name,
            measured[name].shape());
    kept = (measured[name] = reshape(measured[name], {})).item();
  };
  double loss = 0;
  take("loss", loss);
  take("val_loss", summary.val_loss);
  for (const auto& [name, value] : measured) {  // such as val_accuracy
    if (name.starts_with("val_") && name != "val_loss" && value.numel() == 1)
      summary.scores[name.substr(4)] = value.item();
  }
  if (std::isnan(summary.initial_loss)) take("loss", summary.initial_loss);
  if (measured.contains("max_logit")) summary.max_logit = amax(measured["max_logit"]).item();
  if (measured.contains("entropy")) summary.entropy = mean(measured["entropy"]).item();
  if (!std::isfinite(loss)) summary.status = RunStatus::diverged;
  state_->metrics.append(summary.steps = step, measured);
}

void RunLog::add_pass(int64_t step, const Pass& pass, std::map<std::string, Value> more) {
  for (const auto& [name, metric] : pass.metrics) {
    if (name != "patterns") more.emplace(name, metric.value());
  }
  add(step, more);
}

std::vector<std::string> RunLog::finish() {
  require(state_ != nullptr, "RunLog: this log has finished");
  const std::shared_ptr<State> state = std::exchange(state_, nullptr);
  RunSummary& summary = state->summary;
  state->metrics.sync();
  summary.steps = std::max<int64_t>(summary.steps, 0);
  summary.seconds =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - state->start).count();
  summary.diagnosis = diagnose_metrics(state->folder / "metrics.jsonl", state->record);
  write_json(state->folder / "summary.json", summary.to_json());
  write_own_report(state->folder.path());
  return summary.diagnosis;
}

}  // namespace clearhead
