#include "tests/lab/command.hpp"

namespace {

double loss_in(const Json& row) { return row.at("loss").get<double>(); }

}  // namespace

TEST_CASE("eval gives a run's validation loss, and reads all of any other data at each length") {
  const ScratchFolder folder;
  const Json summary =
      json_from(folder, std::string("train --out r --steps 20 --lr 0.03") + least_model);
  const Json own = json_from(folder, "eval r").at("results");
  REQUIRE(own.size() == 1);
  CHECK(own[0].at("context") == 8);
  CHECK(loss_in(own[0]) == doctest::Approx(summary.at("val_loss").get<double>()).epsilon(1e-6));

  const std::string text = generate_stories(30).substr(0, 1500);
  folder.write("a.txt", text);
  const GPT model = load_model(folder / "r/model");
  const std::vector<int64_t> ids(text.begin(), text.end());
  const Tensor all = index_tensor(ids, {1, 1500});
  const Json rows = json_from(folder, "eval r/model --data a.txt --context 7,1200").at("results");
  REQUIRE(rows.size() == 2);
  for (const Json& row : rows) {
    const int64_t context = row.at("context");
    double total = 0;
    for (int64_t first = 0; first < 1499; first += context) {
      const int64_t count = std::min(context, 1499 - first);
      total +=
          model.loss(slice(all, 1, first, first + count + 1)).item() * static_cast<double>(count);
    }
    CHECK(row.at("tokens") == 1499);
    CHECK(loss_in(row) == doctest::Approx(total / 1499).epsilon(1e-5));
    CHECK(row.at("perplexity").get<double>() == doctest::Approx(std::exp(total / 1499)));
    CHECK(row.at("bits_per_byte").get<double>() == doctest::Approx(total / 1499 / std::log(2)));
  }

  folder.write("empty.txt", "");
  check_refused(folder, "eval r --data empty.txt", "empty.txt");
  check_refused(folder, "eval r --context 0", "--context");
  check_refused(folder, "eval missing", "missing");
}

TEST_CASE("eval gives a row for each run of a sweep") {
  const ScratchFolder folder;
  json_from(folder,
            std::string("sweep --out s --steps 3 --lr 0.001,0.1 --qk-norm none,rms") + least_model);
  const Json rows = json_from(folder, "eval s").at("results");
  REQUIRE(rows.size() == 4);
  for (const Json& row : rows) {
    const auto run = folder / "s" / row.at("run").get<std::string>();
    CHECK(loss_in(row) ==
          doctest::Approx(read_json(run / "summary.json").at("val_loss").get<double>())
              .epsilon(1e-6));
    CHECK(row.at("settings").at("qk_norm") == read_json(run / "run.json").at("qk_norm"));
  }
}
