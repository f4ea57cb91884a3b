#pragma once

#include "optimizer.hpp"

namespace clearhead {

struct SGDOptions {
  double rate = 1e-3;
  double momentum = 0;
  double weight_decay = 0;  // adds weight_decay · w to the gradient, except for gains
};

// velocity ← momentum · velocity + g,   w ← w − rate · velocity
class SGD : public Optimizer {
 public:
  explicit SGD(const Parameters& parameters, const SGDOptions& options = {});

 protected:
  void update(const Tensor& proceed) override;
  Maker maker() const override;

 private:
  SGDOptions options_;
  Tensor velocity_;
};

}  // namespace clearhead
