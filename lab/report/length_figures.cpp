#include "lab/report/length_figures.hpp"

#include <fmt/ranges.h>
#include "lab/records/evaluations.hpp"
#include "lab/support/console.hpp"
#include "lab/support/json_file.hpp"

namespace clearhead::reporting {
namespace {

using namespace charts;

// A run, or the runs of a variant's seeds.
struct Evaluated {
  std::string name;
  std::vector<const RunResult*> runs;
};

using Readings = std::map<double, std::vector<double>>;  // at each x, one from each seed

// One chart holds results on the same data only.
class LengthCharts {
 public:
  explicit LengthCharts(const std::vector<Evaluated>& subjects) : subjects_(subjects) {
    for (size_t i = 0; i < std::min(subjects.size(), most_series); ++i) {
      for (const RunResult* run : subjects[i].runs) {
        try {
          for (const auto& [data, rows] : read_evaluations(run->folder))
            add(i, *run, fmt::format("{}", fmt::join(data, ", ")), rows);
        } catch (const std::exception& error) {
          print_note("The report leaves out the evaluation of {}: {}\n", run->name, error.what());
        }
      }
    }
  }

  void draw(const std::string& subject, const std::string& suffix, Figures& figures) const {
    for (const auto& [kind, lines] : charts_) {
      const auto& [data, score] = kind;
      const bool is_position = score.empty();
      const std::string y = is_position ? "loss" : score, x = is_position ? "position" : "length";
      Chart chart = {
          {file_name_of(y) + "_against_" + x, fmt::format("{} against {}{}", y, x, suffix),
           fmt::format("From `eval`, on {}.", data.empty() ? "the validation set" : data)},
          subject,
          {is_position ? "position in the sequence" : "sequence length",
           is_position ? "position" : "context", Scale::log},
          {y, y, Scale::linear},
          {},
          subject == "run" ? "" : "range over seeds"};
      chart.caption.title[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(y[0])));
      bool has_line = false;
      for (const auto& [i, readings] : lines) {
        Series& series = chart.series.emplace_back(Series{subjects_[i].name, i});
        for (const auto& [at, values] : readings)
          series.points.push_back(point_over_seeds(at, values));
        has_line |= readings.size() > 1;
      }
      if (has_line) figures.push_back(draw_lines(chart));
    }
  }

 private:
  void add(size_t subject, const RunResult& run, const std::string& data,
           const std::map<int64_t, Json>& by_context) {
    for (const auto& [context, row] : by_context) {
      for (const auto& entry : row.items()) {
        if (entry.key() == "loss" || run.scores.contains(entry.key()))
          charts_[{data, entry.key()}][subject][static_cast<double>(context)].push_back(
              number_or_nan(entry.value()));
      }
    }
    const Json& longest = by_context.rbegin()->second;
    for (const Json& pair : longest.value("loss_by_position", Json::array()))
      charts_[{data, ""}][subject][pair.at(0)].push_back(number_or_nan(pair.at(1)));
  }

  const std::vector<Evaluated>& subjects_;
  // By the data, and the score's name, which is empty for the loss by position; then by subject.
  std::map<std::pair<std::string, std::string>, std::map<size_t, Readings>> charts_;
};

}  // namespace

Figures length_figures(const std::vector<RunResult>& runs) {
  std::vector<Evaluated> subjects;
  subjects.reserve(runs.size());
  for (const RunResult& run : runs) subjects.push_back({run.name, {&run}});
  Figures figures;
  LengthCharts(subjects).draw("run", "", figures);
  return figures;
}

Figures length_figures(const SweepResults& sweep) {
  Figures figures;
  for (const double rate : sweep.rates) {
    std::vector<Evaluated> subjects;
    for (const SweepVariant& variant : sweep.variants) {
      subjects.push_back({variant.name, {}});
      if (variant.runs.contains(rate)) subjects.back().runs = variant.runs.at(rate);
    }
    LengthCharts(subjects).draw(
        "variant", sweep.rates.size() > 1 ? ", at lr " + csv_number(rate) : "", figures);
  }
  return figures;
}

}  // namespace clearhead::reporting
