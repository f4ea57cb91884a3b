#include "lab/report/page.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "lab/charts/chart.hpp"
#include "lab/charts/styles.hpp"
#include "lab/report/assets.hpp"
#include "lab/report/length_figures.hpp"
#include "lab/report/prediction_figures.hpp"
#include "lab/report/sweep_figures.hpp"
#include "lab/report/tables.hpp"
#include "lab/report/time_figures.hpp"

namespace clearhead::reporting {
namespace {

// Each of these bounds the size of a page.
constexpr size_t most_with_heads = 4, most_rates = 12, most_on_one_chart = 8, most_predictions = 16;

// Runs that share charts over time.
struct Comparison {
  std::string rate;  // empty if the page has no choice of rates
  std::vector<RunHistory> runs;
};

bool has_metrics(const RunResult& run) {
  return !run.settings.empty() && std::filesystem::exists(run.folder / "metrics.jsonl");
}

std::string name_in_sweep(const SweepResults& sweep, const RunResult& run) {
  std::string name = sweep.variants.size() > 1 ? sweep.variants[run.variant].name : "";
  if (sweep.rates.size() > 1) append_item(name, "lr " + csv_number(run.lr));
  if (sweep.seed_count > 1) append_item(name, fmt::format("seed {}", run.seed));
  return name.empty() ? run.name : name;
}

// A small sweep's runs all go on one chart. In a larger one, a seed stands for the others, and
// the variants are compared at one rate at a time.
std::vector<Comparison> comparisons_of(const SweepResults& sweep) {
  const bool is_small = sweep.runs.size() <= most_on_one_chart;
  const bool seeds_only = sweep.variants.size() == 1 && sweep.rates.size() == 1;
  const bool by_variant = !is_small && sweep.variants.size() > 1;
  std::map<double, Comparison> by_rate;
  std::set<std::pair<size_t, double>> taken;
  for (const auto& member : sweep.runs) {
    const RunResult& run = *member;
    if (!has_metrics(run) || run.variant >= most_series) continue;
    if (!taken.emplace(run.variant, run.lr).second && !is_small && !seeds_only) continue;
    Comparison& comparison = by_rate[by_variant ? run.lr : 0];
    if (comparison.runs.size() == most_series) continue;
    if (by_variant && sweep.rates.size() > 1) comparison.rate = csv_number(run.lr);
    comparison.runs.push_back(
        by_variant ? RunHistory{&run, sweep.variants[run.variant].name, run.variant}
                   : RunHistory{&run, name_in_sweep(sweep, run), comparison.runs.size()});
  }
  std::vector<Comparison> comparisons;
  size_t left = by_rate.size();
  for (auto& entry : by_rate) {
    if (left-- <= most_rates) comparisons.push_back(std::move(entry.second));
  }
  return comparisons;
}

// The run with the lowest loss, and the one with the largest logit.
std::vector<RunHistory> extremes_of(const SweepResults& sweep) {
  const RunResult *best = nullptr, *wildest = nullptr;
  for (const auto& member : sweep.runs) {
    const RunResult& run = *member;
    if (!has_metrics(run)) continue;
    if (run.val_loss < (best != nullptr ? best->val_loss : HUGE_VAL)) best = &run;
    if (run.max_logit > (wildest != nullptr ? wildest->max_logit : -HUGE_VAL)) wildest = &run;
  }
  std::vector<RunHistory> runs;
  for (const RunResult* run : {best, wildest == best ? nullptr : wildest}) {
    if (run != nullptr) runs.push_back({run, name_in_sweep(sweep, *run), run->variant});
  }
  return runs;
}

std::string describe_sweep(const SweepResults& sweep) {
  std::string text =
      fmt::format("{}: {}, {} and {}.", counted(sweep.runs.size(), "run"),
                  counted(sweep.variants.size(), "variant"),
                  counted(sweep.rates.size(), "learning rate"), counted(sweep.seed_count, "seed"));
  std::map<std::string, size_t> statuses;
  for (const auto& run : sweep.runs) ++statuses[run->status];
  std::string tally;
  for (const auto& [status, count] : statuses)
    append_item(tally, fmt::format("{} {}", count, status));
  text += statuses.size() == 1 ? fmt::format(" All {}.", statuses.begin()->first)
                               : fmt::format(" Of the runs, {}.", tally);
  if (sweep.variants.size() > most_series)
    text += fmt::format(" Only the first {} variants are drawn.", most_series);
  return text;
}

class PageBuilder {
 public:
  void add_runs(const std::vector<RunResult>& all, const std::string& heading) {
    Runs runs;
    std::vector<RunHistory> drawn;
    for (const RunResult& run : all) {
      runs.push_back(&run);
      if (drawn.size() < most_series && !run.settings.empty())
        drawn.push_back({&run, run.name, drawn.size()});
    }
    read_histories(drawn, std::max<size_t>(drawn.size(), 1));
    begin_part(heading);
    body += diagnoses_html(runs) + results_table(runs, differing_settings(runs)) +
            shared_settings_html(runs);
    if (const SweepResults grouped = grouped_by_settings(all); !grouped.variants.empty()) {
      add_heading("By settings",
                  "A run that logged no val_loss counts with its last training loss.");
      add_grid(sweep_figures(grouped));
      body += sweep_table(grouped);
    }

    if (const Figures by_length = length_figures(all); !by_length.empty()) {
      add_heading("By sequence length", "");
      add_grid(by_length);
    }

    const Figures over_time = time_figures(drawn, Detail::full);
    add_heading("Over time", over_time.empty()           ? "No step has been recorded yet."
                             : all.size() > drawn.size() ? first_runs(drawn.size())
                                                         : "");
    add_grid(over_time);
    if (drawn.size() > most_with_heads) drawn.erase(drawn.begin() + most_with_heads, drawn.end());
    add_heads(drawn, all.size() > drawn.size() ? first_runs(drawn.size()) : "");
  }

