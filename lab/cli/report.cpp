#include "lab/report/report.hpp"

#include "lab/cli/verbs.hpp"
#include "lab/foreign/names.hpp"
#include "lab/support/json_file.hpp"

namespace clearhead::cli {

ExitStatus report(Invocation& call) {
  Setting::Words folders, names;
  std::string out, charts, csv, events;
  call.parse(
      {list_setting("PATH", folders, "",
                    "Runs, sweeps, any logs that diagnose reads, or directories that hold them")
           .required(),
       foreign::map_setting(names),
       text_setting("out", out, "FILE.html", "Write the report to this HTML file"),
       text_setting("charts", charts, "DIR",
                    "Write each chart to this directory, as SVG and as CSV"),
       text_setting("csv", csv, "FILE",
                    "Write every step's metrics to this CSV file, with a row for each number"),
       text_setting("tensorboard", events, "FOLDER",
                    "Write every step's metrics to this directory as TensorBoard events")});
  require(
      call.json || !(out + charts + csv + events).empty(),
      "report needs --out: the page to write; or else --charts, --csv, --tensorboard or --json");

  const ReportSummary summary = export_report(
      {folders.begin(), folders.end()}, {out, charts, csv, events}, foreign::parse_name_map(names));
  if (call.json) {
    fmt::print("{}", json_line({{"out", out},
                                {"runs", summary.runs},
                                {"sweeps", summary.sweeps},
                                {"bytes", summary.bytes},
                                {"charts", summary.charts},
                                {"diagnosis", summary.diagnoses}}));
    return done;
  }
  if (!out.empty()) print_result("The report is in {}\n", out);
  if (!charts.empty()) print_result("The charts are in {}\n", charts);
  if (!csv.empty()) print_result("Every step is in {}\n", csv);
  if (!events.empty()) print_result("TensorBoard's events are in {}\n", events);
  return done;
}

}  // namespace clearhead::cli
