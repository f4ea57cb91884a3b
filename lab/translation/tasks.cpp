#include "lab/translation/tasks.hpp"

#include <numeric>

#include "lab/support/text.hpp"
#include "lab/translation/beam_search.hpp"
#include "lab/translation/bleu.hpp"
#include "lab/translation/pairs.hpp"

namespace clearhead {
namespace {

// A batch is the sources and the targets, each as a Translator reads them.
class TranslationTask : public Task {
 public:
  TranslationTask(const TaskSettings& settings, TranslationData data, int64_t vocabulary)
      : data_(std::move(data)),
        model_(vocabulary, settings.blocks, data_.long_sentence(), settings.seed),
        batches_(settings.batch),
        context_(settings.context),
        label_smoothing_(settings.flags.at("label-smoothing")),
        search_{std::llround(settings.flags.at("beam")), settings.flags.at("length-penalty")} {
    require(static_cast<double>(search_.beam) == settings.flags.at("beam"),
            "--beam takes a whole number");
    require(context_ > 1, "--task translate needs a --context of at least 2");
  }

  Module& model() override { return model_; }
  std::vector<Stack*> stacks() override { return {&model_.encoder, &model_.decoder}; }
  SmallFiles files() const override { return data_.files(); }
  Texts notes() const override { return data_.notes; }

  Tensors batch(uint64_t seed, int64_t step) const override {
    return batch_of(data_.training, batches_.at(data_.training, seed, step));
  }

  Tensor loss(const Tensors& batch, Pass& pass) const override {
    return model_.loss(batch[0], batch[1], label_smoothing_, pass);
  }

  Tensor example_weights(const Tensors& batch) const override {
    return sum(batch[1] != Translator::padding, {1});
  }

  int64_t validation_size() const override { return std::ssize(data_.validation); }
  Tensors validation_batch(int64_t first, int64_t count) const override {
    std::vector<size_t> places(count);
    std::iota(places.begin(), places.end(), first);
    return batch_of(data_.validation, places);
  }

  // The pairs that the loss skips count here, as they do when sacrebleu scores the whole file.
  Scores further_scores(double /*val_loss*/, int64_t count) const override {
    const size_t lines =
        count < validation_size() ? data_.validation[count].line : data_.references.size();
    Texts sources(lines), references(lines);
    for (size_t i = 0; i < lines; ++i) {
      sources[i] = data_.references[i].source;
      references[i] = data_.references[i].target;
    }
    return {{"bleu", corpus_bleu(sample(sources), references)}};
  }

  // The model has seen nothing longer than the context, so a longer line is translated in pieces.
  Texts sample(const Texts& lines) const override {
    std::vector<TokenIds> pieces;
    std::vector<size_t> line_of_piece;
    for (size_t line = 0; line < lines.size(); ++line) {
      const TokenIds ids = data_.tokenizer.encode(as_one_line(lines[line]), false);
      for (int64_t first = 0; first < std::ssize(ids); first += context_ - 1) {
        pieces.emplace_back(ids.begin() + first,
                            ids.begin() + std::min(first + context_ - 1, std::ssize(ids)));
        line_of_piece.push_back(line);
      }
    }
    pieces = translate(model_, pieces, search_);
    Texts translations(lines.size());
    for (size_t i = 0; i < pieces.size(); ++i)
      translations[line_of_piece[i]] += " " + as_one_line(data_.tokenizer.decode(pieces[i]));
    for (std::string& translation : translations) translation = as_one_line(translation);
    return translations;
  }

  // A query is named for the token that it predicts.
  std::pair<Texts, Texts> cross_attention_labels(const Tensors& example) const override {
    const auto texts_of = [&](const Tensor& ids) {
      Texts texts;
      WholeCharacters characters;
      for (const int64_t id : ids.to_indices())
        texts.push_back(id == model_.end_token() ? "<end>"
                                                 : characters.add(data_.tokenizer.bytes_of(id)));
      return texts;
    };
    return {texts_of(example[1]), texts_of(example[0])};
  }

 private:
  Tensors batch_of(const std::vector<TokenPair>& pairs, const std::vector<size_t>& places) const {
    std::vector<TokenIds> sources, targets;
    for (const size_t place : places) {
      sources.push_back(pairs.at(place).source);
      targets.push_back(pairs.at(place).target);
    }
    return {padded_sentences(sources, model_.end_token()),
            padded_sentences(targets, model_.end_token())};
  }

  TranslationData data_;
  Translator model_;
  mutable LengthBatches batches_;
  int64_t context_;
  double label_smoothing_;
  BeamOptions search_;
};

std::unique_ptr<Task> make_translation(const TaskSettings& settings) {
  TranslationData data = TranslationData::read(settings);
  const int64_t with_end_token = data.tokenizer.size() + 1;
  return std::make_unique<TranslationTask>(settings, std::move(data), with_end_token);
}

// Both sides of its batch have padding.
std::unique_ptr<Task> make_smallest_translation() {
  const BlockOptions block = {.attention = {.width = 4, .heads = 2, .qk_norm = QKNormForm::l2},
                              .mlp = {.hidden = 5}};
  const TaskSettings settings = {
      .blocks = {block},
      .width = 4,
      .context = 8,
      .batch = 2,
      .seed = 0,
      .data = {},
      .val_data = {},
      .flags = {{"label-smoothing", 0.1}, {"beam", 1}, {"length-penalty", 0}}};
  const std::vector<TokenPair> pairs = {{{1, 2, 3}, {4}}, {{5}, {0, 2, 1}}};
  return std::make_unique<TranslationTask>(
      settings, TranslationData{.training = pairs, .validation = pairs}, 7);
}

}  // namespace

TaskKinds translation_tasks() {
  return {
      {.name = "translate",
       .make = make_translation,
       .flags = {{.name = "label-smoothing",
                  .help =
                      "Share of each target's probability that is spread over the whole vocabulary",
                  .fallback = 0.1,
                  .most = 1},
                 {.name = "beam",
                  .help = "Beam size: the number of hypotheses that translation keeps; 1 is greedy",
                  .fallback = 4,
                  .least = 1,
                  .most = 256},
                 {.name = "length-penalty",
                  .help = "Beam search divides a sentence's log probability by ((5 + length) / 6) "
                          "to this power",
                  .fallback = 0.6,
                  .most = 10}},
       .defaults = {{"qk-norm", "l2"},
                    {"layers", "2"},
                    {"width", "128"},
                    {"mlp", "512"},
                    {"vocabulary", "4000"},
                    {"context", "128"},
                    {"batch", "64"},
                    {"steps", "2400"},
                    {"lr", "3e-3"},
                    {"schedule", "linear"},
                    {"no-rope-every", "1"}},
       .reads_files = true,
       .splits_batch = true,
       .make_smallest = make_smallest_translation,
       .text_flags = {"tokenizer", "vocabulary", "encoding", "data-format", "source-lang",
                      "target-lang"},
       .ignored_flags = {{"no-rope-every", "this model has no RoPE"},
                         {"window", "the encoder sees the whole sentence"}},
       .decoding_flags = {"beam", "length-penalty"}}};
}

}  // namespace clearhead
