#include "lab/records/events.hpp"
#include "lab/records/prediction.hpp"
#include "lab/training/schedule.hpp"
#include "tests/lab/command.hpp"

TEST_CASE("each schedule has its formula") {
  RunSettings run;
  run.steps = 110;
  run.warmup = 10;
  run.lr = 1;
  run.final_lr = 0.2;
  run.cooldown = 40.0 / 110;
  const auto rates = [&](ScheduleKind kind) {
    run.schedule = kind;
    return f64({rate_at(run, 4), rate_at(run, 60), rate_at(run, 80)});
  };
  CHECK_CLOSE(rates(ScheduleKind::constant), f64({0.5, 1, 1}), 1e-12);
  CHECK_CLOSE(rates(ScheduleKind::linear), f64({0.5, 0.6, 0.44}), 1e-12);
  CHECK_CLOSE(rates(ScheduleKind::wsd), f64({0.5, 1, 0.6}), 1e-12);
  CHECK(rates(ScheduleKind::cosine).to_vector()[1] == doctest::Approx(0.6));
}

TEST_CASE("the first step shows --init-std, each weight decay, --mup and the update's probes") {
  const ScratchFolder folder;
  const auto after = [&](const std::string& flags) {
    std::filesystem::remove_all(folder / "r");
    json_from(folder,
              fmt::format("train --out r --untied --steps 1 --adam-eps 1e-20 --lr 0.01 {} {}",
                          least_model, flags));
    return load_model(folder / "r").weights();
  };
  const NamedTensors start =
      GPT({.layers = 2, .width = 8, .heads = 2, .mlp = 8, .tied_embeddings = false}).weights();
  const std::string up = "blocks.1.mlp.up";
  // Adam's first step is the rate, in every weight.
  const auto check_step = [&](const NamedTensors& weights, const std::string& name, double kept,
                              double step) {
    const Tensor moved = abs(weights.at(name) - kept * start.at(name));
    CHECK_CLOSE(moved, full(moved.shape(), step), 1e-3);
  };
  check_step(after("--independent-decay 0.5"), up, 0.5, 0.01);
  const Json line = metrics_of(folder / "r")[0];
  CHECK(line["update_rms"][1].get<double>() == doctest::Approx(1).epsilon(1e-3));
  CHECK(line["grad_rms"][1] < line["grad_norm"]);
  CHECK(line["residual_rms"][0].get<double>() == doctest::Approx(0.02).epsilon(0.3));
  check_step(after("--weight-decay 0.5"), up, 0.995, 0.01);
  check_step(after("--weight-decay 0 --init-std 0.06"), up, 3, 0.01);
  const NamedTensors scaled = after("--weight-decay 0 --mup 2");
  check_step(scaled, up, 1, 0.0025);
  check_step(scaled, "output", 1, 0.0025);
  check_step(scaled, "final_norm.gain", 1, 0.01);
}

TEST_CASE("each remedy resumes exactly, and a kept checkpoint forks and is inspected") {
  for (const char* flags : {"--gate channel --sink learned", "--sigma-reparam --norm-place both",
                            "--scalable-softmax --sink zero --beta1 0.5",
                            "--quack 1 --heads 4 --kv-heads 2 --schedule wsd --cooldown 0.5",
                            "--qk-norm rms-fixed --qk-scale 9 --mup 4 --untied"}) {
    INFO(flags);
    const ScratchFolder folder;
    const std::string train =
        fmt::format("train --steps 4 --lr 0.01 --keep-every 2 {} {} ", least_model, flags);
    json_from(folder, train + "--out whole");
    json_from(folder, train + "--out parts --stop-after 3");
    json_from(folder, "train --resume --out parts");
    check_same_run(folder / "whole", folder / "parts");
    json_from(folder, "train --fork whole/checkpoint-2/ --out fork");
    CHECK(bool(contents_of(folder / "fork/model/model.safetensors") ==
               contents_of(folder / "whole/model/model.safetensors")));
    CHECK(metrics_of(folder / "fork")[0]["step"] == 3);
    const Json inspected = json_from(folder, "inspect whole --text Ada");
    REQUIRE(inspected["models"].size() == 2);
    CHECK(inspected["models"][1]["loss"] == inspected["loss"]);
  }
}

