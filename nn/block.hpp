// One layer of a Transformer. Each of its branches reads the residual stream and adds to it:
// attention, then cross-attention if the block has it, and then the MLP.
#pragma once

#include "experts/mixture.hpp"
#include "layers.hpp"

namespace clearhead {

// Where each branch has its norm.
enum class NormPlace : std::uint8_t { before, after, both };
// What the MLP reads: the stream after attention, the stream before it, or attention's own input.
enum class Branches : std::uint8_t { in_turn, side_by_side, one_norm };
inline constexpr std::array norm_place_names = {"pre", "post", "both"};
inline constexpr std::array branches_names = {"in-turn", "side-by-side", "one-norm"};

struct BlockOptions {
  AttentionLayerOptions attention = {};  // its width is the block's
  MLPOptions mlp = {};
  NormOptions norm = {};
  bool causal = false;
  bool cross_attention = false;
  bool rope = true;  // in self-attention; without it, add positions to the stack's input
  double dropout = 0;
  double softcap = 0;  // this and the window are those of AttentionOptions
  int64_t window = 0;
  NormPlace norm_place = NormPlace::before;
  Branches branches = Branches::in_turn;
  ExpertsConfig experts = {};  // a mixture of these takes the place of the MLP
  // Makes the block's self-attention. Replace it to use a layer of your own, as Swin does.
  std::function<std::unique_ptr<SelfAttention>(const AttentionLayerOptions&, RandomKey)>
      make_self_attention = make_attention;

  // Refuses a combination that has no meaning.
  void check() const;
};

// What cross-attention reads, such as an encoder's output.
struct Memory {
  Tensor states = {};  // [batch, keys, width]
  Tensor mask = {};    // as in AttentionOptions
};

class Block : public Module {
 public:
  Block(const BlockOptions& options, RandomKey key);
  Tensor forward(const Tensor& x, const AttentionCall& call, const Memory& memory = {}) const;

  const BlockOptions& options() const { return options_; }
  const SelfAttention& attention() const { return *attention_; }
  const SelfAttention* cross_attention() const { return cross_.get(); }  // null if it has none

 private:
  // What comes before and after a branch. Either norm may be absent.
  struct Branch {
    Tensor before(const Tensor& x, const AttentionCall& call) const;
    Tensor after(const Tensor& y, const AttentionCall& call) const;

    std::string name;
    int64_t number = 0;  // which tells its dropout from the other branches'
    double dropout = 0;
    std::optional<Norm> norm_before = {}, norm_after = {};
  };

  Branch add_branch(const std::string& name, int64_t number, const Module& body,
                    bool shares_norm = false);
  Tensor attend_to(const Memory& memory, const Tensor& x, const AttentionCall& call) const;

  BlockOptions options_;
  std::unique_ptr<SelfAttention> attention_, cross_;
  std::unique_ptr<FeedForward> mlp_;
  Branch around_attention_, around_cross_, around_mlp_;
};

}  // namespace clearhead
