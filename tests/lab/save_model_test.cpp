#include "lab/checks/model_checks.hpp"
#include "lab/training/trainer.hpp"
#include "tests/lab/command.hpp"

TEST_CASE("every form of the model is saved, and loads as itself") {
  const Plugins plugins = with_built_in_plugins();
  const Tensor ids = randint(7, {1, 5}, RandomKey(1));
  const ScratchFolder folder;
  for (const ModelCase& form : model_table(plugins)) {
    INFO(form.name);
    const std::unique_ptr<GPT> model = randomised_model(form, plugins);
    model->to(DType::f32);
    save_model(*model, folder / "m", {.flags = form.flags});
    CHECK_CLOSE(load_model(folder / "m").forward(ids), model->forward(ids), 1e-6);
  }
}

TEST_CASE("a model is saved as the family that reads it back, and otherwise as clearhead") {
  const ScratchFolder folder;
  const auto saved = [&](GPTConfig config) {
    config.layers = 1;
    save_model(GPT(config), folder / "m");
    return read_json(folder / "m/config.json");
  };
  CHECK(saved({})["model_type"] == "qwen3");
  CHECK(load_tokenizer(folder / "m").is_bytes());
  CHECK(saved({.qk_norm = QKNormForm::none})["model_type"] == "llama");
  CHECK(saved({.qk_norm = QKNormForm::none, .qkv_bias = true})["model_type"] == "qwen2");
  const Json odd = saved({.mlp_bias = true, .branches = Branches::side_by_side});
  CHECK(odd["model_type"] == "clearhead");
  CHECK(odd["clearhead"]["branches"] == "side-by-side");

  const std::string origin = CLEARHEAD_FIXTURES "/models/gpt2";
  save_model(load_model(origin), folder / "again", {.origin = origin});
  CHECK(read_json(folder / "again/config.json")["model_type"] == "gpt2");
  CHECK(load_end_tokens(folder / "again") == load_end_tokens(origin));
  CHECK(load_tokenizer(folder / "again").json() == load_tokenizer(origin).json());
}

TEST_CASE("save_model refuses to lose a stabiliser, or someone's files") {
  const ScratchFolder folder;
  GPT model({.layers = 1});
  folder.write("notes.txt", "mine");
  CHECK_REFUSED(save_model(model, folder / ""), "is not replaced");
  model.add_stabiliser("fp8", fp8_queries_and_keys(Fp8::e4m3));
  CHECK_REFUSED(save_model(model, folder / "m"), "add_plugins");
  CHECK_FALSE(std::filesystem::exists(folder / "m"));
}

TEST_CASE("a plugin may change the config, and the rates") {
  RunSetup run;
  run.model = {.layers = 1, .width = 8, .heads = 2, .mlp = 8, .context = 4};
  const auto still_gains = [](const GPT&, const FlagValues&) {
    Stabiliser stabiliser;
    stabiliser.rate_factors[Role::gain] = 0;
    return stabiliser;
  };
  run.plugins = with_built_in_plugins(
      {{.flags = {{"after", ""}},
        .make = still_gains,
        .configure = [](GPTConfig& c, const FlagValues&) { c.norm_place = NormPlace::after; }},
       {.flags = {{"double", ""}}, .make = {}, .configure = [](GPTConfig& c, const FlagValues&) {
          c.mlp *= 2;
        }}});
  run.plugin_flags = {{"after", 1}};
  Trainer trainer(run);
  const NamedTensors before = snapshot(trainer.model().weights());
  trainer.step(0, {randint(256, {12, 5}, RandomKey(1))});
  const auto moved = [&](const char* name) {
    return l2_norm(trainer.model().weights().at(name) - before.at(name)).item();
  };
  CHECK(moved("blocks.0.after_mlp_norm.gain") == 0);
  CHECK(moved("blocks.0.mlp.up") > 0);
  run.plugin_flags = {{"double", 1}};
  CHECK_REFUSED(run.resolved(), "not scale them");
}

TEST_CASE("the example's gate is trained, checked, resumed and sampled") {
  const ScratchFolder folder;
  const char* gated = CLEARHEAD_EXAMPLES "/gated_attention";
  json_from(
      folder,
      fmt::format("train --out r --steps 3 --stop-after 2 --output-gate channel {}", least_model),
      gated);
  CHECK(json_from(folder, "train --out r --resume", gated)["steps"] == 3);
  CHECK(metrics_of(folder / "r")[0]["gate"][1][1] == doctest::Approx(0.5).epsilon(0.05));
  CHECK(json_from(folder, "gradcheck output-gate", gated)["passed"] == 2);
  CHECK(json_from(folder, "sample r --max-tokens 3", gated)["ids"].size() == 3);
  check_refused(folder, "sample r", "--output-gate");
}
