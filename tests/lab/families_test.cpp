#include <fstream>
#include "lab/models/families/family.hpp"
#include "tests/lab/model_fixtures.hpp"

namespace {

std::vector<std::filesystem::path> family_fixtures() {
  std::vector<std::filesystem::path> all(
      std::filesystem::directory_iterator(std::filesystem::path(CLEARHEAD_FIXTURES) / "families"),
      {});
  REQUIRE(all.size() == 13);
  return all;
}

void check_near_largest(const Tensor& actual, const Tensor& expected, double largest) {
  REQUIRE(actual.shape() == expected.shape());
  CHECK(amax(abs(actual - expected)).item() <= 1e-4 * largest);
}

}  // namespace

TEST_CASE("each family gives transformers' logits and gradients, also from the cache") {
  for (const std::filesystem::path& model : family_fixtures()) {
    INFO(model.filename().string());
    NamedTensors expected = read_safetensors(model / "expected.safetensors").tensors;
    const Tensor ids = expected.extract("ids").mapped();
    std::string list;
    for (const double id : ids.to_vector()) list += fmt::format("{},", id);
    const ScratchFolder folder;
    const Outcome outcome =
        run_in(folder, fmt::format("inspect '{}' --dump dump --ids {}", model.string(), list));
    REQUIRE_MESSAGE(outcome.status == 0, outcome.errors);
    const NamedTensors dump = read_safetensors(folder / "dump").tensors;
    REQUIRE(dump.size() == expected.size());
    for (const auto& entry : expected) {
      INFO(entry.first);
      check_near_largest(dump.at(entry.first), entry.second, amax(abs(entry.second)).item());
    }

    const NoGrad only_decoding;
    const GPT loaded = load_model(model);
    KVCache cache;
    Tensors logits;
    for (int64_t start = 0, end = 6; start < ids.size(0); start = end++) {
      Pass pass{.cache = &cache, .text_length = ids.size(0)};
      logits.push_back(squeeze(loaded.forward(unsqueeze(slice(ids, 0, start, end), 0), pass), 0));
    }
    check_near_largest(cat(logits), expected.at("logits"), amax(abs(expected.at("logits"))).item());
  }
}

TEST_CASE("each family is saved in its own type, with its own names and layouts") {
  for (const std::filesystem::path& model : family_fixtures()) {
    INFO(model.filename().string());
    const ScratchFolder folder;
    const GPT loaded = load_model(model);
    save_model(loaded, folder / "saved", {.origin = model});
    CHECK(read_json(folder / "saved/config.json")["model_type"] ==
          read_json(model / "config.json")["model_type"]);
    NamedTensors theirs = read_safetensors(model / "model.safetensors").tensors;
    for (auto& entry : theirs) entry.second = entry.second.to(DType::f32);
    check_all_close(read_safetensors(folder / "saved/model.safetensors").tensors, theirs, 0);
    const Tensor ids = unsqueeze(arange(12, DType::i64), 0);
    CHECK_CLOSE(load_model(folder / "saved").forward(ids), loaded.forward(ids), 0);
  }
}

TEST_CASE("--family trains a type from nothing, resumes it, and fine-tunes it") {
  for (const Family& family : families()) {
    INFO(family.type);
    const ScratchFolder folder;
    const std::string train =
        fmt::format("train --family {} --steps 3 {} --width 16 ", family.type, least_model);
    json_from(folder, train + "--out whole");
    json_from(folder, train + "--out parts --stop-after 1");
    json_from(folder, "train --resume --out parts");
    check_same_run(folder / "whole", folder / "parts");
    json_from(folder, "train --init parts --out tuned --steps 1 --eval-windows 1");
    for (const char* run : {"parts", "tuned"})
      CHECK(read_json(folder / run / "model/config.json")["model_type"] == family.type);
  }
}

