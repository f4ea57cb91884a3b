#include "lab/records/diagnosis.hpp"

#include "lab/support/json_file.hpp"
#include "tests/support.hpp"

namespace {

// Sixty healthy steps of two layers of two heads, with whatever `spoil` does to them.
std::vector<std::string> diagnosis_of(const std::function<void(int, Json&)>& spoil) {
  Diagnosis diagnosis;
  for (int step = 1; step <= 60; ++step) {
    Json line = Json::parse(
        R"({"grad_norm": 1, "entropy": [[2, 2], [2, 2]], "max_logit": [[5, 5], [5, 5]]})");
    line.update({{"step", step}, {"loss", 2 + 3.0 / step}});
    spoil(step, line);
    diagnosis.observe(line);
  }
  return diagnosis.sentences();
}

}  // namespace

TEST_CASE("a healthy run has no diagnosis, even if a head dips for a few steps") {
  CHECK(diagnosis_of([](int step, Json& line) {
          line["entropy"][0][1] = step % 10 == 5 ? 1 : 0.01;
        }).empty());
}

TEST_CASE("the head whose collapse lasts is named, with the step and the logits at its start") {
  const auto found = diagnosis_of([](int step, Json& line) {
    if (step == 10) line["entropy"][0][0] = 0.01;
    if (step >= 20) line["entropy"][1][0] = 0.05;
    if (step >= 25) line["entropy"][0][1] = 0.001;
    line["max_logit"][1][0] = 300 * step;
    if (step == 40) line["loss"] = 4;
  });
  REQUIRE(found.size() == 3);
  CHECK(found[0] ==
        "The entropy collapsed first in layer 1, head 0, at step 20: it fell to 0.05 nats, with "
        "logits up to 6e+03. At step 60, 2 of the 4 heads are under 0.1 nats.");
  CHECK(found[1] == "The loss first spiked at step 40, to 4 from 2.09.");
  CHECK(found[2] ==
        "The logits passed 10000 at step 34, in layer 1, head 0, and reached 1.8e+04 at step 60.");
}

TEST_CASE("a fall just before a run diverges counts") {
  const auto found = diagnosis_of([](int step, Json& line) {
    if (step == 59) line["entropy"][1][1] = 0;
    if (step == 60) line["grad_norm"] = line["loss"] = line["entropy"][1][1] = nullptr;
  });
  REQUIRE(found.size() == 1);
  CHECK(contains(found[0], "layer 1, head 1, at step 59"));
}
