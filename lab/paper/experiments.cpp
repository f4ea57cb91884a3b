#include "lab/paper/experiments.hpp"

#include "lab/records/prediction.hpp"
#include "lab/report/prediction_figures.hpp"
#include "lab/runs/run_record.hpp"
#include "lab/support/json_file.hpp"

namespace clearhead::paper {
namespace {

using charts::Scale;
using Values = std::vector<double>;
using Table = ByRate;

charts::Quantity loss_axis() { return {"held-out loss (nats)", "loss", Scale::linear}; }
charts::Quantity logit_axis() { return {"max logit", "max_logit", Scale::log}; }

double mean_of(const Values& values) { return Spread::of(values).mean; }
double log_mean(const Values& values) { return std::log10(mean_of(values)); }
double log_mean_size(const Values& values) {
  double total = 0;
  for (const double value : values) total += std::abs(value);
  return std::log10(total / static_cast<double>(values.size()));
}
double log_logit(const RunResult& run) { return std::log10(final_logit(run)); }

// If it fails at no rate, it would need more than the highest.
BySeed log_failing_rate(const SweepVariant& curve) {
  return curve.over_rates(final_logit, [](const Table& logits) {
    return std::log10(std::fmin(failing_rate(logits), logits.rbegin()->first));
  });
}

BySeed log_best_rate(const SweepVariant& curve) {
  return curve.over_rates(final_loss, [](const Table& losses) {
    return std::log10(
        std::min_element(losses.begin(), losses.end(), [](const auto& a, const auto& b) {
          return a.second < b.second;
        })->first);
  });
}

BySeed sizes_of(BySeed values) {
  for (auto& [seed, value] : values) value = std::abs(value);
  return values;
}

Outcome growth(const Runs& runs) {
  const SweepVariant largest = runs.last();
  const auto rise_in = [&](const char* name, double (*reduce)(const Values&)) {
    return at_highest_rate(largest, Runs::metric(name, reduce)) -
           at_lowest_rate(largest, Runs::metric(name, reduce));
  };
  // Heads are listed layer by layer.
  const Measure worst_place = Runs::metric("max_logit", [](const Values& heads) {
    return static_cast<double>(std::max_element(heads.begin(), heads.end()) - heads.begin()) /
           static_cast<double>(heads.size());
  });
  const BySeed first_block_share = largest.over_rates(
      [&](const RunResult& run) {
        return worst_place(run) * number_entry(run.settings, "layers") < 1 ? 1 : 0;
      },
      [](const Table& is_first) {
        Values all;
        for (const auto& [rate, value] : is_first) all.push_back(value);
        return mean_of(all);
      });
  const BySeed norms = rise_in("q_norm", log_mean) - (0 - rise_in("k_norm", log_mean));
  return {{{"The learning rate that fails falls as the size grows",
            "From the smallest size to the largest, its fall in decades",
            log_failing_rate(runs.first()) - log_failing_rate(largest)},
           {"Block 0 is usually the worst",
            "At the largest size, the share of learning rates at which it is, less a half,",
            first_block_share - 0.5},
           {"The norms of q and k grow, more than their cosine",
            "From the lowest learning rate to the highest, their product's lead in decades",
            norms - rise_in("qk_cosine", log_mean_size)}},
          {runs.against_rate({"growth", "Max logit against learning rate, by size", ""},
                             logit_axis(), final_logit)}};
}

Outcome predicting(const Runs& runs) {
  // Each seed's own ladder is fitted without its largest size.
  std::map<int64_t, std::map<double, Table>> smaller;
  const std::vector<SweepVariant> sizes = runs.all();
  for (size_t size = 0; size + 1 < sizes.size(); ++size) {
    for (const auto& [rate, at_rate] : sizes[size].runs) {
      for (const RunResult* run : at_rate)
        smaller[run->seed][rate][sizes[size].block_parameters] = final_logit(*run);
    }
  }
  const Measure extrapolated = [&](const RunResult& run) {
    const Table& points = smaller[run.seed][run.lr];
    return points.size() < 2 ? NAN : fitted(points, sizes.back().block_parameters);
  };
  const BySeed predicted = runs.last().over_rates(
      extrapolated, [](const Table& logits) { return std::log10(failing_rate(logits)); });
  const Measure loss_if_failed = [](const RunResult& run) {
    return final_logit(run) > failing_logit ? final_loss(run) : NAN;
  };
  const BySeed best_failed = runs.last().over_rates(loss_if_failed, [](const Table& losses) {
    double lowest = NAN;
    for (const auto& [rate, loss] : losses) lowest = std::fmin(lowest, loss);
    return lowest;
  });
  const Json& ladders = runs.sweep.predictions;
  return {{{"The smaller sizes predict the largest's failing learning rate within a factor of 3",
            "The margin, in decades,",
            std::log10(3) - sizes_of(predicted - log_failing_rate(runs.last()))},
           {"Every run whose logits pass 10,000 is harmed",
            "At the largest size, the best such loss, less the best of all,",
            best_failed - runs.last().best_loss()}},
          ladders.empty() ? charts::Figures() : reporting::draw_prediction(ladders[0]).figures};
}

// Of a model that knows only the last token, counted from the batches that the run saw.
double bigram_loss(const RunResult& result) {
  const RunSetup run = read_run_setup(result.folder, with_built_in_plugins()).with_data();
  const Corpus& corpus = run.corpus();
  constexpr double prior = 0.01;
  std::map<std::pair<double, double>, double> pairs;
  Table singles;
  const auto for_each_pair = [](const Tensor& windows,
                                const std::function<void(double, double)>& visit) {
    const Values ids = windows.to_vector();
    for (int64_t i = 0; i < std::ssize(ids); ++i) {
      if (i % windows.size(1) > 0) visit(ids[i - 1], ids[i]);
    }
  };
  for (int64_t step = 0; step < run.steps; ++step) {
    for_each_pair(corpus.training_batch(run.batch, run.seed, step), [&](double last, double next) {
      ++pairs[{last, next}];
      ++singles[last];
    });
  }
  Values losses;
  for_each_pair(corpus.held_out_windows(0, run.eval_windows > 0
                                               ? std::min(run.eval_windows, corpus.held_out_count())
                                               : corpus.held_out_count()),
                [&](double last, double next) {
                  losses.push_back(-std::log(
                      (pairs[{last, next}] + prior) /
                      (singles[last] + prior * static_cast<double>(run.model.vocabulary))));
                });
  return mean_of(losses);
}

Outcome forcing(const Runs& runs) {
  const BySeed at_most = runs.last().best_loss();
  return {{{"The loss is worse at κ = 1,000", "Its rise from the smallest κ",
            runs.first({{"qk_scale", 1e3}}).best_loss() - runs.first().best_loss()},
           {"At the largest κ it is worse than a bigram model's", "Its excess over that",
            at_most - at_lowest_rate(runs.last(), bigram_loss)}},
          {runs.against_setting({"forcing", "Loss against forced logits", ""},
                                {"κ", "qk_scale", Scale::log}, loss_axis(), final_loss),
           runs.against_setting({"forced_logits", "The logits that κ gives", ""},
                                {"κ", "qk_scale", Scale::log}, logit_axis(), final_logit)}};
}

Outcome output_logits(const Runs& runs) {
  const Measure log_z = Runs::metric("log_z", mean_of);
  const auto without = [&](const SweepVariant& curve) { return at_highest_rate(curve, log_z); };
  const BySeed small = without(runs.first({{"z_loss", 0}})),
               large = without(runs.last({{"z_loss", 0}}));
  return {{{"The smallest size's output logits drift far negative", "How far ln Z ends under −10",
            -10 - small},
           {"So do the largest's", "How far ln Z ends under −10", -10 - large},
           {"z-loss holds them", "At the largest size, how much nearer to 0 ln Z ends",
            sizes_of(large) - sizes_of(at_highest_rate(runs.last(), log_z))}},
          {runs.against_rate({"output_logits", "ln Z at the end", ""},
                             {"ln Z", "log_z", Scale::linear}, log_z)}};
}

Outcome warm_up(const Runs& runs) {
  return {{{"A longer warm-up lowers sensitivity", "Its fall from the shortest to the longest",
            runs.first().sensitivity() - runs.last().sensitivity()}},
          {runs.against_rate({"warm_up", "Loss against learning rate, by warm-up", ""}, loss_axis(),
                             final_loss)}};
}

Outcome decay(const Runs& runs) {
  return {{{"Independent decay is less sensitive", "Its lead",
            runs.first({{"arm", "coupled"}}).sensitivity() -
                runs.first({{"arm", "independent"}}).sensitivity()}},
          {runs.against_rate({"decay", "Loss against learning rate, by decay", ""}, loss_axis(),
                             final_loss)}};
}

Outcome depth(const Runs& runs) {
  return {
      {{"Depth raises sensitivity faster than width",
        "At equal parameters, the deep model's less the wide one's",
        runs.last({{"arm", "deep"}}).sensitivity() - runs.last({{"arm", "wide"}}).sensitivity()}},
      {runs.against_rate({"depth", "Loss against learning rate, deep and wide", ""}, loss_axis(),
                         final_loss)}};
}

Outcome mu_param(const Runs& runs) {
  const Json standard = {{"arm", "standard"}}, scaled = {{"arm", "mup"}};
  const auto shift = [&](const Json& arm) {
    return sizes_of(log_best_rate(runs.last(arm)) - log_best_rate(runs.first(arm)));
  };
  return {
      {{"It holds the best learning rate stiller across widths",
        "How much less that moves, in decades,", shift(standard) - shift(scaled)},
       {"It does not improve the best loss", "The margin by which its gain stays under 0.02 nats",
        0.02 - (runs.last(standard).best_loss() - runs.last(scaled).best_loss())},
       {"It does not improve sensitivity", "The margin by which its gain stays under 0.02 nats",
        0.02 - (runs.last(standard).sensitivity() - runs.last(scaled).sensitivity())},
       {"It does not replace QK-Norm",
        "Without QK-Norm, the decades by which the logits pass 10,000 at the highest learning rate",
        at_highest_rate(runs.last({{"qk_norm", "none"}}), log_logit) - std::log10(failing_logit)}},
      {runs.against_rate({"mup", "Loss against learning rate, with μParam", ""}, loss_axis(),
                         final_loss)}};
}

Outcome epsilon(const Runs& runs) {
  const Measure gradient = Runs::metric("grad_rms", log_mean, 0.5),
                update = Runs::metric("update_rms", log_mean, 0.5);
  const Json least = {{"adam_eps", runs.sweep.runs[0]->settings.value("adam_eps", Json())}};
  const SweepVariant small = runs.first(least), large = runs.last(least);
  return {
      {{"The gradient's RMS falls with size", "At the highest learning rate, its fall in decades",
        at_highest_rate(small, gradient) - at_highest_rate(large, gradient)},
       {"It falls with the learning rate", "At the largest size, its fall in decades",
        at_lowest_rate(large, gradient) - at_highest_rate(large, gradient)},
       {"Updates collapse once ε is near it", "With the largest ε, their fall in decades",
        at_highest_rate(large, update) - at_highest_rate(runs.last(), update)}},
      {runs.against_rate({"gradient_rms", "Gradient RMS, halfway", ""},
                         {"RMS", "grad_rms", Scale::log}, Runs::metric("grad_rms", mean_of, 0.5)),
       runs.against_rate({"update_rms", "Update RMS, halfway", ""},
                         {"RMS", "update_rms", Scale::log},
                         Runs::metric("update_rms", mean_of, 0.5))}};
}

}  // namespace

const std::vector<Experiment>& experiments() {
  static const std::vector<Experiment> all = {
      {"growth", "growth", "Logit growth across sizes",
       "Without QK-Norm, a larger model fails at a lower learning rate, most often in its first "
       "block, "
       "because q and k grow long.",
       growth},
      {"predicting", "growth", "Predicting it",
       "A quadratic through small models' max logits predicts a larger one's failure, and every "
       "run above 10,000 failed.",
       predicting},
      {"forcing", "forcing", "Forcing it",
       "Large logits are a cause: forced on a model, they raise its loss, in the end above a "
       "bigram model's.",
       forcing},
      {"output", "output", "Output logits diverge",
       "With no decay, the output logits of every size drift far below zero late in training, "
       "unless z-loss holds them.",
       output_logits},
      {"warmup", "warmup", "Warm-up",
       "A longer warm-up makes the loss less sensitive to the learning rate.", warm_up},
      {"decay", "decay", "Decay",
       "A decay that does not scale with the peak learning rate is less sensitive than PyTorch's.",
       decay},
      {"depth", "depth", "Depth against width",
       "Sensitivity rises faster with depth than with width.", depth},
      {"mup", "mup", "μParam",
       "It keeps the best learning rate in one place as the width changes, but improves neither "
       "loss nor "
       "sensitivity, and still needs QK-Norm.",
       mu_param},
      {"epsilon", "epsilon", "AdamW's ε",
       "Gradients shrink as the size and the learning rate grow, and updates collapse when they "
       "near ε.",
       epsilon}};
  return all;
}

}  // namespace clearhead::paper
