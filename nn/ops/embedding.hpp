#pragma once

#include "../../tensor/tensor.hpp"

namespace clearhead {

// Row id of the table [vocabulary, width] for each i64 id: the result is [ids' shape…, width].
Tensor embedding(const Tensor& table, const Tensor& ids);

namespace composed {
Tensor embedding(const Tensor& table, const Tensor& ids);
}

namespace by_hand {
Tensor embedding_backward(const Tensor& dy, const Tensor& table, const Tensor& ids);
}  // namespace by_hand

}  // namespace clearhead
