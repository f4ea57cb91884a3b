// A task of your own in one file: a small encoder that classifies sequences.
//
//   ./run --with examples/my_task.cpp train --task my_task --out runs/mine
//   ./run --with examples/my_task.cpp eval runs/mine --context 16,64
//
// Each sequence is random symbols with one marker among them, and its class is the symbol that
// follows the marker. So the model has to find a place, and then read the next one.
#include <clearhead/clearhead.hpp>

namespace ch = clearhead;
using ch::Tensor;

struct Classifier : ch::Module {
  Classifier(const ch::TaskSettings& settings, int64_t symbols, ch::RandomKey key)
      : embedding(symbols + 1, settings.width, 0.02, key.fork("embedding")),
        encoder("encoder", settings.blocks, settings.seed),
        norm(settings.width),
        head(settings.width, symbols, true, key.fork("head")) {
    add_module("embedding", embedding);
    add_module("", encoder);
    add_module("norm", norm);
    add_module("head", head);
  }

  // From ids [batch, length] to logits [batch, symbols].
  Tensor forward(const Tensor& ids, ch::Pass& pass) const {
    const Tensor x = encoder.forward(embedding.forward(ids), pass);
    return head.forward(norm.forward(ch::mean(x, {1})));
  }

  ch::Embedding embedding;
  ch::Stack encoder;
  ch::RMSNorm norm;
  ch::Linear head;
};

class MyTask : public ch::Task {
 public:
  explicit MyTask(const ch::TaskSettings& settings)
      : symbols_(std::llround(settings.flags.at("symbols"))),
        length_(settings.context),
        batch_size_(settings.batch),
        model_(settings, symbols_, ch::RandomKey(settings.seed)) {
    ch::require(length_ > 1, "my_task needs a --context of at least 2");
  }

  ch::Module& model() override { return model_; }
  std::vector<ch::Stack*> stacks() override { return {&model_.encoder}; }

  ch::Tensors batch(uint64_t seed, int64_t step) const override {
    return examples(ch::RandomKey(seed).fork("training").fork(step), 0, batch_size_);
  }

  int64_t validation_size() const override { return 512; }
  ch::Tensors validation_batch(int64_t first, int64_t count) const override {
    return examples(ch::RandomKey(0).fork("validation"), first, count);
  }

  Tensor loss(const ch::Tensors& batch, ch::Pass& pass) const override {
    const Tensor logits = model_.forward(batch[0], pass);
    pass.report("accuracy", ch::mean((ch::argmax(logits, 1) == batch[1]).to(ch::DType::f32)));
    return ch::cross_entropy(logits, batch[1]);
  }

 private:
  // The ids [count, length], and the classes [count].
  ch::Tensors examples(ch::RandomKey all, int64_t first, int64_t count) const {
    std::vector<int64_t> ids, classes;
    for (int64_t example = first; example < first + count; ++example) {
      const ch::RandomKey key = all.fork(example);
      const int64_t marker = key.below(length_ - 1, length_);
      for (int64_t i = 0; i < length_; ++i)
        ids.push_back(i == marker ? symbols_ : key.below(symbols_, i));
      classes.push_back(key.below(symbols_, marker + 1));
    }
    return {ch::index_tensor(ids, {count, length_}), ch::index_tensor(classes, {count})};
  }

  int64_t symbols_, length_, batch_size_;
  Classifier model_;
};

int main(int argc, char** argv) {
  const ch::TaskKind task = {
      .name = "my_task",
      .make = [](const ch::TaskSettings& settings) { return std::make_unique<MyTask>(settings); },
      .scores = {"accuracy"},
      .flags = {{.name = "symbols", .help = "Number of classes", .fallback = 10, .least = 2}},
      .defaults = {{"width", "32"}, {"mlp", "64"}, {"context", "16"}, {"lr", "3e-3"}},
      .splits_batch = true};
  return ch::command_main(argc, argv, {}, {task});
}
