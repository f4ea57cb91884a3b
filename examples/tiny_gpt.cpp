// A whole Transformer on one page, trained twice at a learning rate that is far too high: without
// QK-Norm, and with it. A test holds its loss and its gradients equal to those of ch::GPT.
//
//   ./run example tiny_gpt [STEPS]
#include <clearhead/core.hpp>

namespace ch = clearhead;
using ch::Tensor;

constexpr int64_t vocabulary = 256, layers = 4, width = 128, heads = 4, hidden = 352, context = 64;
constexpr int64_t head_size = width / heads;

struct Block : ch::Module {
  Tensor matrix(const char* name, int64_t outputs, int64_t inputs, double size = 0.02) {
    return add_parameter(name, size * ch::randn({outputs, inputs}));
  }
  Tensor gain(const char* name, int64_t size) { return add_parameter(name, ch::ones({size})); }

  // The 2 · layers matrices that write to the residual stream start smaller, so that their sum
  // does.
  const double small = 0.02 / std::sqrt(2.0 * layers);
  Tensor attention_gain = gain("attention_norm.gain", width),
         mlp_gain = gain("mlp_norm.gain", width);
  Tensor wq = matrix("attention.q", width, width), wk = matrix("attention.k", width, width);
  Tensor wv = matrix("attention.v", width, width),
         wo = matrix("attention.out", width, width, small);
  Tensor q_gain = gain("attention.qk_norm.q_gain", head_size);
  Tensor k_gain = gain("attention.qk_norm.k_gain", head_size);
  Tensor w_gate = matrix("mlp.gate", hidden, width), w_up = matrix("mlp.up", hidden, width);
  Tensor w_down = matrix("mlp.down", width, hidden, small);
  ch::AttentionResult seen = {};  // in the latest pass

  // Each token gathers from the tokens before it. x is [batch, length, width].
  Tensor attention(const Tensor& x, const ch::Rotation& rotation, bool qk_norm) {
    const auto by_head = [&](const Tensor& w) {  // [batch, heads, length, head_size]
      return ch::transpose(ch::reshape(ch::linear(x, w), {x.size(0), -1, heads, head_size}), 1, 2);
    };
    Tensor q = by_head(wq), k = by_head(wk), v = by_head(wv);
    if (qk_norm) q = ch::rms_norm(q, q_gain);  // These two lines are QK-Norm. Without them,
    if (qk_norm) k = ch::rms_norm(k, k_gain);  // nothing limits q · k.
    q = ch::rope(q, rotation);
    k = ch::rope(k, rotation);
    seen = ch::attention_with_statistics(q, k, v, {.causal = true});  // softmax(q kᵀ / √d) v
    return ch::linear(ch::reshape(ch::transpose(seen.output, 1, 2), x.shape()), wo);
  }

  // Each token works on what it has gathered.
  Tensor mlp(const Tensor& x) const {
    return ch::linear(ch::silu(ch::linear(x, w_gate)) * ch::linear(x, w_up), w_down);
  }
};

struct TinyGPT : ch::Module {
  explicit TinyGPT(bool has_qk_norm) : qk_norm(has_qk_norm) {
    for (int64_t i = 0; i < layers; ++i) add_module(fmt::format("blocks.{}", i), blocks[i]);
  }

  // From ids [batch, length] to the logits of each next token.
  Tensor forward(const Tensor& ids) {
    const ch::Rotation rotation =
        ch::rope_angles(ch::arange(ids.size(1)), head_size, table.dtype());
    Tensor x = ch::embedding(table, ids);
    for (Block& block : blocks) {
      x = x + block.attention(ch::rms_norm(x, block.attention_gain), rotation, qk_norm);
      x = x + block.mlp(ch::rms_norm(x, block.mlp_gain));
    }
    return ch::linear(ch::rms_norm(x, final_gain), table);
  }

  Tensor loss(const Tensor& windows) {
    return ch::cross_entropy(forward(ch::slice(windows, 1, 0, -1)),
                             ch::slice(windows, 1, 1, windows.size(1)));
  }

  bool qk_norm;
  Tensor table = add_parameter("embedding.table", 0.02 * ch::randn({vocabulary, width}));
  Tensor final_gain = add_parameter("final_norm.gain", ch::ones({width}));
  std::array<Block, layers> blocks;
};

// ---- That is the model. The rest trains it, and shows what happens.

void print_progress(int64_t step, const Tensor& loss, const TinyGPT& model) {
  ch::Tensors max_logits, entropies;
  for (const Block& block : model.blocks) {
    max_logits.push_back(block.seen.max_logit);
    entropies.push_back(block.seen.entropy);
  }
  fmt::print("{:5} {:7.3f} {:11.1f} {:8.3f}\n", step, loss.item(),
             ch::amax(ch::cat(max_logits)).item(), ch::mean(ch::cat(entropies)).item());
}

// Adds the likeliest next byte, a few times.
std::string continued(TinyGPT& model, std::string text) {
  const ch::NoGrad only_reading;
  for (int added = 0; added < 6; ++added) {
    const std::vector<int64_t> ids(text.begin(), text.end());
    const Tensor logits = model.forward(ch::index_tensor(ids, {1, std::ssize(ids)}));
    text += static_cast<char>(ch::argmax(ch::select(logits, 1, -1), 1).to_indices()[0]);
  }
  return text;
}

void train(bool qk_norm, const std::string& text, int64_t steps) {
  ch::manual_seed(0);
  TinyGPT model(qk_norm);
  const ch::CosineSchedule schedule = {.peak = 0.1, .steps = steps};
  ch::AdamW optimizer(model.parameters(), {.weight_decay = 1e-4 / schedule.peak});

  fmt::print("\nQK-Norm: {}\n step    loss   max logit  entropy\n", qk_norm ? "rms" : "none");
  for (int64_t step = 0; step < steps; ++step) {
    const Tensor loss =
        model.loss(ch::random_sequences(text, /*count=*/12, context + 1, ch::RandomKey(step)));
    optimizer.zero_grad();
    ch::backward(loss);
    optimizer.clip_grad_norm(1);
    optimizer.set_rate(schedule.rate(step));
    optimizer.step();
    if (step % 25 == 0 || step == steps - 1) print_progress(step, loss, model);
  }
  fmt::print("{}\n", continued(model, "Ben found the blue map. Ada took the old pen. The map is"));
}

int main(int argc, char** argv) try {
  const int64_t steps = argc > 1 ? std::stoll(argv[1]) : 300;
  const ch::FlushSubnormals at_full_speed;  // a saturated softmax makes many tiny numbers
  const std::string text = ch::generate_stories();
  train(false, text, steps);
  train(true, text, steps);
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "tiny_gpt: {}\n", error.what());
  return 1;
}
