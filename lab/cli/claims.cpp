#include "lab/claims/claims.hpp"

#include "lab/cli/terminal.hpp"
#include "lab/cli/verbs.hpp"
#include "lab/support/json_file.hpp"

namespace clearhead::cli {

ExitStatus claims(Invocation& call) {
  const std::vector<Claim> all = all_claims();
  int64_t only = 0;
  MachineSettings machine;
  Settings table = {whole_setting("NUMBER", only, {1, std::ssize(all)}, "Test only this claim")};
  append(table, machine.table());
  call.parse(table);
  call.refuse_idle(machine.idle_flags());
  machine.apply();

  Bench bench(machine);
  Json results = Json::array();
  for (int64_t number = 1; number <= std::ssize(all); ++number) {
    if (only != 0 && number != only) continue;
    const Claim& claim = all[number - 1];
    if (!call.json) print_result("{:>2}. \"{}\"\n\n", number, claim.statement);
    std::fflush(stdout);
    const Finding finding = claim.test(bench);
    const char* verdict = verdict_names[static_cast<size_t>(finding.verdict)];
    results.push_back({{"number", number},
                       {"claim", claim.statement},
                       {"experiment", finding.experiment},
                       {"columns", finding.table.columns},
                       {"rows", finding.table.rows},
                       {"verdict", verdict},
                       {"reason", finding.reason}});
    if (call.json) continue;
    print_result("{}\n{}\n{}\n", wrapped(finding.experiment, 4), finding.table.text(),
                 wrapped(fmt::format("Verdict: {}. {}", verdict, finding.reason), 4));
  }
  if (call.json) fmt::print("{}", json_line({{"claims", results}}));
  return done;
}

}  // namespace clearhead::cli
