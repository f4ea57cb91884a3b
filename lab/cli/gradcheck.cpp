#include <algorithm>

#include "lab/checks/model_checks.hpp"
#include "lab/checks/op_checks.hpp"
#include "lab/cli/verbs.hpp"
#include "lab/records/machine.hpp"
#include "lab/support/json_file.hpp"

namespace clearhead::cli {
namespace {

struct NamedCheck {
  std::string name;
  std::function<std::vector<CheckResult>()> run;
};

// A variant's flags that were given take the place of its examples.
ModelCase with_given_flags(ModelCase model, const FlagValues& given, const FlagValues& fallbacks) {
  for (auto& [name, value] : model.flags) {
    if (given.at(name) != fallbacks.at(name)) value = given.at(name);
  }
  return model;
}

}  // namespace

ExitStatus gradcheck(Invocation& call) {
  Setting::Words wanted;
  MachineSettings machine;
  FlagValues given;
  Settings table = {
      list_setting("NAMES", wanted, "", "only the checks whose names contain one of these")};
  append(table, machine.table());
  append(table, variant_settings(call.variants, given));
  const FlagValues fallbacks = given;
  call.parse(table);
  machine.apply();

  std::vector<NamedCheck> checks;
  for (const OpCase& op : op_table())
    checks.push_back({op.name, [=] { return check_op(op, machine.device); }});
  for (const ModelCase& model : model_table(call.variants)) {
    checks.push_back(
        {model.name, [&, chosen = with_given_flags(model, given, fallbacks)] {
           const GradcheckResult result = check_model(chosen, call.variants, machine.device);
           return std::vector<CheckResult>{{"every weight", result ? "" : result.message}};
         }});
  }
  std::erase_if(checks, [&](const NamedCheck& check) {
    const auto matches = [&](const std::string& word) {
      return check.name.find(word) != std::string::npos;
    };
    return !wanted.empty() && std::none_of(wanted.begin(), wanted.end(), matches);
  });
  require(!checks.empty(), "no check has any of those names");

  Json failures = Json::array();
  size_t passed = 0;
  for (const NamedCheck& check : checks) {
    std::string report;
    for (const CheckResult& result : check.run()) {
      if (result.failure.empty()) continue;
      report += fmt::format("       {}: {}\n", result.check, result.failure);
      failures.push_back(
          {{"name", check.name}, {"check", result.check}, {"message", result.failure}});
    }
    passed += report.empty() ? 1 : 0;
    if (!call.json) fmt::print("{:<7}{}\n{}", report.empty() ? "ok" : "FAILED", check.name, report);
  }
  const size_t failed_count = checks.size() - passed;
  if (call.json) {
    fmt::print("{}",
               json_line({{"passed", passed}, {"failed", failed_count}, {"failures", failures}}));
  } else {
    fmt::print("{} passed, {} failed\n", passed, failed_count);
  }
  return failed_count == 0 ? done : failed;
}

}  // namespace clearhead::cli
