// What attention keeps of earlier tokens, so that decoding one more does not redo them all.
#pragma once

#include <map>

#include "../../tensor/tensor.hpp"

namespace clearhead {

class KVCache {
 public:
  KVCache() = default;
  // A copy has its own keys and values, so two texts can go on from one start. A move leaves none.
  KVCache(const KVCache& other);
  KVCache(KVCache&& other) noexcept { swap(other); }
  KVCache& operator=(KVCache other) noexcept {
    swap(other);
    return *this;
  }
  ~KVCache() = default;

  int64_t length() const { return length_; }
  int64_t bytes() const;  // of the tokens held

  // Stores the new tokens' [batch, heads, new, size] after those held, and returns them all.
  // Each attention layer names itself, and what it keeps: keys and values, or a latent vector.
  Tensor extend(const std::string& attention, const std::string& name, const Tensor& fresh);
  // Called once every layer has stored the new tokens.
  void advance(int64_t tokens) { length_ += tokens; }

 private:
  void swap(KVCache& other) noexcept {
    stores_.swap(other.stores_);
    std::swap(length_, other.length_);
  }

  std::map<std::pair<std::string, std::string>, Tensor> stores_;
  int64_t length_ = 0;
};

}  // namespace clearhead