  void add_sweep(const SweepResults& sweep, const std::string& heading) {
    // The runs that diverged come first among the diagnoses, and then those at the higher rates.
    Runs runs, worst_first;
    std::multimap<std::pair<bool, double>, const RunResult*> by_trouble;
    for (const auto& member : sweep.runs) {
      const RunResult& run = *member;
      runs.push_back(&run);
      by_trouble.emplace(std::pair(!run.diverged(), -run.lr), &run);
    }
    for (const auto& entry : by_trouble) worst_first.push_back(entry.second);

    begin_part(heading);
    body += element("p", describe_sweep(sweep)) + diagnoses_html(worst_first);
    add_grid(sweep_figures(sweep));
    body += sweep_table(sweep) + folded("Every run", results_table(runs, {})) +
            shared_settings_html(runs);
    if (!sweep.predictions.empty()) add_heading("The next size up", "");
    for (size_t i = 0; i < std::min(sweep.predictions.size(), most_predictions); ++i) {
      const Prediction prediction = reading((sweep.folder / "sweep.json").string(),
                                            [&] { return draw_prediction(sweep.predictions[i]); });
      body += element("p", prediction.sentences);
      add_grid(prediction.figures);
    }
    add_comparisons(sweep);
    std::vector<RunHistory> extremes = extremes_of(sweep);
    if (!extremes.empty()) read_histories(extremes, sweep.runs.size());
    add_heads(extremes, "Of the run with the lowest loss, and the one with the largest logit.");
  }

  void add_section(const Section& section) {
    add_heading(section.heading, "");
    for (const std::string& paragraph : section.paragraphs) body += element("p", paragraph);
    add_grid(section.figures);
  }

  void add_inspection(const std::vector<Inspection>& series, const TensorFile& patterns) {
    const Inspection& found = series.back();
    add_section({"Findings", found.findings});
    if (series.size() > 1) {
      add_heading("From model to model",
                  "The findings, the maps and the patterns are of the last.");
      add_grid(series_figures(series));
    }
    add_heading("Layer by head",
                fmt::format("On a text of {}, with a loss of {} nats.",
                            counted(found.tokens, "token"), short_number(found.loss)));
    add_grid(inspection_maps(found));
    add_heading("Attention patterns",
                fmt::format("On its first {}. Point at a head to see where a token looks.",
                            counted(patterns.tensors.at("ids").numel(), "token")));
    add_grid(layer_figures(patterns));
  }

  std::string body;
  Figures figures;

 private:
  static std::string first_runs(size_t count) {
    return fmt::format("Of the first {} runs.", count);
  }

  void begin_part(const std::string& heading) {
    if (!heading.empty()) body += "<hr>" + element("h1", heading);
  }

  void add_heading(std::string_view heading, std::string_view note) {
    body += element("h2", heading) + (note.empty() ? "" : element("p", note)) + "\n";
  }

