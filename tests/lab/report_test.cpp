// The report, from folders whose numbers can be worked by hand. tests/browser/ uses the page.
#include "lab/report/report.hpp"

#include <sys/wait.h>

#include "lab/charts/axis.hpp"
#include "lab/charts/markup.hpp"
#include "lab/inference/patterns.hpp"
#include "lab/records/metrics.hpp"
#include "lab/report/trace.hpp"
#include "lab/support/json_file.hpp"
#include "tests/lab/command.hpp"

namespace {

class ReportFolder : public ScratchFolder {
 public:
  void add_run(const std::string& name, const std::string& metrics, int layers = 2) const {
    std::filesystem::create_directories(*this / name);
    write(name + "/run.json", fmt::format(R"({{"format": 1, "layers": {}}})", layers));
    write(name + "/metrics.jsonl", metrics);
  }

  void add_sweep(const Json& swept, const Json& runs) const {
    std::filesystem::create_directories(*this / "sweep");
    write("sweep/sweep.json", Json({{"format", 1}, {"swept", swept}, {"runs", runs}}).dump());
  }

  // Returns the page.
  std::string report(const std::string& name) const {
    write_report({*this / name}, *this / "report.html");
    return contents_of(*this / "report.html");
  }

  // Writes every chart, and returns the CSV of one.
  std::string numbers(const std::string& name, const std::string& chart) const {
    export_report({*this / name}, {*this / "report.html", *this / "charts"});
    return contents_of(*this / ("charts/" + chart + ".csv"));
  }
};

Json sweep_entry(const char* form, double lr, int seed, const Json& loss, int width = 32) {
  return {{"dir", "absent"},
          {"arm", ""},
          {"lr", lr},
          {"qk_norm", form},
          {"seed", seed},
          {"width", width},
          {"status", loss.is_null() ? "diverged" : "finished"},
          {"val_loss", loss},
          {"max_logit", loss},
          {"initial_loss", 6},
          {"parameters", 100 * width}};
}

}  // namespace

