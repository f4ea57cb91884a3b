#include "nn/attention/cache.hpp"

#include "nn/ops/embedding.hpp"
#include "tensor/create.hpp"
#include "tensor/raw.hpp"

namespace clearhead {

KVCache::KVCache(const KVCache& other) : constants_(other.constants_), length_(other.length_) {
  for (const auto& [key, store] : other.stores_) {
    if (store.defined()) stores_[key] = raw::clone(raw::slice(store, 2, 0, length_));
  }
}

int64_t KVCache::bytes() const {
  int64_t total = 0;
  for (const auto& [key, store] : stores_) {
    total += store.shape().with(2, length_).numel() * size_of(store.dtype());
  }
  for (const auto& [attention, kept] : constants_) total += kept.numel() * size_of(kept.dtype());
  return total;
}

Tensor KVCache::extend(const std::string& attention, const std::string& name, const Tensor& fresh) {
  require(!fresh.requires_grad(), "no gradient flows through a cache; decode under NoGrad");
  Tensor& store = stores_[{attention, name}];
  require(
      length_ == 0 || (store.defined() && store.shape().without(2) == fresh.shape().without(2) &&
                       store.dtype() == fresh.dtype() && store.device() == fresh.device()),
      "this cache was filled by another model, or for another batch size, dtype or device");
  const int64_t total = length_ + fresh.size(2);
  if (length_ == 0 || total > store.size(2)) {  // doubling keeps the copying linear overall
    const Tensor larger = empty(fresh.shape().with(2, 2 * total), fresh.dtype(), fresh.device());
    if (length_ > 0) raw::copy(raw::slice(larger, 2, 0, length_), raw::slice(store, 2, 0, length_));
    store = larger;
  }
  raw::copy(raw::slice(store, 2, length_, total), fresh);
  return raw::slice(store, 2, 0, total);
}

Tensor KVCache::once(const std::string& attention, const std::function<Tensor()>& make) {
  Tensor& kept = constants_[attention];
  if (length_ == 0 || !kept.defined()) kept = make();
  return kept;
}

void KVCache::choose_examples(const Tensor& rows) {
  const auto choose = [&](Tensor& x) {
    if (!x.defined()) return;
    const Tensor chosen =
        embedding(raw::reshape(x, {x.size(0), x.shape().without(0).numel()}), rows);
    x = raw::reshape(chosen, x.shape().with(0, rows.numel()));
  };
  for (auto& [key, store] : stores_) choose(store);
  for (auto& [attention, kept] : constants_) choose(kept);
}

}  // namespace clearhead