  void add_grid(Figures more, const std::string& name_suffix = "") {
    // Three to a row would leave the fourth alone.
    const auto is_narrow = [](const Figure& figure) { return figure.width == column_width; };
    const bool in_pairs = std::count_if(more.begin(), more.end(), is_narrow) == 4;
    body += fmt::format("<div class=\"figures{}\">\n", in_pairs ? " pairs" : "");
    for (Figure& figure : more) {
      const std::string stem = figure.caption.name += name_suffix;
      for (int copy = 2; !names_.insert(figure.caption.name).second; ++copy)
        figure.caption.name = fmt::format("{}-{}", stem, copy);
      body += figure_html(figure);
      figures.push_back(std::move(figure));
    }
    body += "</div>\n";
  }

  void add_comparisons(const SweepResults& sweep) {
    std::vector<Comparison> comparisons = comparisons_of(sweep);
    if (comparisons.empty()) return;
    size_t shown = 0;
    for (const Comparison& comparison : comparisons) shown += comparison.runs.size();
    add_heading("Over time",
                shown == sweep.runs.size()
                    ? ""
                    : fmt::format("{} of the {} runs, with the first seed standing for the others. "
                                  "Each run's folder has the rest.",
                                  shown, sweep.runs.size()));
    body += "<div class=\"rates\">\n";
    for (Comparison& comparison : comparisons) {
      read_histories(comparison.runs, shown);
      const std::string& rate = comparison.rate;
      body += rate.empty()
                  ? "<section>"
                  : fmt::format("<section data-rate=\"{0}\"><h3>At learning rate {0}</h3>", rate);
      const Detail detail = comparisons.size() > 1 ? Detail::brief : Detail::full;
      add_grid(time_figures(comparison.runs, detail, rate.empty() ? "" : ", lr " + rate),
               rate.empty() ? "" : "_at_" + rate);
      body += "</section>\n";
    }
    body += "</div>\n";
  }

  void add_heads(const std::vector<RunHistory>& runs, const std::string& note) {
    if (const Figures maps = head_maps(runs); !maps.empty()) {
      add_heading("Layer by head", note);
      add_grid(maps);
    }
    Figures patterns;
    for (size_t i = 0; i < runs.size(); ++i) {
      for (Figure& figure : pattern_figures(runs[i], i + 1)) patterns.push_back(std::move(figure));
    }
    if (patterns.empty()) return;
    add_heading("Attention patterns", note);
    add_grid(std::move(patterns));
  }

  std::set<std::string> names_;
};

// The policy makes the browser refuse any request, whatever the page might come to hold.
constexpr const char* page_template = R"({signature}<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none';
  style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:">
<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">
{title}
<style>
{page_css}</style><style id="chart-style">
{chart_css}</style><style id="dark-style" media="{when_dark}">
{dark_css}</style></head>
<body><header><small>Clearhead report</small>{heading}</header><main>
{body}</main>
<script>
{page_js}</script></body></html>
)";

Page finished_page(std::string_view signature, const std::string& title, PageBuilder builder) {
  return {fmt::format(page_template, fmt::arg("signature", signature),
                      fmt::arg("title", element("title", title + " · Clearhead")),
                      fmt::arg("page_css", page_css), fmt::arg("chart_css", chart_css),
                      fmt::arg("when_dark", when_dark), fmt::arg("dark_css", dark_css),
                      fmt::arg("heading", element("h1", title)), fmt::arg("body", builder.body),
                      fmt::arg("page_js", page_js)),
          std::move(builder.figures)};
}

}  // namespace

Page make_page(const std::string& title, const Contents& contents) {
  const bool has_parts = contents.sweeps.size() + (contents.runs.empty() ? 0 : 1) > 1;
  PageBuilder builder;
  for (const SweepResults& sweep : contents.sweeps)
    builder.add_sweep(sweep, has_parts ? sweep.folder.string() : "");
  if (!contents.runs.empty()) builder.add_runs(contents.runs, has_parts ? "Runs" : "");
  return finished_page(page_signature, title, std::move(builder));
}

Page make_page(const std::string& title, const std::vector<Section>& sections,
               std::string_view signature) {
  PageBuilder builder;
  for (const Section& section : sections) builder.add_section(section);
  return finished_page(signature, title, std::move(builder));
}

Page make_page(const std::vector<Inspection>& series, const TensorFile& patterns) {
  PageBuilder builder;
  builder.add_inspection(series, patterns);
  return finished_page(inspection_signature, series.back().name, std::move(builder));
}

}  // namespace clearhead::reporting
