#include "lab/foreign/names.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <iterator>
#include <optional>
#include <sstream>

#include "tensor/error.hpp"

namespace clearhead::foreign {
namespace {

using Words = Setting::Words;

// Each metric's spellings, the best first, as plain() gives them.
const std::vector<std::pair<std::string, std::string>> spellings = {
    {"step",
     "global_step train_global_step trainer_global_step step train_step iter iteration iter_num "
     "current_steps num_updates steps"},
    {"loss",
     "loss train_loss_step train_loss training_loss loss_train loss_step train_step_loss "
     "train_batch_loss lm_loss train_lm_loss train_crossentropyloss train_ce_loss "
     "loss_train_total reduced_train_loss global_avg_loss train_loss_epoch loss_epoch"},
    {"val_loss",
     "val_loss eval_loss val_loss_epoch valid_loss validation_loss loss_val loss_eval loss_valid "
     "loss_validation lm_loss_validation dev_loss test_loss loss_test"},
    {"grad_norm",
     "grad_norm gradient_norm gradnorm gnorm total_grad_norm global_grad_norm grad_norm_total "
     "grad_2_0_norm_total l2_norm_grad_global"},
    {"lr", "lr learning_rate lr_adamw lr_adam lr_sgd"},
    {"max_logit",
     "max_logit max_attn_logit max_attention_logit attn_max_logit attention_max_logit "
     "attn_logit_max attention_logit_max max_qk_logit qk_max_logit max_attn_logits "
     "max_attention_logits max_logits"},
    {"entropy",
     "attn_entropy attention_entropy min_attn_entropy min_attention_entropy attn_entropy_min "
     "mean_attn_entropy mean_attention_entropy attn_entropy_mean entropy"},
    {"log_z", "log_z logz"},
    {"grad_rms", "grad_rms"},
    {"update_rms", "update_rms"}};

// "Layer3/Max.Logit" has the words layer, 3, max and logit.
Words words_of(const std::string& name) {
  std::string spaced;
  for (const unsigned char letter : name) {
    const bool starts_number =
        std::isdigit(letter) != 0 && (spaced.ends_with("layer") || spaced.ends_with("head"));
    if (starts_number) spaced += ' ';
    spaced += std::isalnum(letter) != 0 ? static_cast<char>(std::tolower(letter)) : ' ';
  }
  std::istringstream text(spaced);
  return {std::istream_iterator<std::string>(text), {}};
}

std::string plain(const Words& words) { return fmt::format("{}", fmt::join(words, "_")); }

// Removes words such as "layer 3", and returns the number.
std::optional<size_t> take_index(Words& words, const Words& labels) {
  constexpr size_t most = 1024;
  for (size_t i = 0; i + 1 < words.size(); ++i) {
    const std::string& digits = words[i + 1];
    size_t index = most;
    std::from_chars(digits.data(), digits.data() + digits.size(), index);
    if (index >= most || std::ranges::count(labels, words[i]) == 0) continue;
    words.erase(words.begin() + static_cast<int64_t>(i),
                words.begin() + static_cast<int64_t>(i) + 2);
    return index;
  }
  return std::nullopt;
}

// Lower is better. A name in a group, such as "optim/lr", comes after every whole name.
std::optional<size_t> rank_of(const std::string& metric, const Words& known,
                              const std::string& column) {
  if (metric != "val_loss" && names_held_out_data(column)) return std::nullopt;
  const auto place_of = [&](const std::string& name) -> size_t {
    return std::ranges::find(known, plain(words_of(name))) - known.begin();
  };
  if (place_of(column) < known.size()) return place_of(column);
  const size_t last_part = place_of(column.substr(column.rfind('/') + 1));
  if (last_part == known.size() || metric == "step") return std::nullopt;
  return known.size() + last_part;
}

// Of several columns in groups, such as "actor/loss" and "critic/loss", none is the metric.
std::vector<Source> best_column(const std::string& metric, const Words& known,
                                const std::map<std::string, Column>& columns) {
  std::map<size_t, Words> by_rank;
  for (const auto& entry : columns) {
    if (const auto rank = rank_of(metric, known, entry.first))
      by_rank[*rank].push_back(entry.first);
  }
  if (by_rank.empty()) return {};
  const Words& best = by_rank.begin()->second;
  if (by_rank.begin()->first >= known.size() && best.size() > 1) return {};
  return {{std::ranges::max(best, {}, [&](const std::string& name) {
    return std::pair(columns.at(name).count, name == metric);
  })}};
}

// Such as "max_logit/layer_3" or "layers.3.head_0.attn_entropy".
std::vector<Source> columns_by_layer(const Words& known,
                                     const std::map<std::string, Column>& columns) {
  std::map<size_t, std::vector<Source>> by_depth;
  for (const auto& entry : columns) {
    Words words = words_of(entry.first);
    const auto layer = take_index(words, {"layer", "layers", "block", "blocks"});
    const auto head = take_index(words, {"head", "heads"});
    const std::string rest = "_" + plain(words);
    const auto ends_name = [&](const std::string& name) { return rest.ends_with("_" + name); };
    if (!layer || names_held_out_data(entry.first) || std::ranges::none_of(known, ends_name))
      continue;
    const std::vector<size_t> place = head ? std::vector{*layer, *head} : std::vector{*layer};
    by_depth[place.size()].push_back({entry.first, place});
  }
  return by_depth.empty() ? std::vector<Source>() : by_depth.rbegin()->second;
}

}  // namespace

bool is_known_metric(const std::string& name) {
  return std::ranges::any_of(spellings, [&](const auto& entry) { return entry.first == name; });
}

bool names_held_out_data(const std::string& name) {
  static const Words marks = {"val", "valid", "validation", "eval", "test", "dev"};
  const Words words = words_of(name);
  return std::ranges::find_first_of(words, marks) != words.end();
}

Setting map_setting(Setting::Words& words) {
  return list_setting("map", words, "METRIC=NAME",
                      "What another program's log calls a metric, such as loss=train/nll. The "
                      "metrics are step, loss, val_loss, grad_norm, lr, max_logit, entropy, log_z, "
                      "grad_rms and update_rms");
}

NameMap parse_name_map(const Setting::Words& words) {
  NameMap names;
  for (const std::string& word : words) {
    std::istringstream pairs(word);
    for (std::string pair; std::getline(pairs, pair, ',');) {
      const size_t sign = pair.find('=');
      require(sign != pair.npos, "--map needs METRIC=NAME, such as loss=train/nll, not \"{}\"",
              pair);
      std::string metric = pair.substr(0, sign), name = pair.substr(sign + 1);
      if (!is_known_metric(metric)) std::swap(metric, name);
      require(is_known_metric(metric), "--map {}: neither side is a metric; --help lists them",
              pair);
      require(names.emplace(metric, name).second, "--map names {} twice", metric);
    }
  }
  return names;
}

Sources recognise(const std::map<std::string, Column>& columns, const NameMap& given) {
  Sources sources;
  Words all;
  for (const auto& entry : columns) all.push_back(entry.first);
  std::map<std::string, Column> others = columns;
  for (const auto& [metric, name] : given) {
    require(columns.contains(name), "--map {}={}: the log has no such column{}", metric, name,
            suggestion(name, all));
    sources[metric] = {{name}};
    others.erase(name);
  }
  for (const auto& [metric, list] : spellings) {
    if (given.contains(metric)) continue;
    std::istringstream text(list);
    const Words known(std::istream_iterator<std::string>(text), {});
    std::vector<Source> found;
    if (metric == "max_logit" || metric == "entropy") found = columns_by_layer(known, others);
    if (found.empty()) found = best_column(metric, known, others);
    if (found.empty()) continue;
    // Reinforcement learning and TRL log the entropy of the predictions under this name.
    const Words words = words_of(found[0].column);
    const bool is_bare = found[0].place.empty() && !columns.at(found[0].column).has_lists &&
                         plain(words).find("att") == std::string::npos;
    if (metric != "entropy" || !is_bare || sources.contains("max_logit")) sources[metric] = found;
  }
  return sources;
}

}  // namespace clearhead::foreign
