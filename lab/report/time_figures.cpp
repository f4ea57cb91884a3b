#include "lab/report/time_figures.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "lab/charts/chart.hpp"
#include "lab/support/console.hpp"
#include "tensor/error.hpp"

namespace clearhead::reporting {
namespace {

struct MetricStyle {
  const char *key, *title, *label;
  Scale scale;
  Detail detail;  // the least at which it is drawn
  const char* note;
  const char* over_heads = "The largest";
};

// In the order of the page. A metric that is not here is drawn after them, under its own name.
constexpr std::array known_metrics = {
    MetricStyle{"loss", "Training loss", "loss (nats per token)", Scale::automatic, Detail::brief,
                "On the training batches, before their updates."},
    MetricStyle{"max_logit", "Max attention logit", "max logit", Scale::log, Detail::brief,
                "A dotted line is the bound that QK-Norm's gains or a soft-cap set."},
    MetricStyle{"entropy", "Lowest attention entropy", "entropy (nats)", Scale::from_zero,
                Detail::brief, "At 0, every query looks at a single key.", "The lowest"},
    MetricStyle{"grad_norm", "Gradient norm", "gradient norm", Scale::log, Detail::brief,
                "Of all the weights, before clipping."},
    MetricStyle{"wq_spectral", "Spectral norm of W_q", "spectral norm", Scale::automatic,
                Detail::brief, "The most by which a head's query matrix stretches its input."},
    MetricStyle{"wk_spectral", "Spectral norm of W_k", "spectral norm", Scale::automatic,
                Detail::brief, "The most by which a head's key matrix stretches its input."},
    MetricStyle{"val_loss", "Held-out loss", "loss (nats per token)", Scale::automatic,
                Detail::brief, "On data that is never trained on."},
    MetricStyle{History::mean_entropy, "Mean attention entropy", "entropy (nats)", Scale::from_zero,
                Detail::full, "", "The mean"},
    MetricStyle{"wq_frobenius", "Frobenius norm of W_q", "Frobenius norm", Scale::automatic,
                Detail::full, ""},
    MetricStyle{"wk_frobenius", "Frobenius norm of W_k", "Frobenius norm", Scale::automatic,
                Detail::full, ""},
    MetricStyle{"q_norm", "Length of the queries", "mean length of q", Scale::automatic,
                Detail::full, "After any QK-Norm."},
    MetricStyle{"k_norm", "Length of the keys", "mean length of k", Scale::automatic, Detail::full,
                "After any QK-Norm."},
    MetricStyle{"first_token_weight", "Attention to the first token", "mean weight",
                Scale::from_zero, Detail::full, "Near 1, a head uses that token as a sink."},
    MetricStyle{"row_spread", "Spread within a row", "row spread", Scale::log, Detail::full,
                "Only this can saturate the softmax."},
    MetricStyle{"qk_cosine", "Cosine of q and k", "mean cosine", Scale::linear, Detail::full,
                "Over the pairs that are visible."},
    MetricStyle{"max_logit_before_cap", "Max logit before the soft-cap", "max logit", Scale::log,
                Detail::full, ""},
    MetricStyle{"log_z", "Output log Z", "mean ln Z", Scale::linear, Detail::full,
                "The loss is blind to it, so it may drift."},
    MetricStyle{"residual_rms", "Residual stream", "RMS", Scale::automatic, Detail::full,
                "As it leaves each block."},
    MetricStyle{"grad_rms", "Gradient RMS", "RMS", Scale::log, Detail::full,
                "Near AdamW's epsilon, updates shrink."},
    MetricStyle{"update_rms", "Update RMS", "RMS", Scale::log, Detail::full,
                "Before it is multiplied by the rate."},
    MetricStyle{"adam_g2_over_v", "AdamW's g² / v", "mean of g² / v", Scale::automatic,
                Detail::full, "Far above 1, the gradient has outgrown its running average."},
    MetricStyle{"lr", "Learning rate", "learning rate", Scale::from_zero, Detail::full, ""},
};

constexpr const char* bound_key = "logit_bound";  // drawn with max_logit

LayerGroups layer_groups(const std::vector<RunHistory>& runs) {
  if (runs.size() != 1) return {};
  const Json& settings = runs[0].run->settings;
  const Json layers = settings.contains("attention_layers")
                          ? Json(settings["attention_layers"].size())
                          : settings.value("layers", Json());
  return {layers.is_number() && layers >= 1 && layers <= 1e6 ? layers.get<size_t>() : 0};
}

std::string name_of_group(const RunResult& run, LayerGroups groups, size_t group) {
  const size_t first = groups.first_of(group), last = groups.first_of(group + 1) - 1;
  if (const std::vector<std::string> names = layer_names(run, groups.layers); !names.empty())
    return first == last ? names[first] : fmt::format("{}–{}", names[first], names[last]);
  return first == last ? fmt::format("layer {}", first) : fmt::format("layers {}–{}", first, last);
}

struct Found {
  bool lists = false, thinned = false, several_points = false, by_layer = false;
};

Found add_series(Chart& chart, const std::vector<RunHistory>& runs, const std::string& key) {
  Found found;
  for (const RunHistory& run : runs) {
    const auto metric = run.history.metrics.find(key);
    if (metric == run.history.metrics.end()) continue;
    const std::vector<Trace>& traces = metric->second.traces;
    found.lists |= metric->second.is_from_lists;
    found.by_layer = traces.size() > 1;
    for (size_t i = 0; i < traces.size(); ++i) {
      Series series = found.by_layer ? Series{name_of_group(*run.run, layer_groups(runs), i), i}
                                     : Series{run.name, run.style};
      series.is_bound = key == bound_key;
      for (const Reading& reading : traces[i].readings())
        series.points.push_back({static_cast<double>(reading.step), reading.value});
      found.thinned |= traces[i].is_thinned();
      found.several_points |= series.points.size() > 1;
      chart.series.push_back(std::move(series));
    }
  }
  return found;
}

// The plain part of a metric's name, for a file's.
std::string file_name_part(std::string key) {
  const auto is_plain = [](char c) { return ('a' <= c && c <= 'z') || ('0' <= c && c <= '9'); };
  key.resize(std::min<size_t>(key.size(), 40));
  for (char& c : key) c = 'A' <= c && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  std::replace_if(key.begin(), key.end(), std::not_fn(is_plain), '_');
  return key.empty() ? "metric" : key;
}

void add_figure(const std::vector<RunHistory>& runs, const MetricStyle& style,
                const std::string& title_suffix, Figures& figures) {
  const std::string key = style.key;
  Chart chart = {.caption = {file_name_part(key), style.title + title_suffix, ""},
                 .subject = "run",
                 .x = {"step", "step", Scale::whole},
                 .y = {style.label, key, style.scale}};
  const Found found = add_series(chart, runs, key);
  // One validation score for each run is in the table of runs.
  if (chart.series.empty() || (key.starts_with("val_") && !found.several_points)) return;
  if (found.by_layer) chart.subject = "layers";

  std::string& note = chart.caption.note;
  if (found.lists) {
    note = fmt::format("{} over {}.", style.over_heads,
                       found.by_layer ? "each layer's heads" : "all layers and heads");
  }
  const bool is_unbounded = key == "max_logit" && !add_series(chart, runs, bound_key).lists;
  // Another program's model may have a bound that it did not log.
  const bool is_ours = std::ranges::none_of(runs, [](const auto& x) { return !!x.run->imported; });
  if (!is_unbounded || is_ours)
    append_item(note, is_unbounded ? "Nothing bounds it here." : style.note, " ");
  if (found.thinned) note += " Thinned to the lowest and highest in each span of steps.";
  figures.push_back(draw_lines(chart));
}

}  // namespace

void read_histories(std::vector<RunHistory>& runs, size_t runs_on_page) {
  // 1,000 points are three to a pixel. With many runs, the page's size sets the limit instead.
  const size_t most_readings = std::clamp<size_t>(8000 / runs_on_page, 80, 1000);
  for (RunHistory& run : runs) {
    try {
      run.history = read_history(*run.run, layer_groups(runs), most_readings);
    } catch (const InputError& error) {
      if (!run.run->may_be_damaged) throw;
      print_note("The report leaves out {}\n", error.what());
    }
  }
}

Figures time_figures(const std::vector<RunHistory>& runs, Detail detail,
                     const std::string& title_suffix) {
  std::set<std::string> others;
  bool has_more = false;
  for (const RunHistory& run : runs) {
    for (const auto& metric : run.history.metrics) others.insert(metric.first);
    has_more |= run.history.has_more_metrics;
  }
  others.erase(bound_key);
  others.erase("val_bits_per_byte");  // it is val_loss in other units
  others.erase("initial_val_loss");

  Figures figures;
  for (const MetricStyle& style : known_metrics) {
    others.erase(style.key);
    if (style.detail == Detail::brief || detail == Detail::full)
      add_figure(runs, style, title_suffix, figures);
  }
  for (const std::string& name : others) {
    has_more |= figures.size() >= History::most_metrics;
    if (figures.size() >= History::most_metrics) break;
    const char* key = name.c_str();
    add_figure(runs, {key, key, key, Scale::automatic, detail, ""}, title_suffix, figures);
  }
  if (has_more && !figures.empty()) {
    figures.back().caption.note +=
        fmt::format(" Metrics beyond the first {} are not drawn.", History::most_metrics);
  }
  return figures;
}

}  // namespace clearhead::reporting
