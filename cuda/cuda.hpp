// The choices that the CUDA back end offers. Plain C++, which links in a build without CUDA too.
// A step that has been recorded keeps the choices it was recorded with.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

namespace clearhead::gpu {

// Which of the visible cards to use, counting round again past the last. Set it before the first
// use.
void set_card_number(int number);
int card_number();

// Lets f32 matmuls round their inputs to TF32's 11 bits and use the tensor cores. Off at first.
void set_tf32(bool allowed);
bool tf32();

// How bf16 attention is computed. f32 and f64 have the cuBLAS form alone.
enum class AttentionForm : std::uint8_t {
  automatic,  // the flash kernels, wherever they can serve
  cublas,     // matmuls, with a fused softmax between them
  flash,      // refused before sm_80, and for heads wider than 128
};
void set_attention_form(AttentionForm form);
AttentionForm attention_form();

// How many query-key scores the cuBLAS form may hold at once: 2²⁵ at first.
void set_score_budget(std::int64_t scores);
std::int64_t score_budget();

// Off, each op is one launch of its plain kernel, and `automatic` attention is cuBLAS's: the oracle
// for all that is tuned or fused. On at first, unless CLEARHEAD_CUDA_KERNELS is `plain`.
void set_tuned(bool allowed);
bool tuned();

struct KernelCost {
  std::int64_t launches = 0;
  double bytes = 0;  // if each element of each argument is moved once
  double seconds = 0;
};
// Runs `work`, with no step replayed, and returns what it launched, by name.
std::map<std::string, KernelCost> profile_kernels(const std::function<void()>& work);

// The processes that train together, and the means by which they find one another.
struct Job {
  int rank = 0, ranks = 1;
  std::function<void(void* data, std::size_t bytes)> broadcast;  // from rank 0
  std::function<bool(bool)> on_all_ranks;
};
// Runs a backward pass, and sums the gradients over the ranks meanwhile. It can be recorded.
using SummingRun = std::function<void(const std::function<void()>& backward)>;
constexpr std::int64_t usual_bucket_size = 1 << 23;  // 32 MiB
// Every rank must call it. Empty on all, if any cannot use NCCL. The gradients are on the card.
SummingRun sum_with_nccl(const Job& job, float* gradients, std::int64_t count,
                         std::int64_t bucket_size);

}  // namespace clearhead::gpu
