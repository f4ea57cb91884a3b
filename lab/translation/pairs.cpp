#include "lab/translation/pairs.hpp"

#include "lab/support/json_file.hpp"
#include "lab/tokens/learn_bpe.hpp"

namespace clearhead {
namespace {

// Unlike std::shuffle, it gives the same order with every standard library.
template <class T>
void shuffle_by_key(std::vector<T>& items, RandomKey key) {
  for (int64_t i = std::ssize(items) - 1; i > 0; --i)
    std::swap(items[i], items[key.below(i + 1, i)]);
}

Languages languages_of(const TaskSettings& settings) {
  Languages given = {settings.text.source_lang, settings.text.target_lang};
  if (!given.source.empty() || !given.target.empty() || !settings.saved.contains("languages.json"))
    return given;
  return reading("the checkpoint's languages.json", [&]() -> Languages {
    const Json saved = parse_json(settings.saved.at("languages.json"));
    return {saved.at("source"), saved.at("target")};
  });
}

Tokenizer tokenizer_of(const TaskSettings& settings, const std::vector<SentencePair>& training) {
  if (!settings.saved.empty() || training.empty()) {
    require(settings.saved.contains("tokenizer.json"),
            "the run's checkpoint has no tokenizer.json");
    return reading("the checkpoint's tokenizer.json",
                   [&] { return Tokenizer::from_json(settings.saved.at("tokenizer.json")); });
  }
  if (!settings.text.tokenizer.empty()) return Tokenizer::from_json(settings.text.tokenizer);
  require(settings.text.vocabulary > byte_vocabulary,
          "--vocabulary must be at least 257: a token for each byte, and an end token");
  std::string text;
  for (const SentencePair& pair : training) {
    if (!pair.source.empty() && !pair.target.empty())
      text += pair.source + "\n" + pair.target + "\n";
  }
  return learn_bpe(text, settings.text.vocabulary - 1);  // the model adds its end token
}

// `use` is "training" or "validation".
std::vector<TokenPair> usable_pairs(const ParallelText& text, int64_t context, const char* use,
                                    TranslationData& data) {
  std::vector<TokenPair> usable;
  int64_t empty = 0, overlong = 0;
  for (size_t line = 0; line < text.pairs.size(); ++line) {
    TokenPair pair = {data.tokenizer.encode(text.pairs[line].source, false),
                      data.tokenizer.encode(text.pairs[line].target, false), line};
    if (pair.source.empty() || pair.target.empty()) {
      ++empty;
    } else if (static_cast<int64_t>(pair.length()) >= context) {
      ++overlong;
    } else {
      usable.push_back(std::move(pair));
    }
  }
  const int64_t skipped = empty + overlong + text.ambiguous_lines;
  std::string skips;
  if (skipped > 0)
    skips = fmt::format("; skipped {}: {} with an empty side, {} longer than --context {}", skipped,
                        empty, overlong, context);
  if (text.ambiguous_lines > 0)
    skips += fmt::format(", {} without exactly one tab", text.ambiguous_lines);
  require(!usable.empty(), "there is no pair of sentences for {}{}", use, skips);
  data.notes.push_back(
      fmt::format("The {} loss is over {} sentence pairs{}.", use, usable.size(), skips));
  return usable;
}

}  // namespace

TranslationData TranslationData::read(const TaskSettings& settings) {
  require(
      !settings.data.empty() || !settings.saved.empty(),
      "--task translate needs sentences and their translations, as in --data train.de train.en");
  TranslationData data = {.languages = languages_of(settings)};
  const auto text_of = [&](const Files& files) {
    return read_parallel_text(files, settings.text.encoding, settings.text.data_format,
                              data.languages);
  };
  ParallelText training = text_of(settings.data), validation = text_of(settings.val_data);
  if (!settings.data.empty() && settings.val_data.empty()) {
    const auto held_out = training.pairs.end() - (std::ssize(training.pairs) + 9) / 10;
    validation.pairs.assign(held_out, training.pairs.end());
    training.pairs.erase(held_out, training.pairs.end());
  }
  require(settings.data.empty() || !training.pairs.empty(),
          "--data has too few sentence pairs to train on");
  if (!data.languages.source.empty())
    data.notes.push_back(
        fmt::format("Translating from {} to {}.", data.languages.source, data.languages.target));
  data.tokenizer = tokenizer_of(settings, training.pairs);
  if (!settings.data.empty())
    data.training = usable_pairs(training, settings.context, "training", data);
  if (!settings.data.empty() || !settings.val_data.empty())
    data.validation = usable_pairs(validation, settings.context, "validation", data);
  data.references = std::move(validation.pairs);
  return data;
}

SmallFiles TranslationData::files() const {
  return {
      {"tokenizer.json", tokenizer.json()},
      {"languages.json", json_line({{"source", languages.source}, {"target", languages.target}})}};
}

int64_t TranslationData::long_sentence() const {
  std::vector<int64_t> lengths;
  for (const TokenPair& pair : training)
    lengths.insert(lengths.end(), {std::ssize(pair.source) + 1, std::ssize(pair.target) + 1});
  if (lengths.empty()) return 2;  // the scale will then come from a checkpoint
  std::ranges::sort(lengths);
  return lengths[(lengths.size() * 39 + 39) / 40 - 1];
}

std::vector<size_t> LengthBatches::at(const std::vector<TokenPair>& pairs, uint64_t seed,
                                      int64_t step) {
  const int64_t count = std::max<int64_t>(std::ssize(pairs) / batch_size_, 1), epoch = step / count;
  if (planned_ != std::pair(seed, epoch)) {
    const RandomKey key = RandomKey(seed).fork("batches").fork(epoch);
    // With fewer pairs than a batch holds, some are repeated.
    std::vector<size_t> order(std::max<size_t>(pairs.size(), batch_size_));
    for (size_t i = 0; i < order.size(); ++i) order[i] = i % pairs.size();
    shuffle_by_key(order, key.fork("pairs"));
    order.resize(count * batch_size_);
    std::ranges::stable_sort(order, {}, [&](size_t i) { return pairs[i].length(); });
    batches_.clear();
    for (auto first = order.begin(); first != order.end(); first += batch_size_)
      batches_.emplace_back(first, first + batch_size_);
    shuffle_by_key(batches_, key.fork("order"));
    planned_ = {seed, epoch};
  }
  return batches_[step % count];
}

}  // namespace clearhead
