#include <atomic>
#include <cstdlib>

#include "cuda/cuda.hpp"
#include "tensor/error.hpp"

namespace clearhead::gpu {
namespace {

std::atomic<int> chosen_card = 0;
std::atomic<bool> tf32_allowed = false;
std::atomic<AttentionForm> chosen_form = AttentionForm::automatic;
std::atomic<int64_t> most_scores = int64_t{1} << 25;

std::atomic<bool>& tuning_allowed() {
  static const char* const choice = std::getenv("CLEARHEAD_CUDA_KERNELS");
  static std::atomic<bool> allowed = choice == nullptr || std::string_view(choice) != "plain";
  return allowed;
}

}  // namespace

void set_card_number(int number) {
  require(number >= 0, "set_card_number: cannot be {}", number);
  chosen_card = number;
}

int card_number() { return chosen_card; }

void set_tf32(bool allowed) { tf32_allowed = allowed; }
bool tf32() { return tf32_allowed; }

void set_attention_form(AttentionForm form) { chosen_form = form; }
AttentionForm attention_form() { return chosen_form; }

void set_score_budget(int64_t scores) {
  require(scores > 0, "set_score_budget: needs a positive number of scores, not {}", scores);
  most_scores = scores;
}

int64_t score_budget() { return most_scores; }

void set_tuned(bool allowed) { tuning_allowed() = allowed; }
bool tuned() { return tuning_allowed(); }

}  // namespace clearhead::gpu
