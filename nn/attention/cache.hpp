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
  // What `make` gave for the first tokens. Cross-attention's keys and values never grow.
  Tensor once(const std::string& attention, const std::function<Tensor()>& make);
  // Example i now continues the example rows[i], which is i64. Beam search calls this at each step.
  void choose_examples(const Tensor& rows);
  // Called once every layer has stored the new tokens.
  void advance(int64_t tokens) { length_ += tokens; }

 private:
  void swap(KVCache& other) noexcept {
    stores_.swap(other.stores_);
    constants_.swap(other.constants_);
    std::swap(length_, other.length_);
  }

  std::map<std::pair<std::string, std::string>, Tensor> stores_;
  std::map<std::string, Tensor> constants_;  // never written in place, so copies can share them
  int64_t length_ = 0;
};

}  // namespace clearhead
