#include "lab/records/diagnosis.hpp"

#include "lab/support/json_file.hpp"
#include "tests/support.hpp"

namespace {

using Sentences = std::vector<std::string>;

// Sixty healthy steps of two layers of two heads, with whatever `spoil` does to them.
Sentences diagnosis_of(const std::function<void(int, Json&)>& spoil, const char* run = "{}") {
  Json settings = Json::parse(run);
  settings["data_hash"] = "as train writes";
  Diagnosis diagnosis(settings);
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

// Another program's log of 400 steps, whose loss wobbles by about 0.01.
Sentences diagnosis_of_log(const std::function<Json(int)>& line_at, int every = 1) {
  Diagnosis diagnosis(Json({{"init", "unknown"}}));
  for (int step = every; step <= 400; step += every) {
    Json line = line_at(step);
    if (line["loss"].is_number() && line["loss"] > 0.5)
      line["loss"] = line["loss"].get<double>() + 0.014 * std::sin(1.0 * step * step);
    line["step"] = step;
    diagnosis.observe(line);
  }
  Sentences found = diagnosis.sentences();
  for (const std::string& sentence : found) CHECK_MESSAGE(!contains(sentence, "--"), sentence);
  return found;
}

double falling_loss(int step) { return 2.5 + 3 * std::exp(-step / 20.0); }

std::string only(const Sentences& found) {
  return found.size() == 1 ? found[0] : fmt::format("{} sentences", found.size());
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

TEST_CASE("a loss that falls and then climbs slowly calls for a lower learning rate") {
  for (const int every : {1, 10}) {
    const std::string said = only(diagnosis_of_log(
        [](int step) {
          return Json{{"loss", falling_loss(step) + std::max(step - 150, 0) / 100.0}};
        },
        every));
    CHECK_MESSAGE(said.starts_with("Loss climbing: the loss was down to 2.5"), said);
    CHECK(contains(said, "Try a lower learning rate"));
  }
}

TEST_CASE("a small spike counts if it is far outside the noise, or if the gradient surges too") {
  const auto after = [](double rise, double grad_norm) {
    return diagnosis_of_log([=](int step) {
      return Json{{"loss", falling_loss(step) + (step == 300 ? rise : 0)},
                  {"grad_norm", step == 300 ? grad_norm : 1}};
    });
  };
  CHECK(contains(only(after(0.45, 130)), "at step 300"));
  CHECK(contains(only(after(0.45, 130)), "rose to 130 times"));
  CHECK(only(after(0.45, 1)).starts_with("Spike"));
  CHECK(only(after(0.2, 20)).starts_with("Spike"));
  CHECK(after(0.2, 1).empty());
  CHECK(after(0, 130).empty());
}

TEST_CASE("a loss of exactly zero is a fault, unless the task was solved") {
  const auto zero_from = [](int first, const Json& grad_norm) {
    return only(diagnosis_of_log([&](int step) {
      return step < first ? Json{{"loss", falling_loss(step)}, {"grad_norm", 1}}
                          : Json{{"loss", 0.0}, {"grad_norm", grad_norm}};
    }));
  };
  CHECK(contains(zero_from(200, nullptr), "from step 200, down from 2."));
  CHECK(contains(zero_from(200, nullptr), "the gradient norm is not finite"));
  CHECK(zero_from(1, nullptr).starts_with("Loss stuck at zero"));
  CHECK(zero_from(1, 0).starts_with("Loss stuck at zero"));
  CHECK(diagnosis_of_log([](int step) {
          const double loss = 2 * std::exp(-step / 20.0) + (step == 150 ? 1.2 : 0);  // one mistake
          return Json{{"loss", std::round(loss * 1e4) / 1e4}, {"grad_norm", loss}};
        }).empty());
}

TEST_CASE("gradients that stay infinite count only if the loss stops falling") {
  const auto infinite_from_20 = [](int last_update) {
    return diagnosis_of_log([=](int step) {
      return Json{{"loss", 5 - std::min(step, last_update) / 200.0},
                  {"grad_norm", step < 20 ? Json(1) : Json()}};
    });
  };
  CHECK(only(infinite_from_20(20)).starts_with("No usable gradient: from step 20"));
  CHECK(infinite_from_20(400).empty());
}

TEST_CASE("a NaN before the first loss is no blow-up, unless a loss never comes") {
  const auto finite_from = [](int first) {
    return diagnosis_of_log([=](int step) {
      return Json{{"loss", step < first ? Json() : Json(falling_loss(step))}};
    });
  };
  CHECK(finite_from(3).empty());
  CHECK(only(finite_from(999)).starts_with("Blow-up: the loss was never finite"));
}

TEST_CASE("a model that may be pretrained need not learn much, but one at chance must") {
  const auto from = [](double start, double fall) {
    return diagnosis_of_log([=](int step) {
      return Json{{"loss", start * (1 - fall * step / 400)}};
    });
  };
  CHECK(from(2, 0.05).empty());
  CHECK(contains(only(from(2, 0)), "already knew such data"));
  CHECK(only(from(10.8, 0.05)).starts_with("Not learning"));
}

TEST_CASE("one max logit for the whole model is followed without naming a head") {
  const auto growing_by = [](double slope) {
    return diagnosis_of_log([=](int step) {
      return Json{{"loss", falling_loss(step)}, {"max_logit", slope * step}};
    });
  };
  CHECK(growing_by(1).empty());
  CHECK(contains(only(growing_by(5)), "growing: in the model, the max logit grew from 5 to 2000"));
  CHECK(contains(only(growing_by(100)), "passed 10000 at step 101, in the model, and reached"));
}