TEST_CASE("every step is written as CSV, and as events that are the same live and afterwards") {
  CHECK(crc32c("123456789") == 0xE3069283);
  const ScratchFolder folder;
  json_from(folder, fmt::format("train --out =r --tensorboard --steps 3 {}", least_model));
  json_from(folder, "report =r --csv all.csv --tensorboard events");
  const Json line = metrics_of(folder / "=r")[2];
  CHECK(contains(contents_of(folder / "all.csv"),
                 fmt::format("\n'=r,3,max_logit,1,0,{}\n", line["max_logit"][1][0].get<double>())));
  const auto loss = line["loss"].get<float>();
  std::set<size_t> sizes;
  for (const char* place : {"events", "=r/tensorboard"}) {
    for (const std::filesystem::path& file : std::filesystem::directory_iterator(folder / place)) {
      CHECK(contains(contents_of(file),
                     "\x0A\x04loss\x15" + std::string(reinterpret_cast<const char*>(&loss), 4)));
      sizes.insert(contents_of(file).size());
    }
  }
  CHECK(sizes.size() == 1);
  check_refused(folder, "report =r --csv =r/metrics.jsonl", "not replaced");
}

TEST_CASE("a user's own loop gets a report and a diagnosis, from RunLog or from two files") {
  const ScratchFolder folder;
  RunLog log(folder / "mine", {{"lr", 3}, {"note", "<b>"}});
  for (int step = 1; step <= 5; ++step)
    log.add(step, {{"loss", 5.0 * step}, {"max_logit", ones({2, 3})}});
  CHECK_REFUSED(log.add(5, {}), "cannot follow");
  CHECK(contains(log.finish().at(0), "Blow-up"));
  CHECK(contains(contents_of(folder / "mine/report.html"), "Blow-up"));
  CHECK_REFUSED(RunLog(folder / "mine"), "never overwritten");

  std::filesystem::create_directory(folder / "torch");
  folder.write("torch/run.json", R"({"format": 1})");
  folder.write("torch/metrics.jsonl", "{\"step\": 0, \"loss\": 5}\n{\"step\": 1, \"loss\": NaN}\n");
  CHECK(contains(json_from(folder, "report torch --out a.html")["diagnosis"]["torch"].dump(),
                 "stopped being finite"));
}

TEST_CASE("a ladder scales the heads and the MLP, and foretells the next size") {
  const auto curve = [](double x) { return std::exp(1 + std::log(x) * std::log(x)); };
  CHECK(fitted({{1, curve(1)}, {2, curve(2)}, {3, curve(3)}, {5, curve(5)}}, 9) ==
        doctest::Approx(curve(9)));
  CHECK(fitted({{1, 3}, {2, 12}, {4, 48}}, 8) == doctest::Approx(192));
  CHECK(failing_rate({{0.01, 10}, {0.1, 1e3}, {1, 1e5}}) == doctest::Approx(std::sqrt(0.1)));
  CHECK(std::isnan(failing_rate({{0.01, 10}})));

  const ScratchFolder folder;
  const std::string sweep = fmt::format("sweep --steps 2 --lr 0.01,0.1 {} ", least_model);
  const Json ladder = json_from(folder, sweep + "--out s --ladder 8,16,32");
  const Json largest =
      read_json(folder / "s" / ladder["runs"][5]["dir"].get<std::string>() / "run.json");
  CHECK(Json({largest["width"], largest["heads"], largest["mlp"]}) == Json({32, 8, 32}));
  const Json& prediction = ladder["prediction"][0];
  CHECK(prediction["width"] == 64);
  CHECK(prediction["rates"][1]["left_out"]["measured"].get<double>() ==
        doctest::Approx(ladder["runs"][5]["max_logit"].get<double>()));
  CHECK(contains(contents_of(folder / "s/report.html"), "Max logit against size"));
  CHECK(contains(run_in(folder, sweep + "--out w --width 8,16").errors, "scales nothing else"));
}
