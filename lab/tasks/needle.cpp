// Each token is an item that holds one of 32 keys and one of 10 values. The last token asks for a
// key that occurs exactly once, and the model must give its value. Nothing depends on the length,
// so a model that has learned on short sequences can be tested on long ones.
#include "lab/tasks/needle.hpp"

#include "nn/ops.hpp"
#include "tensor/create.hpp"

namespace clearhead {
namespace {

constexpr int64_t key_count = 32, value_count = 10;
constexpr int64_t question_mark = value_count;  // the last token has this in place of a value

// Only the last token gives an answer, so the last layer needs only its query. That layer then
// costs n and not n², and its statistics are those of the search.
Stabiliser last_query_only(int64_t last_layer) {
  Stabiliser shortcut;
  shortcut.keeps_logit_bound = true;
  shortcut.on_queries_and_keys = [=](Tensor& q, Tensor& /*k*/, const Site& site) {
    if (site.layer == last_layer) q = slice(q, 2, -1, q.size(2));
  };
  return shortcut;
}

struct Retriever : Module {
  Retriever(const std::vector<BlockOptions>& blocks, int64_t width, uint64_t seed)
      : keys(key_count, width, usual_deviation, RandomKey(seed).fork("keys")),
        values(value_count + 1, width, usual_deviation, RandomKey(seed).fork("values")),
        stack("decoder", blocks, seed),
        norm(width),
        head(width, value_count, false, RandomKey(seed).fork("head")) {
    stack.add_stabiliser("shortcut", last_query_only(std::ssize(blocks) - 1));
    add_module("keys", keys);
    add_module("values", values);
    add_module("", stack);
    add_module("norm", norm);
    add_module("head", head);
  }

  // From two tensors of ids [batch, length] to the answer's logits [batch, value_count].
  Tensor forward(const Tensor& key_ids, const Tensor& value_ids, Pass& pass) const {
    const Tensor x = stack.forward(keys.forward(key_ids) + values.forward(value_ids), pass);
    return head.forward(norm.forward(select(x, 1, -1)));
  }

  Embedding keys, values;
  Stack stack;
  RMSNorm norm;
  Linear head;
};

std::vector<BlockOptions> made_causal(std::vector<BlockOptions> blocks) {
  for (BlockOptions& block : blocks) block.causal = true;
  return blocks;
}

class NeedleTask : public Task {
 public:
  explicit NeedleTask(const TaskSettings& settings)
      : length_(settings.context),
        batch_size_(settings.batch),
        model_(made_causal(settings.blocks), settings.width, settings.seed) {
    require(length_ > 1, "the task needle needs a --context of at least 2");
  }

  Module& model() override { return model_; }
  std::vector<Stack*> stacks() override { return {&model_.stack}; }

  Tensors batch(uint64_t seed, int64_t step) const override {
    return examples(RandomKey(seed).fork("training").fork(step), 0, batch_size_);
  }

  int64_t validation_size() const override { return 256; }
  Tensors validation_batch(int64_t first, int64_t count) const override {
    return examples(RandomKey(0).fork("validation"), first, count);
  }

  Tensor loss(const Tensors& batch, Pass& pass) const override {
    const Tensor logits = model_.forward(batch[0], batch[1], pass);
    pass.report("accuracy", mean((argmax(logits, 1) == batch[2]).to(DType::f32)));
    return cross_entropy(logits, batch[2]);
  }

 private:
  // The keys and the values, each [count, length], and the answers [count].
  Tensors examples(RandomKey all, int64_t first, int64_t count) const {
    std::vector<int64_t> keys, values, answers;
    for (int64_t example = first; example < first + count; ++example) {
      const RandomKey random = all.fork(example);
      const int64_t asked = random.below(key_count, 0), needle = random.below(length_ - 1, 1);
      for (int64_t i = 0; i < length_ - 1; ++i) {
        const int64_t other = (asked + 1 + random.below(key_count - 1, 2 * i + 2)) % key_count;
        keys.push_back(i == needle ? asked : other);
        values.push_back(random.below(value_count, 2 * i + 3));
        if (i == needle) answers.push_back(values.back());
      }
      keys.push_back(asked);
      values.push_back(question_mark);
    }
    return {index_tensor(keys, {count, length_}), index_tensor(values, {count, length_}),
            index_tensor(answers, {count})};
  }

  int64_t length_, batch_size_;
  Retriever model_;
};

}  // namespace

TaskKind needle_task() {
  const auto smallest = [] {
    const BlockOptions block = {.attention = {.width = 4, .heads = 2}, .mlp = {.hidden = 2}};
    return std::make_unique<NeedleTask>(TaskSettings{{block, block}, 4, 5, 2, 0, {}, {}});
  };
  return {
      .name = "needle",
      .make = [](const TaskSettings& settings) { return std::make_unique<NeedleTask>(settings); },
      .scores = {"accuracy"},
      .defaults = {{"layers", "1"},
                   {"width", "32"},
                   {"heads", "2"},
                   {"mlp", "32"},
                   {"context", "32"},
                   {"batch", "64"},
                   {"steps", "600"},
                   {"lr", "3e-3"},
                   {"no-rope-every", "1"}},
      .splits_batch = true,
      .make_smallest = smallest};
}

}  // namespace clearhead
