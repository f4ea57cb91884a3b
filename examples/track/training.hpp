// The driver's training loops, which call a student's model and optimizer. Part of requests.hpp.
#pragma once

inline Message adamw_steps(const Request& in) {
  AdamW adam = {.weights = {leaf(in["matrix"]), leaf(in["vector"])}, .decay = in.number("decay")};
  for (int i = 0; i < in["scales"].size(0); ++i) {
    for (const Tensor& weight : adam.weights)
      weight->grad = weight->value * in["scales"].storage->at(i);
    step(adam, 0.1);
  }
  return {{"matrix", adam.weights[0]->value}, {"vector", adam.weights[1]->value}};
}

// "windows" is [steps, batch, tokens + 1], and "rates" is [steps].
inline Array losses_of(
    const Request& in, AdamW adam,
    const std::function<Tensor(const Array& ids, const Array& next_ids)>& loss_of) {
  const Array& windows = in["windows"];
  const int length = windows.size(2);
  Numbers losses;
  for (int i = 0; i < windows.size(0); ++i) {
    const Array batch = reshape(slice(windows, 0, i, i + 1, 1), {windows.size(1), length});
    const Tensor loss = loss_of(slice(batch, 1, 0, length - 1, 1), slice(batch, 1, 1, length, 1));
    losses.push_back(numbers_of(loss->value).at(0));
    learn(adam, loss, in["rates"].storage->at(i));
  }
  return list_of(losses);
}

inline Message train_bigram(const Request& in) {
  const Tensor table = leaf(in["table"]);
  return {{"loss", losses_of(in, {{table}}, [&](const Array& ids, const Array& next) {
             return bigram_loss(table, ids, next);
           })}};
}

#if STAGE >= 10
inline GPT gpt_of(const Request& in) {
  GPT gpt = {{}, in.whole("layers"), in.whole("heads")};
#if STAGE >= 11
  if (in.whole("qk_norm") == 1) add_qk_norm(gpt, in["embedding.table"].size(1) / gpt.heads);
#endif
#if STAGE >= 12
  if (const int tile = in.whole("tile"); tile > 0)
    gpt.attend = [tile](const Tensor& q, const Tensor& k, const Tensor& v) {
      return tiled_attention(q, k, v, tile);
    };
#endif
  for (const auto& [name, value] : in.in) {
    if (gpt.weights.contains(name)) gpt.weights[name]->value = value;
    if (name.find('.') != name.npos && name.find("qk_norm") == name.npos)
      gpt.weights[name] = leaf(value);
  }
  return gpt;
}

inline Message gpt_pass(const Request& in) {
  GPT gpt = gpt_of(in);
  const Tensor logits = forward(gpt, in["ids"]);
  Message answer = gpt.shown;
  answer["logits"] = logits->value;
  if (logits->value.shape != in["dlogits"].shape) return answer;
  backward(logits, in["dlogits"]);
  for (const auto& [name, weight] : gpt.weights) answer["d(" + name + ")"] = weight->grad;
  return answer;
}

// For each head: the largest logit that a query sees, and the mean entropy of its weights.
inline void measure_heads(const Array& q, const Array& k, Numbers& max_logits, Numbers& entropies) {
  const int heads = q.size(1), tokens = q.size(2), rows = q.size(0) * tokens;
  const Numbers logits = numbers_of(matmul(q, transpose(k, -2, -1)) * (1 / std::sqrt(q.size(3))));
  Numbers largest(heads, -HUGE_VAL), entropy(heads);
  for (int row = 0; row < rows * heads; ++row) {
    const auto first = logits.begin() + static_cast<std::ptrdiff_t>(row) * tokens,
               end = first + row % tokens + 1;
    const double m = *std::max_element(first, end);
    double l = 0, u = 0;
    for (auto s = first; s != end; ++s) {
      l += std::exp(*s - m);
      u += std::exp(*s - m) * (*s - m);
    }
    const int head = row / tokens % heads;
    largest[head] = std::max(largest[head], m);
    entropy[head] += (std::log(l) - u / l) / rows;
  }
  max_logits.insert(max_logits.end(), largest.begin(), largest.end());
  entropies.insert(entropies.end(), entropy.begin(), entropy.end());
}

// Continues the prompt by one token for each of the "chances", which are uniform in [0, 1). The
// model sees as many tokens as it did in training, and samples at a temperature of 0.5.
inline Array generate(GPT& gpt, const Request& in) {
  const int context = in["windows"].size(2) - 1;
  Numbers text = numbers_of(in["prompt"]);
  for (const double chance : numbers_of(in["chances"])) {
    const int seen = std::min(context, static_cast<int>(text.size()));
    const Tensor logits = forward(gpt, make_array({1, seen}, {text.end() - seen, text.end()}));
    const Array last = slice(logits->value, 1, seen - 1, seen, 1);
    const Numbers p = numbers_of(softmax(leaf(last * 2))->value);
    size_t token = 0;
    for (double total = p[0]; total <= chance && token + 1 < p.size();) total += p[++token];
    text.push_back(static_cast<double>(token));
  }
  return list_of(text);
}

inline Message train_gpt(const Request& in) {
  GPT gpt = gpt_of(in);
  Numbers max_logits, entropies;
  gpt.attend = [&, attend = gpt.attend](const Tensor& q, const Tensor& k, const Tensor& v) {
    measure_heads(q->value, k->value, max_logits, entropies);
    return attend(q, k, v);
  };
  AdamW adam = {{}};
  for (const auto& [name, weight] : gpt.weights) adam.weights.push_back(weight);
  const Array losses = losses_of(in, adam, [&](const Array& ids, const Array& next) {
    return cross_entropy(forward(gpt, ids), next);
  });
  Message answer = {
      {"loss", losses}, {"max_logit", list_of(max_logits)}, {"entropy", list_of(entropies)}};
  answer["text"] = generate(gpt, in);
  return answer;
}
#endif
