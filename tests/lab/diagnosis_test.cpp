#include "lab/records/diagnosis.hpp"

#include "lab/support/json_file.hpp"
#include "tests/support.hpp"

namespace {

using Sentences = std::vector<std::string>;

// Sixty healthy steps of two layers of two heads, with whatever `spoil` does to them.
Sentences diagnosis_of(const std::function<void(int, Json&)>& spoil, const char* run = "{}") {
  Diagnosis diagnosis(Json::parse(run));
  for (int step = 1; step <= 60; ++step) {
    Json line = Json::parse(
        R"({"grad_norm": 1, "log_z": 6, "grad_rms": [1e-3, 1e-3], "entropy": [[2, 2], [2, 2]], "max_logit": [[5, 5], [5, 5]]})");
    line.update({{"step", step}, {"loss", 2 + 3.0 / step}});
    spoil(step, line);
    diagnosis.observe(line);
  }
  return diagnosis.sentences();
}

void check_only(const Sentences& found, const char* start) {
  REQUIRE_MESSAGE(found.size() == 1, start);
  CHECK_MESSAGE(found[0].starts_with(start), found[0]);
  CHECK(contains(found[0], " --"));  // a flag to try
}

}  // namespace

TEST_CASE("where batches differ by 0.22, one may be 3 nats worse and two 1 nat, but no more") {
  const auto after = [](double first, double second) {
    return diagnosis_of([=](int step, Json& line) {
      line["loss"] = step == 1 ? 5
                               : 2 + (step == 40   ? first
                                      : step == 41 ? second
                                                   : -0.4 * (step % 2));
    });
  };
  CHECK(after(3, 0).empty());
  CHECK(after(1, 1).empty());
  check_only(after(3.5, 0), "Spike");
  check_only(after(1.3, 1.3), "Spike");
}

TEST_CASE("a sharp head, a noisy batch and a model's own start raise no alarm") {
  CHECK(diagnosis_of([](int step, Json& line) {
          line["entropy"][0][1] = step > 5 ? 0.01 : 2;
          line["max_logit"][0][1] = 3 * step;
        }).empty());
  CHECK(diagnosis_of([](int step, Json& line) {
          line["loss"] = 2 + 3.0 / step + 0.4 * (step % 2) + (step == 40 ? 1.5 : 0);
        }).empty());
  const auto trained = [](int step, Json& line) {
    line.update({{"loss", 3}, {"log_z", -100 + step / 2}});
    line["entropy"][1][1] = 0.01;
    line["max_logit"][1][1] = 1e5;
  };
  CHECK(diagnosis_of(trained, R"({"init": "pythia"})").empty());
}

TEST_CASE("the head whose collapse lasts is named, with the step and the logits at its start") {
  const Sentences found = diagnosis_of([](int step, Json& line) {
    if (step == 10) line["entropy"][0][0] = 0.01;
    if (step >= 20) line["entropy"][1][0] = 0.05;
    if (step >= 25) line["entropy"][0][1] = 0.001;
    line["max_logit"][1][0] = 300 * step;
  });
  CHECK(
      found ==
      Sentences{
          "Attention collapse: the entropy collapsed first in layer 1, head 0, at step 20: it fell "
          "to 0.05 nats, with logits up to 6e+03. At step 60, 2 of the 4 heads are under 0.1 nats. "
          "The logits passed 10000 at step 34, in layer 1, head 0, and reached 1.8e+04 at step 60. "
          "Try --qk-norm rms, or a lower --lr."});
}

TEST_CASE("a fall just before a run diverges counts") {
  const Sentences found = diagnosis_of([](int step, Json& line) {
    if (step == 59) line["entropy"][1][1] = 0;
    if (step == 59) line["max_logit"][1][1] = 900;
    if (step == 60)
      line["grad_norm"] = line["loss"] = line["entropy"][1][1] = line["max_logit"][1][1] = nullptr;
  });
  REQUIRE(found.size() == 2);
  CHECK(contains(found[1], "layer 1, head 1, at step 59"));
}

TEST_CASE("each other condition is named, with its evidence") {
  check_only(
      diagnosis_of([](int step, Json& line) { line["loss"] = std::min(6 + 73 * (step - 1), 167); }),
      "Blow-up: the loss began at 6, blew up at step 2, and reached 167");
  check_only(diagnosis_of([](int step, Json& line) {
               if (step == 40) line["loss"] = 4;
             }),
             "Spike: the loss first spiked at step 40, to 4 from 2.09");
  check_only(
      diagnosis_of([](int step, Json& line) { line["max_logit"][1][0] = std::min(step, 30); },
                   R"({"softcap": 30})"),
      "Logits at the cap: from step 30, layer 1, head 0");
  check_only(diagnosis_of([](int step, Json& line) { line["log_z"] = 7 - step; }),
             "Output logits drifting: ln Z went from 6 to -5");
  check_only(diagnosis_of([](int, Json&) {}, R"({"adam_eps": 0.1})"),
             "Epsilon is swallowing updates");
  check_only(diagnosis_of([](int step, Json& line) { line["loss"] = 5.5 - 0.001 * step; }),
             "Not learning");
  check_only(diagnosis_of([](int step, Json& line) {
               line["val_loss"] = 2.65 + std::abs(step - 10) / 25.0;
             }),
             "Overfitting: the held-out loss rose from 2.65 at step 10 to 4.65");
}