TEST_CASE("thinning keeps the ends, every lone spike and dip, and the first value that broke") {
  reporting::Trace trace(200);
  const std::map<int64_t, double> unusual = {{123'457, 50}, {300'001, -7}, {654'321, 9}};
  for (int64_t step = 101; step <= 1'000'000; ++step) {
    const auto found = unusual.find(step);
    trace.add({step, step >= 900'001 ? NAN : (found != unusual.end() ? found->second : 1)});
  }
  std::map<int64_t, double> kept;
  for (const reporting::Reading& reading : trace.readings()) kept[reading.step] = reading.value;
  CHECK(kept.size() <= 200);
  for (const auto& spike : unusual) CHECK(kept.at(spike.first) == spike.second);
  CHECK(kept.begin()->first == 101);
  CHECK(kept.rbegin()->first == 1'000'000);
  CHECK(std::isnan(kept.at(900'001)));
}

TEST_CASE("an axis has a few distinct ticks in order, whatever its values") {
  using charts::Scale;
  for (const Values& values : {Values{},
                               {NAN},
                               {0},
                               {5, 5},
                               {-3, -1},
                               {0.1, 2e7},
                               {2.001, 2.002},
                               {1e-30, 1e30},
                               {-1e308, 1e308},
                               {0, 1e-320},
                               {7, 9}}) {
    for (const Scale scale : {Scale::linear, Scale::from_zero, Scale::log, Scale::automatic}) {
      const charts::Axis axis(values, scale, 6);
      INFO((values.empty() ? 0 : values.back()), " on scale ", int(scale));
      REQUIRE(axis.ticks().size() >= 2);
      CHECK(axis.ticks().size() <= 8);
      for (size_t i = 1; i < axis.ticks().size(); ++i) {
        CHECK(axis.fraction(axis.ticks()[i].value) > axis.fraction(axis.ticks()[i - 1].value));
        CHECK(axis.ticks()[i].label != axis.ticks()[i - 1].label);
      }
    }
  }
}

TEST_CASE("a user's text stays text in markup and in a spreadsheet") {
  using namespace charts;
  CHECK(escaped("<a b=\"c\">&") == "&lt;a b=&quot;c&quot;&gt;&amp;");
  CHECK(visible("a\n\x1b\xff\xef\xbf\xbf é") == "a↵␛�� é");
  for (const std::string formula : {"=1", "+1", "-1", "@a", " =1"})
    CHECK(csv_cell(formula) == "'" + formula);
  CHECK(csv_cell("a-b, \"c\"") == "\"a-b, \"\"c\"\"\"");
  CHECK(csv_cell("\t=1") == "␉=1");
}

TEST_CASE("a run alone is drawn by layer, up to a line that was cut short") {
  const ReportFolder folder;
  folder.add_run("run", R"({"step":41,"max_logit":[[1,2],[4,3]],"logit_bound":[[5,5],[6,7]],)"
                        R"("entropy":[[1,2],[3,5]],"mine":[8,9],"remark":"words"})"
                        "\n"
                        R"({"step":42,"max_logit":[[1,9],[null,3]],"entropy":[[1,1],[1,1]]})"
                        "\n"
                        R"({"step":43,"max_log)");
  CHECK(folder.numbers("run", "max_logit") ==
        "layers,step,max_logit\nlayer 0,41,2\nlayer 0,42,9\nlayer 1,41,4\nlayer 1,42,\n"
        "layer 0 (bound),41,5\nlayer 1 (bound),41,7\n");
  const auto chart = [&](const std::string& name) {
    return contents_of(folder / ("charts/" + name));
  };
  CHECK(contains(chart("max_logit.svg"), "not finite"));
  CHECK(contains(chart("entropy.csv"), "layer 1,41,3\n"));
  CHECK(contains(chart("mean_entropy.csv"), "layer 1,41,4\n"));
  CHECK(chart("mine.csv") == "layers,step,mine\nlayer 0,41,8\nlayer 1,41,9\n");
  CHECK(contains(chart("max_logit_by_head_1.csv"), "run,41,1,0,4\n"));
  CHECK(!std::filesystem::exists(folder / "charts/remark.svg"));
  CHECK(contains(contents_of(folder / "report.html"), "<td>unfinished</td>"));
}

TEST_CASE("a folder of runs is compared on shared charts, with the diagnosis first") {
  const ReportFolder folder;
  folder.add_run("demo/none", "{\"step\":1,\"max_logit\":[[1,20],[4,3]]}\n");
  folder.add_run("demo/rms", "{\"step\":1,\"max_logit\":[[1],[2],[3]]}\n", 3);
  folder.add_run("demo/waiting", "");
  folder.write("demo/none/summary.json", R"({"status":"diverged","diagnosis":["Head <1> fell."]})");
  CHECK(folder.numbers("demo/", "max_logit") == "run,step,max_logit\nnone,1,20\nrms,1,3\n");
  const std::string page = contents_of(folder / "report.html");
  CHECK(page.find("<dd>Head &lt;1&gt; fell.</dd>") < page.find("<table>"));
  CHECK(contains(page, "<th>layers</th>"));
  CHECK(contains(folder.report("demo/waiting"), "No step has been recorded yet."));
}

TEST_CASE("a max logit for the model, for each layer or for uneven heads gets a curve and no map") {
  const ReportFolder folder;
  for (const char* logits : {"7", "[3,7]", "[[1,2],[7]]", "[[],[7]]"}) {
    folder.add_run("run", fmt::format("{{\"step\":1,\"max_logit\":{}}}\n", logits));
    CHECK(folder.numbers("run", "max_logit").ends_with(",1,7\n"));
    CHECK(!std::filesystem::exists(folder / "charts/max_logit_by_head_1.csv"));
  }
}

TEST_CASE("a long run gives a small page that still has its spike") {
  const ReportFolder folder;
  std::string metrics;
  for (int step = 1; step <= 30'000; ++step)
    metrics += fmt::format("{{\"step\":{},\"loss\":{}}}\n", step, step == 12'345 ? 77 : step % 7);
  folder.add_run("run", metrics);
  const std::string page = folder.report("run");
  CHECK(contains(page, " 12345,77 "));
  CHECK(page.size() < 50'000);
}

TEST_CASE("a sweep's means, ranges and paired differences count a diverged run as its start") {
  const ReportFolder folder;
  Json runs = {sweep_entry("none", 0.01, 0, 2),      sweep_entry("none", 0.01, 1, 4),
               sweep_entry("none", 0.1, 0, nullptr), sweep_entry("none", 0.1, 1, 900),
               sweep_entry("rms", 0.01, 1, 3.5),     sweep_entry("rms", 0.01, 0, 1.75),
               sweep_entry("rms", 0.1, 0, 2),        sweep_entry("rms", 0.1, 1, nullptr)};
  runs[7]["status"] = "pending";
  folder.add_sweep({"lr", "qk_norm", "seed"}, runs);
  CHECK(folder.numbers("sweep", "loss_against_rate") ==
        "variant,lr,loss,low,high,seeds,diverged\n"
        "qk-norm none,0.01,3,2,4,2,0\nqk-norm none,0.1,6,6,6,2,1\n"
        "qk-norm rms,0.01,2.625,1.75,3.5,2,0\nqk-norm rms,0.1,2,,,1,0\n");
  CHECK(contains(contents_of(folder / "charts/loss_against_rate.svg"), "class=\"cross\""));
  CHECK(contains(contents_of(folder / "charts/paired_differences.csv"),
                 "qk-norm rms,0.01,-0.375,-0.5,-0.25,2,0\nqk-norm rms,0.1,-4,,,1,1\n"));
  CHECK(contains(contents_of(folder / "charts/sensitivity.csv"),
                 "qk-norm rms,3200,0.125,,,1,\nqk-norm none,3200,1.5,0.792893,2.20711,2,\n"));
  CHECK(!std::filesystem::exists(folder / "charts/sensitivity_against_size.svg"));
  CHECK(contains(contents_of(folder / "report.html"), "1 diverged, 6 finished, 1 pending"));
}

TEST_CASE("where size is swept, runs are paired at each size and sensitivity is drawn against it") {
  const ReportFolder folder;
  Json runs;
  for (const std::string form : {"none", "rms"}) {
    for (const int width : {64, 32}) {
      const double loss = (form == "none" ? 96.0 : 64.0) / width;
      runs.push_back(sweep_entry(form.c_str(), 0.01, 0, 0, width));
      runs.push_back(sweep_entry(form.c_str(), 0.1, 0, 2 * loss, width));
    }
  }
  folder.add_sweep({"lr", "qk_norm", "width"}, runs);
  CHECK(folder.numbers("sweep", "sensitivity_against_size") ==
        "variant,parameters,sensitivity,low,high,seeds,diverged\n"
        "qk-norm none,3200,3,,,1,\nqk-norm none,6400,1.5,,,1,\n"
        "qk-norm rms,3200,2,,,1,\nqk-norm rms,6400,1,,,1,\n");
  const std::string differences = contents_of(folder / "charts/paired_differences.csv");
  CHECK(contains(differences, "\"qk-norm rms, width 64\",0.1,-1,"));
  CHECK(contains(differences, "\"qk-norm rms, width 32\",0.1,-2,"));
  CHECK(!contains(differences, "none"));
}

TEST_CASE("many variants get a panel each, and one rate gets a row each") {
  const ReportFolder folder;
  Json runs;
  for (const char* form : qk_norm_names) runs.push_back(sweep_entry(form, 0.1, 0, 2));
  folder.add_sweep({"qk_norm"}, runs);
  const std::string one_rate = folder.report("sweep");
  CHECK(contains(one_rate, "Final loss at learning rate 0.1"));
  CHECK(contains(one_rate, "data-tip=\"qk-norm cosine: 2\""));
  for (const char* form : qk_norm_names) runs.push_back(sweep_entry(form, 0.3, 0, 3));
  folder.add_sweep({"qk_norm", "lr"}, runs);
  CHECK(contains(folder.report("sweep"), "id=\"loss_against_rate_panels\""));
}

TEST_CASE("bad input is refused with the file and the cause") {
  const ReportFolder folder;
  CHECK_REFUSED(folder.report("absent"), "absent does not exist");
  CHECK_REFUSED(folder.report(""), "is not a run or a sweep");
  const auto refused = [&](const std::string& file, const std::string& contents) {
    folder.add_run("run", "");
    folder.write("run/run.json", R"({"format": 2, "data_hash": "as train writes"})");
    folder.write("run/" + file, contents);
    const std::string message = refusal([&] { folder.report("run"); });
    std::filesystem::remove_all(folder / "run");
    return message;
  };
  CHECK(contains(refused("run.json", R"({"format": 3})"), "run.json: it has format 3"));
  CHECK(contains(refused("run.json", "[]"), "run.json: it does not hold a JSON object"));
  CHECK(contains(refused("summary.json", R"({"status": "fin)"), "summary.json: parse error"));
  CHECK(contains(refused("summary.json", R"({"status": "finished", "val_loss": "low"})"),
                 "summary.json: \"val_loss\" must be a number"));
  CHECK(
      contains(refused("metrics.jsonl", "{\"step\":1}\n{\"st\n"), "metrics.jsonl, line 2: parse"));
  CHECK(contains(refused("metrics.jsonl", "[1]\n"), "line 1: it needs a whole number"));
  CHECK(contains(refused("metrics.jsonl", "{\"step\":2,\"loss\":1}\n{\"step\":2}\n"),
                 "line 2: step 2 cannot follow step 2"));
  CHECK(contains(refused("metrics.jsonl", std::string(5 << 20, ' ')), "line 1 is over the limit"));
  CHECK(contains(refused("patterns.safetensors", "short"), "patterns.safetensors"));
  CHECK(contains(refused("sweep.json", R"({"format": 1, "runs": []})"),
                 "sweep.json: it lists 0 runs"));
  CHECK(contains(refused("sweep.json", R"({"format": 1, "runs": [{"dir": "a/../../b"}]})"),
                 "is not inside the sweep's folder"));
  CHECK(!std::filesystem::exists(folder / "report.html"));
}

TEST_CASE("a last row needs no line end, and one bad run does not block the others") {
  const ReportFolder folder;
  folder.add_run("all/good", "{\"step\":1,\"loss\":2}\r\n\r\n{\"step\":2,\"loss\":1}");
  folder.add_run("all/torn", "{\"step\":1,\"loss\":3}\nnonsense\n");
  folder.write("all/torn/summary.json", R"({"status": "finished"})");
  folder.add_run("all/unreadable", "");
  folder.write("all/unreadable/run.json", "{");
  CHECK(contains(json_from(folder, "report all")["diagnosis"]["unreadable"].dump(),
                 "cannot be read"));
  json_from(folder, "report all --csv all.csv --tensorboard events --out all.html");
  CHECK(contents_of(folder / "all.csv") ==
        "run,step,metric,layer,head,value\ngood,1,loss,,,2\ngood,2,loss,,,1\ntorn,1,loss,,,3\n");

  MetricsLog(folder / "all/good/metrics.jsonl", 2).append(3, {});
  CHECK(contents_of(folder / "all/good/metrics.jsonl").ends_with("\"loss\":1}\n{\"step\":3}\n"));
}

TEST_CASE("the command replaces its own files, and no others") {
  const ReportFolder folder;
  folder.add_run("a run", "{\"step\":1,\"loss\":2}\n");
  Outcome last;
  const auto status_of = [&](const std::string& flags) {
    last = run_in(folder, "report 'a run' " + flags);
    return last.status;
  };
  for (int time = 0; time < 2; ++time)
    REQUIRE(status_of("--out new/page.html --charts . --json") == 0);
  const Json summary = Json::parse(last.out);
  CHECK(summary.at("charts") == Json::array({"loss"}));
  CHECK(summary.at("bytes") == contents_of(folder / "new/page.html").size());

  CHECK(status_of("--out 'a run/run.json'") == 2);
  CHECK(contains(last.errors, "run.json exists and was not written"));
  folder.write("output", "a file");
  const auto export_to = [&](const std::string& out, const std::string& charts) {
    export_report({folder / "a run"}, {folder / out, folder / charts});
  };
  CHECK_REFUSED(export_to("new", "charts"), "new is a folder");
  CHECK_REFUSED(export_to("output/page.html", "charts"), "output is not a folder");
  folder.write("loss.svg", "<svg>mine</svg>");
  CHECK_REFUSED(export_to("page.html", ""), "loss.svg exists and was not written");
  std::filesystem::remove(folder / "loss.svg");
  CHECK_REFUSED(export_to("page.html", ""), "loss.csv exists and was not written");
  CHECK(!std::filesystem::exists(folder / "page.html"));
}

TEST_CASE("attention patterns are those of the model's own forward pass, stabilisers included") {
  const Tensor ids = tensor({5, 9, 200, 9, 31, 7}, {2, 3}, DType::i64);
  const GPTConfig base = {.layers = 2, .width = 16, .heads = 2, .mlp = 8};
  std::vector<GPTConfig> configs(qk_norm_names.size() + 2, base);
  for (size_t i = 0; i < qk_norm_names.size(); ++i) configs[i].qk_norm = static_cast<QKNormForm>(i);
  configs[1].kv_heads = 1;
  configs[configs.size() - 2].softcap = 2;
  configs.back().attention = AttentionKind::mla;
  for (const GPTConfig& config : configs) {
    GPT model(config);
    Stabiliser meddler, recorder;
    const Tensor gain = meddler.add_parameter("gain", full({}, 3));
    meddler.on_queries_and_keys = [=](Tensor& q, Tensor&, const Site&) { q = q * gain; };
    meddler.on_logits = [](const Tensor& s, const Site& site) { return s * (2 + site.layer); };
    meddler.on_weights = [](const Tensor& p, const Site&) { return p * p; };
    model.add_stabiliser("meddler", std::move(meddler));
    const Tensor patterns = stack(attention_patterns(model, ids));

    Tensors seen;
    recorder.on_weights = [&](const Tensor& p, const Site&) { return seen.emplace_back(p); };
    model.add_stabiliser("recorder", std::move(recorder));
    model.forward(ids);
    CHECK_CLOSE(patterns, stack(seen), 1e-6);
  }
}

TEST_CASE("a run's patterns reach the page: at most 64 tokens, and the 16 sharpest heads") {
  const ReportFolder folder;
  folder.add_run("run", "");
  const GPT model({.layers = 3, .width = 24, .heads = 6, .mlp = 8, .context = 80});
  const std::string text = "<é\n" + std::string(70, 'a');
  std::vector<int64_t> bytes;
  for (const unsigned char byte : text) bytes.push_back(byte);
  write_safetensors(folder / "run/patterns.safetensors",
                    sample_patterns(model, index_tensor(bytes, {std::ssize(bytes)})));
  const NamedTensors file = read_safetensors(folder / "run/patterns.safetensors").tensors;
  REQUIRE(file.at("patterns").shape() == Shape{3, 6, 64, 64});
  CHECK_CLOSE(sum(file.at("patterns"), {3}), ones({3, 6, 64}), 1e-5);

  const std::string page = folder.report("run");
  CHECK(contains(page, "<span>&lt;</span><span></span><span>é</span><span>↵</span>"));
  CHECK(contains(page, "The 16 of the 18 heads"));
  write_safetensors(folder / "run/patterns.safetensors",
                    {{{"ids", file.at("ids")}, {"patterns", ones({1, 1, 2, 2})}}});
  CHECK_REFUSED(folder.report("run"), "not [64] and [1, 1, 2, 2]");
}
