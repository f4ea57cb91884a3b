// What attention keeps of earlier tokens, so that decoding one more does not redo them all.
#pragma once

#include <map>

#include "../../tensor/tensor.hpp"

namespace clearhead {

class KVCache {
 public:
  int64_t length() const { return length_; }
  int64_t bytes() const;  // of the tokens held

  // Stores the new tokens' [batch, heads, new, size] after those held, and returns them all.
  // Each layer names what it keeps: keys and values, or a latent vector.
  Tensor extend(int64_t layer, const std::string& name, const Tensor& fresh);
  // Called once every layer has stored the new tokens.
  void advance(int64_t tokens) { length_ += tokens; }

 private:
  std::map<std::pair<int64_t, std::string>, Tensor> stores_;
  int64_t length_ = 0;
};

}  // namespace clearhead
