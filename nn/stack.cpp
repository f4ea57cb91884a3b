#include "nn/stack.hpp"

#include <cmath>

#include "autograd/anomaly.hpp"
#include "autograd/recompute.hpp"
#include "autograd/record.hpp"
#include "nn/attention/positions.hpp"
#include "nn/ops.hpp"
#include "nn/probes.hpp"
#include "tensor/create.hpp"
#include "tensor/profile.hpp"
#include "tensor/replaced.hpp"

namespace clearhead {
namespace {

using BlockRun = std::function<Tensor(const Tensor& x, Pass& pass)>;

// The block keeps only its input, and runs again in the backward pass. That second run reports to a
// copy of the pass, so that nothing is counted twice.
Tensor run_recomputed(const BlockRun& run, const Tensor& x, Pass& pass) {
  Pass unreported = pass;
  unreported.extra_losses.clear();
  return recompute(
      [run, unreported, first = &pass](const Tensors& inputs) mutable {
        Pass spare = unreported;
        return run(inputs[0], first != nullptr ? *std::exchange(first, nullptr) : spare);
      },
      {x});
}

}  // namespace

Tensor Stack::forward(Tensor x, Pass& pass, const StackInputs& inputs) const {
  const Replaced cached(pass.cache, blocks()[0].options().causal ? pass.cache : nullptr);
  const int64_t first = pass.first_position(), length = x.size(1);
  const Tensor& real = inputs.real_tokens;
  require(
      !real.defined() || (real.dtype() == DType::boolean && real.shape() == x.shape().without(2)),
      "the stack {} needs real_tokens of bool {}", name_, x.shape().without(2));
  const Replaced padded(pass.real_tokens, real);
  Rotations rotations(arange(length, DType::i64, x.device()) + first,
                      std::max(pass.text_length, first + length), x.dtype());
  int64_t layer = 0;
  for (int64_t number = 0; number < std::ssize(blocks()); ++number) {
    const Block& block = blocks()[number];
    const std::string name = fmt::format("{}.{}", name_, number);
    const ModuleScope scope(name);
    const Replaced named(pass.attention_name, attentions()[layer].name);
    const Rotation rotation =
        block.options().rope ? rotations.of(block.attention().options()) : Rotation();
    AttentionOptions options = attentions()[layer].options;
    options.mask = inputs.mask;
    const auto dropout_site =
        is_gpts() ? 2 * number : static_cast<int64_t>(RandomKey(0).fork(name).bits(0) / 4);
    const BlockRun run = [=, all = layers_, memory = inputs.memory](const Tensor& input,
                                                                    Pass& its_pass) {
      return all->blocks[number].forward(
          input, {{its_pass, layer}, rotation, options, all->stabilisers, {}, name, dropout_site},
          memory);
    };
    x = pass.recompute ? run_recomputed(run, x, pass) : run(x, pass);
    if (pass.probes) probes::report_stream(x, {pass, layer});
    layer += block.options().cross_attention ? 2 : 1;
  }
  if (pass.cache != nullptr) pass.cache->advance(length);
  for (layer = 0; pass.statistics && layer < std::ssize(attentions()); ++layer) {
    const Replaced named(pass.attention_name, attentions()[layer].name);
    if (const Tensor bound = bound_of(attentions()[layer]); bound.defined())
      Site{pass, layer}.report("logit_bound", bound, Combine::max);
  }
  return x;
}

Stack::Stack(const std::string& name, const std::vector<BlockOptions>& blocks, uint64_t seed)
    : Stack(name, seed) {
  add_blocks(blocks);
}

void Stack::add_blocks(const std::vector<BlockOptions>& blocks) {
  require(!name_.empty() && !blocks.empty(), "a stack needs a name, and at least one block");
  for (const BlockOptions& options : blocks) {
    const std::string name = fmt::format("{}.{}", name_, layers_->blocks.size());
    const Block& block = layers_->blocks.emplace_back(options, RandomKey(seed_).fork(name));
    add_module(name, block);
    const AttentionLayerOptions& layer = block.attention().options();
    require(layer.heads == blocks[0].attention.heads,
            "every block of a stack needs the same number of heads");
    require(!options.rope || layer.rotary_size() % 2 == 0,
            "RoPE turns channels in pairs, so {} cannot be {}",
            layer.kind == AttentionKind::mla ? "rope-dim"
            : layer.rope.share == 1          ? "the head size, width / heads,"
                                             : "the rotary part of a head",
            layer.rotary_size());
    layers_->attentions.push_back(
        {name + ".attention",
         block.attention(),
         {.causal = options.causal, .softcap = options.softcap, .window = options.window}});
    if (const SelfAttention* cross = block.cross_attention())
      layers_->attentions.push_back({name + ".cross", *cross, {.softcap = options.softcap}});
  }
}

void Stack::add_stabiliser(const std::string& name, Stabiliser stabiliser) {
  const Tensor like = blocks()[0].parameters()[0].value;
  stabiliser.to(like.dtype());
  stabiliser.to(like.device());
  add_module(is_gpts() ? name : name_ + "_" + name,
             layers().stabilisers.emplace_back(std::move(stabiliser)));
}

void Stack::run_hooks(const UpdateContext& context, const StepContext* of_gpt,
                      const std::function<void()>& step) const {
  std::function<void()> wrapped = step;
  for (auto each = stabilisers().rbegin(); each != stabilisers().rend(); ++each) {
    if (each->around_update)
      wrapped = [&context, each, inner = wrapped] { each->around_update(context, inner); };
    if (!each->around_step) continue;
    require(of_gpt != nullptr, "around_step is for a GPT; use around_update on another stack");
    wrapped = [of_gpt, each, inner = wrapped] { each->around_step(*of_gpt, inner); };
  }
  const NoGrad only_updating;
  wrapped();
}

Tensor Stack::logit_bound() const {
  Tensors bounds;
  for (const Attention& attention : attentions()) {
    if (!bounds.emplace_back(bound_of(attention)).defined()) return {};
  }
  return stack(bounds);
}

// A soft-cap is a bound by itself. QK-Norm's holds unless a stabiliser may have voided it.
Tensor Stack::bound_of(const Attention& attention) const {
  const NoGrad only_measuring;
  const ProfiledAs one_op("logit bound");
  const AttentionLayerOptions& layer = attention.module.options();
  bool holds = true;
  double factor = std::pow(std::max(layer.rope.scaling.lengthening, 1.0), 2);
  for (const Stabiliser& stabiliser : stabilisers()) {
    holds &= stabiliser.keeps_logit_bound ||
             !(stabiliser.on_queries_and_keys || stabiliser.on_logits || stabiliser.on_options);
    factor *= stabiliser.logit_bound_factor;
  }
  Tensor bound = holds ? attention.module.logit_bound() : Tensor();
  if (bound.defined() && factor != 1) bound = bound * factor;
  const double cap = attention.options.softcap;
  if (cap == 0) return bound;
  const Tensor like = attention.module.parameters()[0].value;
  return bound.defined() ? cap * tanh(bound / cap)
                         : full({layer.heads}, cap, like.dtype(), like.device());
}

}  // namespace clearhead
