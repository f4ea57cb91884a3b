// Other programs' logs. tests/python reads those that real PyTorch and transformers write.
#include "lab/foreign/logs.hpp"
#include "lab/records/events.hpp"
#include "tests/lab/command.hpp"

namespace {

class LogFolder : public ScratchFolder {
 public:
  std::filesystem::path add(const std::string& name, std::string_view contents) const {
    std::filesystem::create_directories((*this / name).parent_path());
    return write(name, contents);
  }

  ImportedLog read(std::string_view contents, const foreign::NameMap& names = {}) const {
    return *foreign::read_log(write("log", contents), names).at(0).imported;
  }

  std::string lines(std::string_view contents, const foreign::NameMap& names = {}) const {
    return Json(read(contents, names).lines).dump();
  }
};

std::string spiking_csv() {
  std::string text = "step,nll\n";
  for (int step = 1; step <= 60; ++step)
    text += fmt::format("{},{}\n", step, step == 40 ? 4 : 2 + 3.0 / step);
  return text;
}

}  // namespace

TEST_CASE("each format gives the same lines, with the rows of a step merged") {
  const LogFolder folder;
  for (const char* log : {
           R"({"global_step": 20, "log_history": [{"step": 10, "loss": 3.5},
              {"step": 20, "loss": 2.5}, {"step": 20, "eval_loss": 2.75},
              {"step": 20, "train_loss": 3, "train_runtime": 1}]})",
           R"x([{"iter": 10, "train": {"loss": "3.5"}}, {"iter": 20, "train": {"loss": 2.5}},
               {"val": {"loss": "tensor(2.75, device='cuda:0')"}}])x",
           "{\"config\": 1}\n{\"_step\": 10, \"train/loss\": 3.5, \"eval/loss\": NaN}\n"
           "{\"_step\": 20, \"train/loss\": 2.5}\n"
           "{\"_step\": 20, \"train/loss\": null, \"eval/loss\": 2.75}\n{\"_step\": 3",
           "step,split,loss\n10,train,3.5\n20,train,2.5\n20,val,2.75\n",
           "step,train_loss_step,val_loss\n10,3.5,\n20,2.5,\n20,,2.75\n30,2",
           "\xEF\xBB\xBFMy run\r\nStep;Training Loss;Validation "
           "Loss\r\n-;nats;nats\r\n10;3,5;\r\n20;2,5;2,75",
           ",train/global_step,train/loss,eval/loss\n0,10.0,3.5,\n1,20.0,2.5,\n2,20.0,,2.75\n",
           "\"Step\",\"a - b - loss\",\"a - b - loss__MIN\",\"a - b - val/loss\"\n"
           "\"10\",\"3.5\",\"1\",\"\"\n\"20\",\"2.5\",\"1\",\"2.75\"\n",
       }) {
    CAPTURE(log);
    CHECK(folder.lines(log) ==
          R"([{"loss":3.5,"step":10},{"loss":2.5,"step":20,"val_loss":2.75}])");
  }
}

TEST_CASE("a restart replaces the steps after its checkpoint, and the note says what they held") {
  const LogFolder folder;
  const ImportedLog log = folder.read(
      "{\"step\":1,\"loss\":5}\n{\"step\":2,\"loss\":4}\n{\"step\":3,\"loss\":9,\"val_loss\":9}\n"
      "{\"step\":4,\"lo\n{\"step\":2,\"loss\":3}\n{\"step\":3,\"loss\":2}\n");
  CHECK(Json(log.lines).dump() ==
        R"([{"loss":5,"step":1},{"loss":3,"step":2},{"loss":2,"step":3}])");
  REQUIRE(log.notes.size() == 2);
  CHECK(contains(log.notes[0], "Line 4"));
  CHECK(contains(log.notes[1], "from step 3 to step 2"));
  CHECK(contains(log.notes[1], "at most 9"));

  // None of these is a restart.
  for (const char* text :
       {"epoch,step,loss\n0,1,5\n0,2,4\n1,1,3\n1,2,2\n", "loss\n5\n4\n3\n2\n",
        "step,loss\n4,2\n3,3\n2,4\n1,5\n", "step,loss\n1,5\n2,4\nloss,step\n3,3\n2,4\n"}) {
    CAPTURE(text);
    const std::vector<Json> lines = folder.read(text).lines;
    REQUIRE(lines.size() == 4);
    for (int i = 0; i < 4; ++i) CHECK((lines[i]["step"] == i + 1 && lines[i]["loss"] == 5 - i));
  }
}

