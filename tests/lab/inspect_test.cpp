#include <numeric>

#include "lab/inference/findings.hpp"
#include "lab/inference/head_jobs.hpp"
#include "tests/lab/model_fixtures.hpp"

namespace {

// Of one head, on 100 tokens, which is ordinary but for these numbers.
std::vector<std::string> findings_with(std::map<std::string, double> numbers, double softcap = 0) {
  numbers.insert({{"max_logit", 9},
                  {"row_spread", 12},
                  {"entropy", 2},
                  {"first_token_weight", 0.1},
                  {"induction", 0},
                  {"previous_token", 0},
                  {"own_token", 0}});
  Inspection found = {.name = "", .longest_window = 100};
  for (const auto& [name, value] : numbers) found.heads[name] = full({1, 1}, value, DType::f64);
  return findings_of(found, {.softcap = softcap});
}

// The pattern is planted: each query looks so many places back, or else at the first token.
GPT looking_back(int64_t back) {
  GPT model({.layers = 1, .width = 8, .heads = 2, .mlp = 8, .context = 21});
  Stabiliser planted;
  planted.on_logits = [back](const Tensor& logits, const Site& /*site*/) {
    const Tensor places = arange(logits.size(3), DType::i64);
    return logits + 50 * (maximum(unsqueeze(places, 1) - back, 0) == places).to(DType::f32);
  };
  model.add_stabiliser("planted", std::move(planted));
  return model;
}

}  // namespace

TEST_CASE("findings name each fault, and a sharp head with a job is not called sick") {
  const auto sharp = [](std::map<std::string, double> more) {
    more.insert({{"entropy", 0.01}, {"row_spread", 200}, {"max_logit", 150}});
    return findings_with(more);
  };
  CHECK(contains(findings_with({})[0], "healthy"));
  CHECK(contains(sharp({})[0], "is saturated"));
  for (const auto& [score, name] :
       {std::pair("previous_token", "previous-token"), std::pair("induction", "induction"),
        std::pair("first_token_weight", "sink")}) {
    const std::vector<std::string> found = sharp({{score, 0.99}});
    REQUIRE(found.size() == 2);
    CHECK(contains(found[0], "healthy"));
    CHECK(contains(found[1], name));
  }
  CHECK(contains(sharp({{"first_token_weight", 1}, {"row_spread", 5000}})[0], "is saturated"));
  CHECK(contains(findings_with({{"max_logit", 49}}, 50)[0], "soft-cap of 50"));
  CHECK(contains(findings_with({{"entropy", std::nan("")}})[0], "not finite"));
  const std::vector<std::string> offset = findings_with({{"max_logit", 1e5}});
  REQUIRE(offset.size() == 2);
  CHECK(contains(offset[1], "Keep this model in f32"));
  CHECK(contains(offset[0], "steps of 512, and f16 overflows. That head's row spread is only 12"));
}

TEST_CASE("a head's job is scored on repeated random tokens") {
  const NamedTensors previous = score_head_jobs(looking_back(1), {}),
                     induction = score_head_jobs(looking_back(9), {});
  CHECK_CLOSE(previous.at("previous_token"), ones({1, 2}, DType::f64), 1e-6);
  CHECK(amax(previous.at("induction")).item() < 1e-6);
  CHECK_CLOSE(induction.at("induction"), ones({1, 2}, DType::f64), 1e-6);  // ten tokens repeat
  CHECK(amax(induction.at("previous_token")).item() < 1e-6);
}

TEST_CASE("a row's spread leaves out what its logits share, and what it cannot see") {
  const Tensor q = f64({1, 1, 1}, {1, 1, 3, 1}), k = f64({1000, 1007, 1003}, {1, 1, 3, 1});
  CHECK(row_spread(q, k, {.causal = true}).item() == 7);
  CHECK(row_spread(f64({1, 0, 1}, {1, 1, 3, 1}), k, {.causal = true, .window = 2}).item() == 4);
}

TEST_CASE("a long window that is read in pieces has the numbers of one pass") {
  const GPT model({.layers = 2, .width = 16, .heads = 4, .kv_heads = 2, .mlp = 8, .context = 300});
  const Tensor ids = randint(256, {1, 300}, RandomKey(1));
  const Values values = ids.to_vector();
  const Inspection found = inspect_model(model, {Window(values.begin(), values.end())});
  Pass pass{.statistics = true, .probes = true};
  model.forward(ids, pass);
  for (const char* name : {"max_logit", "row_spread", "entropy", "first_token_weight", "q_norm"})
    CHECK_CLOSE(found.heads.at(name).to(DType::f32), pass.metric(name), 1e-5);
  CHECK(found.heads.at("k_norm").shape() == Shape{2, 4});
  CHECK(found.loss == doctest::Approx(model.loss(ids).item()));
}

