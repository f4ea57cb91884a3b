#include "lab/inference/inspection.hpp"
#include "lab/support/text.hpp"
#include "lab/tokens/pattern.hpp"
#include "tests/lab/model_fixtures.hpp"

namespace {

constexpr std::array model_types = {"gpt2", "llama", "qwen2", "qwen3"};

}  // namespace

TEST_CASE("each type of model gives transformers' logits, gradients and greedy tokens") {
  for (const std::string type : model_types) {
    INFO(type);
    const ScratchFolder folder;
    const std::filesystem::path model = copy_of_model(folder, type);
    const Json expected = read_json(model / "expected.json");
    const std::string ids = expected["ids"].dump();
    const Json printed = json_from(folder, fmt::format("inspect {} --ids {} --dump dump", type,
                                                       ids.substr(1, ids.size() - 2)));
    check_all_close(read_safetensors(folder / "dump").tensors,
                    read_safetensors(model / "expected.safetensors").tensors, 2e-4);
    for (size_t layer = 0; layer < 2; ++layer) {
      CHECK_CLOSE(f64(printed["first_token_weight"][layer]),
                  f64(expected["first_token_weight"][layer]), 1e-5);
    }
    CHECK(Json(generate(load_model(model), expected["ids"], {.max_tokens = 6, .temperature = 0})) ==
          expected["greedy"]);

    const Inspection narrow =
        inspect_model(load_model(model, {}, DType::bf16), {expected["ids"].get<Window>()});
    CHECK(narrow.loss == doctest::Approx(printed["loss"].get<double>()).epsilon(0.01));
  }
}

TEST_CASE("each kind of tokenizer gives the ids of the tokenizers library") {
  for (const std::string type : model_types) {
    const Tokenizer tokenizer = load_tokenizer(model_fixture(type));
    const Json texts = read_json(model_fixture(type) / "expected.json")["texts"];
    REQUIRE(texts.size() > 5);
    for (const auto& item : texts.items()) {
      INFO(type, ": ", item.key());
      CHECK(Json(tokenizer.encode(item.key())) == item.value());
      if (type == "gpt2" && !contains(item.key(), "<mask>"))
        CHECK(tokenizer.decode(item.value()) == item.key());
    }
  }
}

TEST_CASE("a megabyte of one letter, or of spaces, is tokenized whole") {
  const Tokenizer tokenizer = load_tokenizer(model_fixture("qwen3"));
  for (const char letter : {'a', ' '}) {
    const std::string text = std::string(1 << 20, letter) + "x";
    const std::vector<int64_t> ids = tokenizer.encode(text);
    CHECK(ids.size() <= text.size() / 2 + 1);
    CHECK(bool(tokenizer.decode(ids) == text));
  }
}

