// Popular accounts of QK-Norm mix true statements with loose ones. Each claim here is a small
// experiment, and its verdict is computed from what the experiment measures.
#pragma once

#include "lab/claims/verdict.hpp"
#include "lab/runs/run.hpp"

namespace clearhead {

inline constexpr std::array verdict_names = {"true", "partly true", "false"};

// From the outcomes of a claim's parts.
Verdict verdict_of(std::initializer_list<bool> parts);

struct Table {
  std::string text() const;

  std::vector<std::string> columns;
  std::vector<std::vector<double>> rows = {};
};

struct Finding {
  std::string experiment;
  Table table;
  Verdict verdict = Verdict::fails;
  std::string reason = {};
};

// Trains the small models that several claims look at, each once.
class Bench {
 public:
  struct Run {
    const GPT& model() const { return trainer->text()->gpt(); }

    std::unique_ptr<Trainer> trainer;
    RunSummary summary;
    std::vector<Measurements> history;
    std::vector<double> second_moments;  // AdamW's mean v over W_q and W_k, after each step
  };

  explicit Bench(const MachineSettings& machine);

  // With warm-up and gradient clipping, as in the standard recipe.
  const Run& run(QKNormForm form, double rate);
  std::string describe_runs() const;
  const Corpus& corpus() const { return settings_.corpus(); }
  Device device() const { return settings_.machine.device; }
  // Standard normal, in f64.
  Tensor random(const Shape& shape, uint64_t seed) const;

 private:
  RunSetup settings_;
  std::map<std::pair<QKNormForm, double>, Run> runs_;
};

struct Claim {
  const char* statement;
  Finding (*test)(Bench&);
};

std::vector<Claim> all_claims();

// The least entropy, in nats, of a softmax over `keys` logits that lie in [−bound, bound].
double entropy_floor(double bound, int64_t keys);

}  // namespace clearhead
