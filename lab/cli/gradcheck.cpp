#include <algorithm>

#include "lab/checks/model_checks.hpp"
#include "lab/checks/op_checks.hpp"
#include "lab/cli/verbs.hpp"
#include "lab/records/machine.hpp"
#include "lab/support/json_file.hpp"
#include "lab/tasks/registry.hpp"

namespace clearhead::cli {
namespace {

struct NamedCheck {
  std::string name;
  std::function<std::vector<CheckResult>()> run;
};

// A plugin's flags that were given take the place of its examples.
ModelCase with_given_flags(ModelCase model, const FlagValues& given, const FlagValues& fallbacks) {
  for (auto& [name, value] : model.flags) {
    if (given.at(name) != fallbacks.at(name)) value = given.at(name);
  }
  return model;
}

std::vector<CheckResult> as_only_result(const GradcheckResult& result) {
  return {
      {rung_checks[0], result ? "" : result.message, std::abs(result.analytic - result.numeric)}};
}

constexpr std::array rung_keys = {"kernel", "plain_backward", "twin"};  // as in rung_checks

Json errors_of(const std::string& name, const std::vector<CheckResult>& results) {
  Json errors = {{"name", name}};
  for (const CheckResult& result : results) {
    for (size_t rung = 0; rung < rung_keys.size(); ++rung) {
      if (result.check == rung_checks[rung]) errors[rung_keys[rung]] = *result.error;
    }
  }
  return errors;
}

void print_row(bool passed, const Json& errors) {
  print_result("{:<7}{:<48}", passed ? "ok" : "FAILED", errors["name"].get<std::string>());
  for (const char* key : rung_keys) {
    print_result("{:>8}",
                 errors.contains(key) ? fmt::format("{:.0e}", number_or_nan(errors[key])) : "-");
  }
  print_result("\n");
}

}  // namespace

ExitStatus gradcheck(Invocation& call) {
  Setting::Words wanted;
  MachineSettings machine;
  FlagValues given;
  Settings table = {list_setting("NAMES", wanted, "",
                                 "Run only the checks whose names contain one of these words")};
  append(table, machine.table());
  append(table, plugin_settings(call.plugins, given));
  const FlagValues fallbacks = given;
  call.parse(table);
  call.refuse_idle(machine.idle_flags());
  machine.apply();

  std::vector<NamedCheck> checks;
  for (const OpCase& op : op_table())
    checks.push_back({op.name, [=] { return check_op(op, machine.device); }});
  const auto is_wanted = [&](const std::string& name) {
    return wanted.empty() || std::ranges::any_of(wanted, [&](const std::string& word) {
             return name.find(word) != name.npos;
           });
  };
  IdleFlags idle;
  for (const auto& [flag, value] : given) {
    if (value != fallbacks.at(flag)) idle[flag] = "none of the chosen checks uses it";
  }
  for (const ModelCase& model : model_table(call.plugins)) {
    for (const auto& [flag, value] : model.flags) {
      if (is_wanted(model.name)) idle.erase(flag);
    }
    checks.push_back({model.name, [&, chosen = with_given_flags(model, given, fallbacks)] {
                        return as_only_result(check_model(chosen, call.plugins, machine.device));
                      }});
  }
  for (const TaskKind& kind : registered_tasks()) {
    if (!kind.make_smallest) continue;
    checks.push_back({"task " + kind.name, [&] {
                        return as_only_result(check_task(*kind.make_smallest(), machine.device));
                      }});
  }
  std::erase_if(checks, [&](const NamedCheck& check) { return !is_wanted(check.name); });
  require(!checks.empty(), "no check has any of those names");
  call.refuse_idle(idle);

  if (!call.json) {
    print_result("{:<55}{:>8}{:>8}{:>8}\n",
                 "Distance from finite differences, at the worst element", "kernel", "by hand",
                 "twin");
  }
  Json failures = Json::array(), errors = Json::array();
  size_t passed = 0;
  for (const NamedCheck& check : checks) {
    std::string report;
    const std::vector<CheckResult> results = check.run();
    errors.push_back(errors_of(check.name, results));
    for (const CheckResult& result : results) {
      if (result.failure.empty()) continue;
      report += fmt::format("       {}: {}\n", result.check, result.failure);
      failures.push_back(
          {{"name", check.name}, {"check", result.check}, {"message", result.failure}});
    }
    passed += report.empty() ? 1 : 0;
    if (call.json) continue;
    print_row(report.empty(), errors.back());
    print_result("{}", report);
  }
  const size_t failed_count = checks.size() - passed;
  if (call.json) {
    fmt::print("{}", json_line({{"passed", passed},
                                {"failed", failed_count},
                                {"failures", failures},
                                {"errors", errors}}));
  } else {
    print_result("{} passed, {} failed\n", passed, failed_count);
  }
  return failed_count == 0 ? done : failed;
}

}  // namespace clearhead::cli