TEST_CASE("flags lie over a family, and a sweep may compare families") {
  const ScratchFolder folder;
  const std::string sizes = fmt::format(" --steps 1 {}", least_model);
  json_from(folder, "train --out r --softcap 7 --family gemma2 --window 3" + sizes);
  const Json config = read_json(folder / "r/model/config.json");
  CHECK(config["model_type"] == "gemma2");
  CHECK(config["attn_logit_softcapping"] == 7);
  CHECK(config["sliding_window"] == 3);
  const Json sweep = json_from(folder, "sweep --out s --family llama,olmo2" + sizes);
  REQUIRE(sweep["runs"].size() == 2);
  const auto form_of = [&](size_t run) {
    return load_model(folder / "s" / sweep["runs"][run]["dir"].get<std::string>()).config().qk_norm;
  };
  CHECK(form_of(0) == QKNormForm::none);
  CHECK(form_of(1) == QKNormForm::rms_full);
  check_refused(folder, "train --out x --family mamba", "mamba");
  check_refused(folder, "train --out x --family llama --init r", "--init model has its own");
}

TEST_CASE("a config is read as transformers reads it") {
  const ScratchFolder folder;
  const auto config_with = [&](const char* type, const char* patch) {
    const std::filesystem::path model = copy_of_model(folder, type);
    patch_json(model / "config.json", patch);
    return load_model(model).config();
  };
  CHECK(config_with("gpt2", R"({"num_attention_heads": 4})").heads == 4);
  CHECK(config_with("gpt2", R"({"scale_attn_weights": false})").logit_divisor == 1);
  CHECK(config_with("qwen3", R"({"rope_scaling": {"type": "linear", "factor": 2}})")
            .rope_scaling.factor == 2);
  CHECK(config_with("qwen2", R"({"use_sliding_window": true, "sliding_window": 3})").window ==
        0);  // in no layer
  config_with("llama", R"({"residual_multiplier": 0.2})");
  CHECK(run_in(folder, "inspect llama --ids 1,2").errors.empty());
}

TEST_CASE(
    "tokenizers over characters, and Oniguruma's patterns, give the ids of the tokenizers "
    "library") {
  const Json all = read_json(std::filesystem::path(CLEARHEAD_FIXTURES) / "tokenizer_cases.json");
  REQUIRE(all["cases"].size() > 10);
  for (const Json& each : all["cases"]) {
    Json file = each["file"];
    file["model"].insert(all["model"].begin(), all["model"].end());
    const Tokenizer tokenizer = Tokenizer::from_json(file.dump());
    for (size_t i = 0; i < all["texts"].size(); ++i) {
      INFO(file["pre_tokenizer"].dump(), " on ", all["texts"][i].dump());
      CHECK_EQ(Json(tokenizer.encode(all["texts"][i].get<std::string>())), each["ids"][i]);
    }
    std::vector<int64_t> ids(each["ids"][0].begin() + 1, each["ids"][0].end());
    ids.insert(ids.end(), each["ids"][3].begin() + 1, each["ids"][3].end());
    if (!each["decoded"].is_null()) CHECK_EQ(Json(tokenizer.decode(ids)), each["decoded"]);
  }
}

TEST_CASE("every key that transformers reads for a family is implemented or refused") {
  const Json all = read_json(CLEARHEAD_FIXTURES "/config_keys.json");
  REQUIRE(all["models"].size() == families().size());
  const auto list = all["ids"].get<std::vector<int64_t>>();
  const Tensor ids = index_tensor(list, {1, std::ssize(list)});
  for (const auto& family : all["models"].items()) {
    const ScratchFolder folder;
    std::filesystem::copy(CLEARHEAD_FIXTURES "/" + family.key(), folder / "model");
    const Json original = read_json(folder / "model/config.json");
    size_t compared = 0;
    for (const auto& key : family.value().items()) {
      INFO(family.key(), ": ", key.key());
      Json config = original;
      config[key.key()] = key.value()[0];
      std::ofstream(folder / "model/config.json") << config;
      const Json& expected = key.value()[1];
      std::optional<GPT> model;
      refusal([&] { model = load_model(folder / "model"); });
      if (key.key() == "a_key_that_nothing_reads") CHECK(model.has_value());
      if (!model || expected.is_null()) continue;
      const Tensor loss = model->loss(ids);
      backward(loss);
      CHECK_CLOSE(f64({loss.item(), sum(abs(model->forward(ids))).item(),
                       sum(abs(model->parameters()[0].value.grad())).item()}),
                  f64(expected), 1e-4);
      ++compared;
    }
    CHECK(compared > 20);
  }
}