TEST_CASE("a null is NaN unless it only pads the rows") {
  const LogFolder folder;
  const auto kept = [&](const std::string& norms) {
    std::string text, found;
    for (size_t i = 0; i < norms.size(); ++i)
      text += fmt::format("{{\"step\":{},\"loss\":1,\"gnorm\":{}}}\n", i,
                          norms[i] == 'n' ? "null" : "1");
    for (const Json& line : folder.read(text).lines)
      found += !line.contains("grad_norm") ? '.' : line["grad_norm"].is_null() ? 'n' : '1';
    return found;
  };
  CHECK(kept("11n11nn") == "11n11nn");
  CHECK(kept("1nn1nn1nn") == "1..1..1..");
  CHECK(kept("1n1n1nnn") == "1.1.1nnn");
  CHECK(folder.lines("step,loss\n1,nan\n2,\n3,inf\n") ==
        R"([{"loss":null,"step":1},{"loss":null,"step":3}])");
}

TEST_CASE("names are recognised only where their meaning is clear, and --map decides the rest") {
  const LogFolder folder;
  CHECK(folder.lines(R"({"step":1,"optim/lr":1,"actor/loss":2,"critic/loss":3,"entropy":4})") ==
        R"x([{"actor/loss":2,"critic/loss":3,"entropy (as logged)":4,"lr":1,"step":1}])x");
  CHECK(folder.lines(R"({"step":1,"layer1/max_logit":2,"layers.0.head_1.attn_entropy":3})") ==
        R"([{"entropy":[[[],3]],"max_logit":[[],2],"step":1}])");
  CHECK(folder.lines("step,max_logit\n1,\"[[1, 2]]\"\n") == R"([{"max_logit":[[1,2]],"step":1}])");
  for (const char* map : {"loss=nll,step=t", "nll=loss,t=step"}) {
    CHECK(folder.lines(R"({"t":7,"loss":1,"nll":2})", foreign::parse_name_map({map})) ==
          R"x([{"loss":2,"loss (as logged)":1,"step":7}])x");
  }
  CHECK_REFUSED(folder.read("step,train_nll\n1,2\n", {{"loss", "train_nl"}}),
                "did you mean train_nll");
  CHECK_REFUSED(foreign::parse_name_map({"a=b"}), "neither side is a metric");
}

TEST_CASE("a bad log is refused with the place and the cause") {
  const LogFolder folder;
  CHECK_REFUSED(folder.read(""), "log is empty");
  CHECK_REFUSED(folder.read("Only words.\n"), "no rows of numbers");
  CHECK_REFUSED(folder.read("1,2\n"), "row 1 has numbers, and no header");
  CHECK_REFUSED(folder.read("step,loss\n1,2,5\n"), "row 2 has 3 cells");
  CHECK_REFUSED(folder.read("step,loss\n1,\"2\n2,3\n"), "row 2: a quotation mark");
  CHECK_REFUSED(folder.read("step,loss,loss\n1,2,3\n"), "two columns are called");
  CHECK_REFUSED(folder.read("step,loss\n1,low\n"), "at step 1, \"loss\" is \"low\"");
  CHECK_REFUSED(folder.read("step,loss\n1.5,2\n"), "not a whole number");
  CHECK_REFUSED(folder.read("{\"step\":1}\nEpoch 2\n{\"step\":2}\n"), "line 2: parse error");
  CHECK_REFUSED(folder.read("{\n\"model_type\": \"gpt2\"}"), "has no \"log_history\"");
  CHECK_REFUSED(folder.read("{\"a\":" + std::string(9999, '[') + std::string(9999, ']') + "}"),
                "nested more than 8 deep");
}