TEST_CASE("a corpus that is tokenized in parts has the ids of the whole") {
  const Tokenizer tokenizer = load_tokenizer(model_fixture("gpt2"));
  const std::string text = generate_stories(36'000);
  const std::vector<int64_t> ids = tokenizer.encode(text);
  const Corpus corpus(text, 8, tokenizer);
  REQUIRE(corpus.size() == std::ssize(ids));
  const auto held_out = ids.begin() + corpus.size() * 9 / 10;
  CHECK(corpus.held_out_windows(0, 1).to_vector() == Values(held_out, held_out + 9));

  std::string unbroken =
      "a";  // with nowhere good to cut, it is cut between two characters, which may cost a token
  while (unbroken.size() < 2'200'000) unbroken += "注";
  CHECK(std::abs(Corpus(unbroken, 8, tokenizer).size() - std::ssize(tokenizer.encode(unbroken))) <=
        1);
}

TEST_CASE("a character that arrives in pieces is given out whole") {
  WholeCharacters characters;
  CHECK(characters.add("a\xF0\x9F") == "a");
  CHECK(characters.add("\x98").empty());
  CHECK(characters.add("\x80\xFF"
                       "b\xC3") == "😀\uFFFDb");
}

TEST_CASE("sampling stops at the end token, and goes on past the model's positions") {
  const ScratchFolder folder;
  const std::filesystem::path model = copy_of_model(folder, "gpt2");
  const std::string sample =
      "sample gpt2 --max-tokens 40 --top-k 9 --seed 0 --prompt '" + std::string(9, '~') + "'";
  patch_json(model / "generation_config.json", R"({"eos_token_id": 9999})");
  const Json whole = json_from(folder, sample);
  REQUIRE(whole["ids"].size() == 40);
  CHECK(run_in(folder, sample).out == whole["text"].get<std::string>());
  write_json(model / "generation_config.json", {{"eos_token_id", {9999, whole["ids"][20]}}});
  const auto end = std::find(whole["ids"].begin(), whole["ids"].end(), whole["ids"][20]);
  CHECK(json_from(folder, sample)["ids"] == Json(whole["ids"].begin(), end));
}

TEST_CASE("fine-tuning starts from the model, keeps its type, and resumes without it") {
  for (const std::string type : model_types) {
    INFO(type);
    const ScratchFolder folder;
    const std::filesystem::path model = copy_of_model(folder, type);
    const std::string train = "train --steps 4 --batch 2 --eval-windows 2 --lr 1e-5 --init " + type;
    json_from(folder, train + " --out whole");
    json_from(folder, train + " --out parts --stop-after 2");
    const NamedTensors before = load_model(model).weights();
    check_all_close(load_model(folder / "whole").weights(), before, 1e-3);
    CHECK(contents_of(folder / "whole/model/tokenizer.json") ==
          contents_of(model / "tokenizer.json"));
    check_refused(folder, train + " --out wide --width 16", "the --init model has 8");

    std::filesystem::remove_all(model);
    json_from(folder, "train --resume --out parts");
    check_same_run(folder / "whole", folder / "parts");
    const Json config = read_json(folder / "parts/model/config.json");
    CHECK(config["model_type"] == type);
    CHECK(config["eos_token_id"] == 0);
    CHECK(read_json(folder / "parts/model/tokenizer_config.json")["eos_token"] == "<|end|>");
  }
}

TEST_CASE("a sweep may give a loaded model QK-Norm, and a new model may have a tokenizer") {
  const ScratchFolder folder;
  copy_of_model(folder, "gpt2");
  const Json sweep =
      json_from(folder, "sweep --out s --init gpt2 --qk-norm none,rms --steps 2 --eval-windows 2");
  const auto type_of = [&](size_t run) {
    const std::filesystem::path saved =
        folder / "s" / sweep["runs"][run]["dir"].get<std::string>() / "model";
    CHECK(load_model(saved).config().learned_positions);
    return read_json(saved / "config.json")["model_type"];
  };
  CHECK(type_of(0) == "gpt2");
  CHECK(type_of(1) == "clearhead");
  check_refused(folder, "train --out long --init gpt2 --context 17", "16 positions");

  json_from(folder, fmt::format("train --out new --steps 2 --tokenizer gpt2/tokenizer.json {}",
                                least_model));
  CHECK(load_model(folder / "new").config().vocabulary == load_tokenizer(folder / "gpt2").size());
  folder.write("text", "a\r\nb");
  CHECK(json_from(folder, "tokenize new --file text")["ids"] ==
        Json(load_tokenizer(folder / "gpt2").encode("a\r\nb")));
}

TEST_CASE("a sweep refuses to go on from other initial weights, or another tokenizer") {
  const ScratchFolder folder;
  const std::filesystem::path model = copy_of_model(folder, "qwen3");
  const std::string sweep = "sweep --steps 1 --batch 1 --eval-windows 1 ";
  json_from(folder, sweep + "--out a --init qwen3");
  json_from(folder, sweep + "--out b --tokenizer qwen3");
  CHECK(load_end_tokens(folder / "b/qk-norm=rms_lr=0.001_seed=0") == std::vector<int64_t>{0});

  TensorFile weights = read_safetensors(model / "model.safetensors");
  weights.tensors.at("model.norm.weight") += 1;
  write_safetensors(model / "model.safetensors", weights);
  check_refused(folder, sweep + "--out a --init qwen3", "what --init or --tokenizer holds");
  json_from(folder, sweep + "--out b --tokenizer qwen3");
  patch_json(model / "tokenizer.json", R"({"model": {"merges": []}})");
  check_refused(folder, sweep + "--out b --tokenizer qwen3", "what --init or --tokenizer holds");
}

TEST_CASE("a name is looked up in the cache, and one that is not there gets a command") {
  const ScratchFolder folder;
  std::filesystem::create_directories(folder / "hub/models--me--tiny/snapshots");
  std::filesystem::create_directories(folder / "hub/models--me--tiny/refs");
  std::filesystem::copy(model_fixture("qwen3"), folder / "hub/models--me--tiny/snapshots/abc");
  folder.write("hub/models--me--tiny/refs/main", "abc");
  const auto inspect = [&](const std::string& name) {
    return Process(folder, "inspect --text '<b>hi' --report page.html " + name, CLEARHEAD_COMMAND,
                   "HF_HUB_CACHE=hub")
        .wait();
  };
  CHECK(contains(inspect("me/tiny").out, "Weight on the first token"));
  CHECK(contains(contents_of(folder / "page.html"), "<span>&lt;</span>"));
  CHECK(contains(inspect("me/other").errors, "hf download me/other"));
  std::filesystem::copy(model_fixture("qwen3"), folder / "hub/models--me--tiny/snapshots/bare");
  std::filesystem::remove(folder / "hub/models--me--tiny/snapshots/bare/model.safetensors");
  CHECK(contains(inspect("me/tiny@bare").errors, "hf download me/tiny --revision bare"));
  CHECK_FALSE(contains(inspect("'a;b'").errors, "hf download"));
  check_refused(folder, "inspect hub/models--me--tiny/snapshots/abc --ids 1,2 --dump page.html",
                "not replaced");
  check_refused(folder, "inspect hub/models--me--tiny/snapshots/abc --ids 1,384", "no token 384");
}

TEST_CASE("a file that is unsupported or inconsistent is refused, with its name and the cause") {
  const std::array<const char*, 4> edits[] = {
      {"llama", "config.json", R"({"is_causal": false})", "config.json: is_causal"},
      {"gpt2", "config.json", R"({"scale_attn_by_inverse_layer_idx": true})", "inverse_layer_idx"},
      {"gpt2", "config.json", R"({"activation_function": "relu"})", "activation_function"},
      {"gpt2", "config.json", R"({"n_layer": 1})", "model.safetensors: the tensor h.1."},
      {"gpt2", "config.json", R"({"n_layer": 3})", "is missing"},
      {"gpt2", "config.json", R"({"n_layer": 99999})", "from 1 to 1024"},
      {"gpt2", "config.json", R"({"n_head": 3})", "3 heads"},
      {"llama", "config.json", R"({"rope_scaling": {"rope_type": "llama3"}})", "llama3"},
      {"llama", "config.json", R"({"rms_norm_eps": "small"})", "rms_norm_eps"},
      {"llama", "model.safetensors.index.json", R"({"weight_map": {"lm_head.weight": "../x"}})",
       "own folder"},
      {"llama", "model.safetensors.index.json", R"({"weight_map": {"lm_head.weight": "gone"}})",
       "has no gone"},
      {"qwen2", "config.json", R"({"rope_scaling": {"type": "longrope"}})", "longrope"},
      {"qwen3", "config.json", R"({"layer_types": ["chunked_attention"]})", "chunked_attention"},
      {"qwen3", "config.json", R"({"rope_parameters": {"rope_type": "yarn"}})", "yarn"},
      {"qwen3", "config.json", R"({"quantization_config": {"bits": 4}})", "quantization_config"},
      {"qwen3", "tokenizer.json", R"({"normalizer": {"type": "Lowercase"}})",
       "tokenizer.json: the normalizer \"Lowercase\""},
      {"qwen3", "tokenizer.json", R"({"pre_tokenizer": {"type": "Metaspace"}})", "Metaspace"},
      {"qwen3", "tokenizer.json", R"({"model": {"type": "Unigram"}})", "Unigram"},
      {"qwen3", "tokenizer.json", R"({"model": {"merges": ["no such"]}})", "not in the vocab"},
      {"qwen3", "tokenizer.json", R"({"model": {"vocab": {"new": 1}}})",
       "two tokens have the id 1"}};
  const ScratchFolder folder;
  for (const auto& edit : edits) {
    const std::filesystem::path model = copy_of_model(folder, edit[0]);
    patch_json(model / edit[1], edit[2]);
    CHECK_REFUSED((load_model(model), load_tokenizer(model)), edit[3]);
  }
  for (const char* file : {"config.json", "tokenizer.json", "model.safetensors"}) {
    const std::filesystem::path model = copy_of_model(folder, "qwen3");
    std::filesystem::resize_file(model / file, std::filesystem::file_size(model / file) - 9);
    CHECK_REFUSED((load_model(model), load_tokenizer(model)), file);
  }
}

TEST_CASE("a word character is what Oniguruma takes for one") {
  std::vector<size_t> ends;
  Pattern(R"(\w+)").for_each_match("x² y",
                                   [&](size_t /*start*/, size_t end) { ends.push_back(end); });
  CHECK(ends == std::vector<size_t>{3, 5});
}

TEST_CASE("inspect says when a model's logits are too large for bf16") {
  const ScratchFolder folder;
  const std::filesystem::path model = copy_of_model(folder, "qwen3");
  const auto findings = [&](const std::string& flags) {
    return json_from(folder, "inspect qwen3 --ids 1,2,3 " + flags)["findings"].dump();
  };
  CHECK_FALSE(contains(findings("--dtype bf16"), "too large for bf16"));
  TensorFile weights = read_safetensors(model / "model.safetensors");
  weights.tensors.at("model.norm.weight") *= 1000;
  write_safetensors(model / "model.safetensors", weights);
  CHECK(contains(findings(""), "Keep this model in f32"));
  CHECK(contains(findings("--dtype bf16"), "the loss is not the model's own"));
}

TEST_CASE("a pattern that would take exponential time is given up") {
  Json file = read_json(model_fixture("qwen3") / "tokenizer.json");
  file["pre_tokenizer"]["pretokenizers"][0]["pattern"]["Regex"] = "(a+)+b";
  CHECK_REFUSED(Tokenizer::from_json(file.dump()).encode(std::string(60, 'a')), "too costly");
}

TEST_CASE("a token that only tokenizer_config.json adds is found, and is kept with the templates") {
  const ScratchFolder folder;
  const std::filesystem::path model = copy_of_model(folder, "qwen3");
  const int64_t next = load_tokenizer(model).size();
  folder.write(
      "qwen3/tokenizer_config.json",
      R"({"pad_token": "[PAD]", "added_tokens_decoder": {"1000": {"content": "<tool>"}}})");
  std::filesystem::create_directory(model / "additional_chat_templates");
  const std::array templates = {"chat_template.jinja", "additional_chat_templates/tools.jinja"};
  for (const char* name : templates) replace_file(model / name, name);
  json_from(folder, "train --out r --init qwen3 --steps 2 --stop-after 1 --eval-windows 1");
  json_from(folder, "train --out fork --fork r");
  for (const std::filesystem::path& saved : {model, folder / "fork/model"}) {
    CHECK(load_tokenizer(saved).encode("[PAD]<tool>") == std::vector{next + 1, next});
    for (const char* name : templates) CHECK(contents_of(saved / name) == name);
  }
  CHECK(read_json(folder / "r/model/tokenizer_config.json")["model_input_names"] ==
        Json::array({"input_ids", "attention_mask"}));
}

TEST_CASE("the cache is where huggingface_hub would look, and has revisions") {
  const ScratchFolder folder;
  const std::string entry = "cache/hub/models--me--tiny/";
  for (const char* inner : {"snapshots", "refs"})
    std::filesystem::create_directories(folder / (entry + inner));
  std::filesystem::copy(model_fixture("qwen3"), folder / (entry + "snapshots/abc"));
  folder.write(entry + "refs/step1000", "abc\n");
  const auto tokenize = [&](const std::string& name, const std::string& variables) {
    return Process(folder, "tokenize --text a " + name, CLEARHEAD_COMMAND,
                   "unset HF_HOME HF_HUB_CACHE HUGGINGFACE_HUB_CACHE; HOME=$PWD PART=cache " +
                       variables)
        .wait();
  };
  for (const char* variables :
       {"HF_HOME='~/cache'", "HF_HOME='$HOME/${PART}'", "HF_HOME=no HF_HUB_CACHE='$PART/hub'"})
    CHECK_MESSAGE(tokenize("me/tiny@step1000", variables).status == 0, variables);
  CHECK(tokenize("me/tiny@abc", "HF_HOME=cache").status == 0);
  CHECK(contains(tokenize("me/tiny@step2", "HF_HOME=cache").errors,
                 "hf download me/tiny --revision step2 "));
}
