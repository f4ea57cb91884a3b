#include "lab/report/report.hpp"

#include "lab/cli/verbs.hpp"
#include "lab/support/json_file.hpp"

namespace clearhead::cli {

ExitStatus report(Invocation& call) {
  Setting::Words folders;
  std::string out, charts;
  call.parse(
      {list_setting("DIR", folders, "", "runs, sweeps, or folders of them").required(),
       text_setting("out", out, "FILE.html", "the page to write").required(),
       text_setting("charts", charts, "DIR", "also write each chart here, as SVG and as CSV")});

  const ReportSummary summary = export_report({folders.begin(), folders.end()}, out, charts);
  if (call.json) {
    fmt::print("{}", json_line({{"out", out},
                                {"runs", summary.runs},
                                {"sweeps", summary.sweeps},
                                {"bytes", summary.bytes},
                                {"charts", summary.charts}}));
  } else {
    print_result("The report is in {}{}\n", out,
                 charts.empty() ? "" : ", and its charts are in " + charts);
  }
  return done;
}

}  // namespace clearhead::cli