TEST_CASE("TensorBoard's events are read across files, up to a record that was cut short") {
  const LogFolder folder;
  EventFile(folder / "events", {}).append({{"step", 1}, {"Loss/train", 3}});
  EventFile(folder / "events", {}).append({{"step", 300}, {"max_logit", {{1, 2}, {4, 3}}}});
  const auto lines = [&] {
    return Json(foreign::read_log(folder / "events", {})[0].imported->lines);
  };
  CHECK(lines()[0] == Json({{"step", 1}, {"loss", 3}}));
  CHECK(lines()[1].at("max_logit") == Json({2, 4}));

  const std::set<std::filesystem::path> files(
      std::filesystem::directory_iterator(folder / "events"), {});
  std::string bytes = contents_of(*files.rbegin());
  replace_file(*files.rbegin(), bytes.substr(0, bytes.size() - 3));
  CHECK(lines().size() == 1);
  bytes[bytes.size() - 6] ^= 1;
  replace_file(*files.rbegin(), bytes);
  CHECK_REFUSED(lines(), "is damaged");
}

TEST_CASE("diagnose and report take the same logs, and give no advice about our flags") {
  const LogFolder folder;
  folder.add("lightning_logs/version_0/metrics.csv", spiking_csv());
  check_refused(folder, "diagnose lightning_logs", "name it with --map loss=NAME. It has: nll");
  const Json said = json_from(folder, "diagnose lightning_logs --map loss=nll")["diagnosis"];
  REQUIRE(said.size() == 1);
  CHECK(contains(said.dump(), "spiked at step 40"));
  CHECK(!contains(said.dump(), "--"));
  const Json report = json_from(folder, "report . --map loss=nll --csv all.csv --out a.html");
  CHECK(report["diagnosis"]["version_0"] == said);
  CHECK(contains(contents_of(folder / "all.csv"), "version_0,40,loss,,,4\n"));
  check_refused(folder, "diagnose lightning_logs --context 8", "would have no effect");
  check_refused(folder, "diagnose lightning_logs --ids 1,2", "holds no checkpoint");

  folder.add("out/checkpoint-9/trainer_state.json", R"({"log_history": [{"step": 9, "loss": 1}]})");
  folder.add("out/checkpoint-10/trainer_state.json",
             R"({"log_history": [{"step": 10, "loss": NaN}]})");
  folder.add("chart.csv", "Step,good - loss,bad - loss\n1,2,2\n2,1,nan\n");
  const Json several = json_from(folder, "diagnose out chart.csv");
  CHECK(several["runs"].size() == 3);
  REQUIRE(several["diagnosis"].size() == 2);
  CHECK(several["diagnosis"][0].get<std::string>().starts_with("out: Blow-up"));
  CHECK(several["diagnosis"][1].get<std::string>().starts_with("bad: Blow-up"));
}

TEST_CASE("a run's checkpoints supply the attention that its log lacks") {
  const LogFolder folder;
  folder.write("text", std::string(200, 'a') + spiking_csv());
  const Json trained =
      json_from(folder, fmt::format("train {} --data text --out run --steps 30 --keep-every 10 "
                                    "--qk-norm none --lr 1 --schedule constant --warmup 20",
                                    least_model));
  const Json own = json_from(folder, "diagnose run")["diagnosis"];
  CHECK(own == trained["diagnosis"]);
  CHECK(contains(own.dump(), "--qk-norm rms"));
  check_refused(folder, "diagnose run --map loss=x", "would have no effect");

  folder.write("log.csv", "step,loss\n1,5\n14,5\n15,20\n30,20\n");
  const Json joined = json_from(folder, "diagnose log.csv --checkpoints run --file text");
  CHECK(joined["runs"][0]["checkpoints"][0]["max_logit"] ==
        json_from(folder, "inspect run/checkpoint-10 --file text")["max_logit"]);
  const std::string said = joined["diagnosis"].dump();
  INFO(said);
  CHECK(contains(said, "The checkpoints show this"));
  CHECK(contains(said, "near step 15. Before that, at step 10, the max logit is"));
}
