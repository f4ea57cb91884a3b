#include "lab/report/tables.hpp"

#include <fmt/format.h>

#include <cmath>
#include <set>

#include "lab/records/setting.hpp"
#include "lab/report/sweep_figures.hpp"

namespace clearhead::reporting {
namespace {

// Far more than a name or a sentence needs. It keeps a stray file from swelling the page.
std::string within_reason(std::string_view text) { return shortened(text, 1000, 1); }

std::string fixed(double number, int decimals) {
  return std::abs(number) < 1e10 ? fmt::format("{:.{}f}", number, decimals) : short_number(number);
}

std::string table_row(std::string_view name, const std::vector<std::string>& cells,
                      std::string_view cell_element = "td") {
  std::string row = "<tr>" + element("th", name);
  for (const std::string& cell : cells) row += element(cell_element, cell);
  return row + "</tr>\n";
}

std::string table(std::string_view corner, const std::vector<std::string>& headings,
                  std::string_view rows) {
  return fmt::format(
      "<div class=\"scroll\"><table><thead>{}</thead><tbody>\n{}</tbody></table></div>\n",
      table_row(corner, headings, "th"), rows);
}

std::string setting_of(const RunResult& run, const std::string& name) {
  const std::string text = value_text(run.settings.value(name, Json()));
  return text == "unset" ? "–" : text;
}

std::map<std::string, std::set<std::string>> values_by_setting(const Runs& runs) {
  constexpr size_t most_settings = 200;
  std::map<std::string, std::set<std::string>> values;
  for (const RunResult* run : runs) {
    for (const auto& setting : run->settings.items()) {
      if (values.size() < most_settings) values.try_emplace(setting.key());
    }
  }
  for (auto& [name, seen] : values) {
    for (const RunResult* run : runs) {
      if (!run->settings.empty()) seen.insert(setting_of(*run, name));
    }
  }
  return values;
}

std::string loss_cells(const SweepResults& sweep, const Series& losses,
                       const std::vector<double>& best) {
  std::string cells;
  auto point = losses.points.begin();
  for (size_t i = 0; i < sweep.rates.size(); ++i) {
    if (point == losses.points.end() || point->x != sweep.rates[i]) {
      cells += element("td", "–");
      continue;
    }
    const std::string loss = (point->diverged > 0 ? "× " : "") + fixed(point->y, 3);
    const bool is_best = point->y == best[i] && sweep.variants.size() > 1;
    cells += "<td>" + (is_best ? element("b", loss) : loss) + "</td>";
    ++point;
  }
  return cells;
}

}  // namespace

std::string element(std::string_view name, std::string_view text) {
  return fmt::format("<{0}>{1}</{0}>", name, escaped(within_reason(text)));
}

std::string folded(std::string_view summary, std::string_view html) {
  return fmt::format("<details>{}\n{}</details>\n", element("summary", summary), html);
}

std::string diagnoses_html(const Runs& runs) {
  constexpr size_t most_unfolded = 3, most_sentences = 20;
  std::string first, rest;
  size_t count = 0;
  for (const RunResult* run : runs) {
    if (run->diagnosis.empty() && !run->diverged()) continue;
    std::string& html = count++ < most_unfolded ? first : rest;
    html += element("dt", run->name);
    if (run->diagnosis.empty()) html += element("dd", "The run stopped being finite.");
    for (size_t i = 0; i < std::min(run->diagnosis.size(), most_sentences); ++i)
      html += element("dd", run->diagnosis[i]);
  }
  if (count == 0) return "";
  if (!rest.empty())
    rest = folded(counted(count - most_unfolded, "more run"), "<dl>" + rest + "</dl>");
  return fmt::format("<aside class=\"diagnosis\"><h2>Diagnosis</h2><dl>{}</dl>{}</aside>\n", first,
                     rest);
}

std::vector<std::string> differing_settings(const Runs& runs) {
  std::vector<std::string> names;
  for (const auto& [name, values] : values_by_setting(runs)) {
    if (values.size() > 1) names.push_back(name);
  }
  return names;
}

std::string results_table(const Runs& runs, const std::vector<std::string>& settings) {
  std::set<std::string> scores;
  for (const RunResult* run : runs) {
    for (const auto& [name, score] : run->scores) scores.insert(name);
  }
  std::string rows;
  for (const RunResult* run : runs) {
    std::vector<std::string> cells = {run->status,
                                      fixed(run->steps, 0),
                                      fixed(run->val_loss, 4),
                                      short_number(run->max_logit),
                                      short_number(run->entropy),
                                      fixed(run->seconds, 1)};
    for (const std::string& name : scores)
      cells.push_back(fixed(run->scores.contains(name) ? run->scores.at(name) : NAN, 4));
    for (const std::string& name : settings) cells.push_back(setting_of(*run, name));
    rows += table_row(run->name, cells);
  }
  std::vector<std::string> headings = {"status",    "steps",   "held-out loss",
                                       "max logit", "entropy", "seconds"};
  headings.insert(headings.end(), scores.begin(), scores.end());
  headings.insert(headings.end(), settings.begin(), settings.end());
  return table("run", headings, rows);
}

std::string shared_settings_html(const Runs& runs) {
  std::string list;
  for (const auto& [name, values] : values_by_setting(runs)) {
    if (values.size() == 1)
      list += "<div>" + element("dt", name) + element("dd", *values.begin()) + "</div>";
  }
  if (list.empty()) return "";
  return folded(runs.size() > 1 ? "Settings that the runs share" : "Settings",
                "<dl class=\"settings\">" + list + "</dl>");
}

std::string sweep_table(const SweepResults& sweep) {
  std::vector<Series> losses;
  std::map<double, double> lowest;
  for (size_t i = 0; i < std::min(sweep.variants.size(), most_series); ++i) {
    for (const Point& point : losses.emplace_back(loss_series(sweep, i)).points) {
      double& so_far = lowest.emplace(point.x, point.y).first->second;
      so_far = std::fmin(so_far, point.y);
    }
  }
  std::vector<std::string> headings;
  std::vector<double> best;
  for (const double rate : sweep.rates) {
    headings.push_back(sweep.knows_rates ? csv_number(rate) : "loss");
    best.push_back(lowest[rate]);
  }
  const bool has_sensitivity = sweep.rates.size() > 1;
  if (has_sensitivity) headings.insert(headings.end(), {"best", "mean", "sensitivity"});

  std::string rows;
  for (size_t i = 0; i < losses.size(); ++i) {
    const SweepVariant& variant = sweep.variants[i];
    rows += "<tr>" + element("th", variant.name) + loss_cells(sweep, losses[i], best);
    for (const BySeed& values : {variant.best_loss(), variant.mean_loss(), variant.sensitivity()}) {
      const Spread spread = spread_of(values);
      if (has_sensitivity)
        rows += element("td", fixed(spread.mean, 3) +
                                  (spread.count > 1 ? " ± " + fixed(spread.deviation, 3) : ""));
    }
    rows += "</tr>\n";
  }
  return table(sweep.knows_rates ? "loss at learning rate" : "variant", headings, rows) +
         element("small",
                 "Means over seeds, in nats, with each learning rate's best in bold. × marks a "
                 "seed that diverged, and ± is the standard deviation over seeds.");
}

}  // namespace clearhead::reporting