TEST_CASE("dynamic RoPE is kept through fine-tuning on longer sequences") {
  const ScratchFolder folder;
  json_from(folder, "train --out r --steps 1 --context 24 --init '" CLEARHEAD_FIXTURES
                    "/families/llama-dynamic' --data '" +
                        folder.write("a.bin", std::string(2000, 0)).string() + "'");
  const Json config = read_json(folder / "r/model/config.json");
  CHECK(config["model_type"] == "llama");
  CHECK(config["rope_scaling"] == Json({{"rope_type", "dynamic"}, {"factor", 4}}));
  CHECK(config["max_position_embeddings"] == 4);
}

TEST_CASE("weights load in each layout that transformers loads") {
  const ScratchFolder folder;
  const Tensor ids = unsqueeze(arange(12, DType::i64), 0);
  const std::filesystem::path original = CLEARHEAD_FIXTURES "/families/deepseek_v3";
  std::filesystem::copy(original, folder / "model");
  NamedTensors weights = read_safetensors(original / "model.safetensors").tensors;
  const std::string stem = "model.layers.1.mlp.experts.";
  Tensors gate_up, down;
  for (int expert = 0; expert < 6; ++expert) {
    const auto take = [&](const char* matrix) {
      return weights.extract(fmt::format("{}{}.{}_proj.weight", stem, expert, matrix)).mapped();
    };
    gate_up.push_back(cat({take("gate"), take("up")}));
    down.push_back(take("down"));
  }
  weights[stem + "gate_up_proj"] = stack(gate_up);
  weights[stem + "down_proj"] = stack(down);
  weights["model.layers.2.eh_proj.weight"] = ones({12, 24});  // of the next-token layer
  write_safetensors(folder / "model/model.safetensors", {weights});
  CHECK_CLOSE(load_model(folder / "model").forward(ids), load_model(original).forward(ids), 0);
  json_from(folder, "inspect model --ids 1,2,3 --dump dump");
  CHECK(read_safetensors(folder / "dump").tensors.at("grad." + stem + "down_proj").shape() ==
        Shape{6, 12, 3});

  const std::filesystem::path llama = copy_of_model(folder, "llama");
  patch_json(llama / "config.json", R"({"tie_word_embeddings": true})");
  CHECK_CLOSE(load_model(llama).forward(ids), load_model(model_fixture("llama")).forward(ids), 0);
  json_from(folder, "train --init llama --out r --steps 1 --eval-windows 1");
  CHECK(read_json(folder / "r/model/config.json")["tie_word_embeddings"] == false);
}

TEST_CASE("each switch of tokenizer_config.json gives the ids of transformers, or is refused") {
  const Json all = read_json(CLEARHEAD_FIXTURES "/tokenizer_switches.json"),
             characters = read_json(CLEARHEAD_FIXTURES "/tokenizer_cases.json");
  Json over_characters = characters["cases"][0]["file"];
  over_characters["model"] = characters["model"];
  REQUIRE(all["cases"].size() > 100);
  const ScratchFolder folder;
  for (const Json& each : all["cases"]) {
    INFO(each[0].dump(), each[1].dump(), each[2].dump());
    std::ofstream(folder / "tokenizer.json")
        << (each[0] == "characters" ? over_characters.dump()
                                    : contents_of(model_fixture(each[0]) / "tokenizer.json"));
    std::ofstream(folder / "config.json") << Json({{"model_type", each[1]}});
    std::ofstream(folder / "tokenizer_config.json") << each[2];
    const Tokenizer tokenizer = load_tokenizer(folder / "");
    for (size_t i = 0; i < all["texts"].size(); ++i)
      CHECK_EQ(Json(tokenizer.encode(all["texts"][i].get<std::string>())), each[3][i]);
  }
  folder.write("tokenizer_config.json", R"({"split_special_tokens": true})");
  CHECK_REFUSED(load_tokenizer(folder / ""), "split_special_tokens");
}
