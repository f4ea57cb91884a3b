// One layer of the Transformer. Two branches, attention and the MLP, each read the residual stream
// and add to it.
#pragma once

#include "layers.hpp"
#include "mlp.hpp"

namespace clearhead {

class Block : public Module {
 public:
  Block(const GPTConfig& config, RandomKey key);  // the layer's own: see GPTConfig::of_layer
  Tensor forward(Tensor x, const AttentionCall& call) const;

  const GPTConfig& config() const { return config_; }
  const SelfAttention& attention() const { return *attention_; }

 private:
  // What comes before and after a branch. Either norm may be absent.
  struct Branch {
    Tensor before(const Tensor& x, const Site& site) const;
    Tensor after(const Tensor& y, const Site& site) const;

    std::string name;
    int64_t number;  // 1 or 2
    double dropout;
    std::optional<Norm> norm_before = {}, norm_after = {};
  };

  Branch add_branch(Branch branch, const Module& body, bool shares_norm);

  GPTConfig config_;
  std::unique_ptr<SelfAttention> attention_;
  std::unique_ptr<FeedForward> mlp_;
  Branch around_attention_, around_mlp_;
};

}  // namespace clearhead