TEST_CASE("a long file is read in windows, and only as far as they go") {
  const ScratchFolder folder;
  copy_of_model(folder, "gpt2");
  folder.write("long.txt", generate_stories(8000) + "\xFF");
  const Json both = json_from(folder, "inspect gpt2 --file long.txt --eval-windows 2");
  REQUIRE(both["ids"].size() == 32);
  double loss = 0;
  for (const int start : {0, 16}) {
    const std::string ids =
        Json(both["ids"].begin() + start, both["ids"].begin() + start + 16).dump();
    loss += json_from(folder, "inspect gpt2 --ids " + ids.substr(1, ids.size() - 2))["loss"]
                .get<double>() /
            2;
  }
  CHECK(both["loss"].get<double>() == doctest::Approx(loss));
  check_refused(folder, "inspect gpt2 --file long.txt --eval-windows 0", "is not UTF-8");
}

TEST_CASE("checkpoints are inspected in numeric order, and drawn against the step") {
  const ScratchFolder folder;
  std::filesystem::create_directory(folder / "all");
  for (const char* name : {"all/checkpoint-100", "all/checkpoint-20", "all/checkpoint-3"})
    std::filesystem::copy(model_fixture("qwen3"), folder / name);
  const Json models = json_from(folder, "inspect all --text hello --report page.html")["models"];
  REQUIRE(models.size() == 3);
  CHECK(Json({models[0]["step"], models[1]["step"], models[2]["step"]}) == Json({3, 20, 100}));
  for (const char* name : {"row_spread", "q_norm", "k_norm", "induction", "previous_token"})
    CHECK(models[0][name][1].size() == 4);
  CHECK(contains(contents_of(folder / "page.html"), "From model to model"));
  copy_of_model(folder, "gpt2");
  CHECK(
      json_from(
          folder,
          "inspect gpt2 all/checkpoint-3 --text hello --report page.html")["models"][0]["model"] ==
      "gpt2");
  check_refused(folder, "inspect gpt2 all --text hello --dump d", "one model");
}

TEST_CASE("a change to a trained model is weighed, and calibration undoes most of it") {
  const ScratchFolder folder;
  json_from(folder,
            fmt::format(
                "train --out r --qk-norm none --lr 1e-2 --steps 150 {} --batch 16 --eval-windows 8",
                small_model));
  const auto notes = [&](const std::string& flags) {
    return run_in(folder,
                  "train --init r --steps 1 --lr 1e-9 --weight-decay 0 --eval-windows 32 " + flags)
        .errors;
  };
  CHECK_FALSE(contains(notes("--out same --context 8 --dropout 0.1"), "forward pass"));
  CHECK(contains(notes("--out capped --softcap 1"), "loss was"));
  CHECK(contains(notes("--out raw --qk-norm rms"), "--calibrate 20"));
  CHECK(contains(notes("--out fitted --qk-norm rms --calibrate 20"), "After calibrating"));
  const auto loss_of = [&](const char* run) {
    return read_json(folder / run / "summary.json")["val_loss"].get<double>();
  };
  notes("--out plain");
  CHECK(loss_of("fitted") < std::midpoint(loss_of("plain"), loss_of("raw")));
  NamedTensors weights = load_model(folder / "fitted").weights();
  std::erase_if(weights, [](const auto& entry) { return entry.first.ends_with("_gain"); });
  check_all_close(weights, load_model(folder / "r").weights(), 1e-6);
  check_refused(folder, "train --out new --calibrate 2", "to a trained model");
}

TEST_CASE("sample says when a chat model is prompted without its template") {
  const ScratchFolder folder;
  const std::filesystem::path model = copy_of_model(folder, "qwen3");
  const auto notes = [&](const std::string& prompt) {
    return run_in(folder, "sample qwen3 --max-tokens 1 --seed 0 --prompt " + prompt).errors;
  };
  CHECK(notes("hi").empty());
  folder.write("qwen3/tokenizer_config.json",
               R"({"eos_token": "<mask>", "chat_template": "{{ m[0] }}<|end|>"})");
  CHECK(contains(notes("hi"), "chat template"));
  CHECK(notes("'hi<|end|>'").empty());
  for (const char* file : {"config.json", "generation_config.json"})
    patch_json(model / file, R"({"eos_token_id": null})");
  CHECK(load_end_tokens(model) == load_tokenizer(model).encode("<mask>"));
}
