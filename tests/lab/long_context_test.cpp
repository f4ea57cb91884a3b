#include "lab/tasks/needle.hpp"
#include "tests/lab/command.hpp"

TEST_CASE("a needle's key occurs once, and its value is the answer") {
  const auto task = needle_task().make({{{.attention = {.width = 8}}}, 8, 200, 50, 0, {}, {}});
  const Tensors batch = task->batch(3, 7);
  const Tensor is_asked = slice(batch[0], 1, 0, -1) == slice(batch[0], 1, -1, 200);
  CHECK_CLOSE(sum(is_asked.to(DType::f64), {1}), ones({50}, DType::f64), 0);
  CHECK(sum(where(is_asked, slice(batch[1], 1, 0, -1), 0), {1}).to_vector() ==
        batch[2].to_vector());
  CHECK(amax(batch[0]).item() == 31);
  CHECK(amin(select(batch[1], 1, -1)).item() == 10);
}

TEST_CASE("bounded logits lose the needle in a long sequence, and the report draws it" *
          doctest::skip(under_sanitizers)) {
  const ScratchFolder folder;
  json_from(folder,
            "sweep --task needle --out s --qk-norm rms-fixed --eval-windows 64 "
            "--arm 'fixed:' --arm 'scalable: --scalable-softmax'");
  const Json rows = json_from(folder, "eval s --context 32,2048").at("results");
  REQUIRE(rows.size() == 4);
  CHECK(rows[0].at("accuracy") > 0.95);
  CHECK(rows[1].at("accuracy") < 0.7);
  CHECK(rows[3].at("accuracy") > 0.9);
  CHECK(contains(contents_of(folder / "s/report.html"), "Accuracy against length"));
  json_from(folder, "report s --charts c");
  CHECK(contains(contents_of(folder / "c/accuracy_against_length.csv"), "scalable,2048,"));
}

TEST_CASE("eval gives a text's loss by position, which a run keeps until it is trained further") {
  const ScratchFolder folder;
  json_from(folder,
            std::string("train --out r --steps 20 --stop-after 10 --lr 0.03") + least_model);
  const std::string text = generate_stories(30).substr(0, 41);
  folder.write("a.txt", text);
  const Json ranges =
      json_from(folder, "eval r --data a.txt --context 40")["results"][0]["loss_by_position"];
  REQUIRE(ranges.size() == 11);
  CHECK(ranges[4][0] == 6);
  CHECK(ranges[10][0] == 40);
  const Tensor ids = index_tensor(std::vector<int64_t>(text.begin(), text.end()), {1, 41});
  const Tensor logits = load_model(folder / "r/model").forward(slice(ids, 1, 0, 40));
  CHECK(ranges[4][1].get<double>() ==
        doctest::Approx(cross_entropy(slice(logits, 1, 4, 6), slice(ids, 1, 5, 7)).item()));

  json_from(folder, "eval r --data a.txt --context 4");
  json_from(folder, "eval r");
  json_from(folder, "eval r --data a.txt --context 5 --dtype bf16");
  CHECK(read_json(folder / "r/eval.json").at("results").size() == 3);
  CHECK(contains(contents_of(folder / "r/report.html"), "Loss against position"));
  json_from(folder, "train --resume --out r");
  CHECK_FALSE(contains(contents_of(folder / "r/report.html"), "Loss against position"));
}

TEST_CASE("a model whose only layer has no RoPE cannot tell the order of earlier tokens") {
  const auto sees_order = [](int64_t every) {
    const GPT model({.layers = 1, .width = 8, .heads = 2, .mlp = 8, .no_rope_every = every});
    model.to(DType::f64);
    const Tensor logits =
        select(model.forward(tensor({1, 2, 3, 2, 1, 3}, {2, 3}, DType::i64)), 1, -1);
    return !mismatch(select(logits, 0, 0), select(logits, 0, 1), 1e-12).empty();
  };
  CHECK(sees_order(0));
  CHECK_FALSE(sees_order(1));
  CHECK(sees_order(2));
  const GPTConfig config = GPTConfig{.layers = 6, .no_rope_every = 3}.resolved();
  for (int64_t layer = 0; layer < 6; ++layer)
    CHECK(config.block(layer).rope == (layer != 2 && layer != 5));
}

TEST_CASE("with the norm on the values, their size changes nothing") {
  for (const AttentionKind kind : {AttentionKind::mha, AttentionKind::mla}) {
    GPT model({.layers = 1, .width = 16, .heads = 2, .mlp = 8, .attention = kind});
    model.add_stabiliser("value_norm", value_norm(0));
    model.to(DType::f64);
    const NoGrad only_looking;
    const Tensor ids = randint(256, {1, 5}, RandomKey(0)), before = model.forward(ids);
    for (const auto& [name, weight] : model.weights()) {
      if (name.ends_with(".v") || name.ends_with(".uv")) weight *= 7;
    }
    CHECK_CLOSE(model.forward(ids), before, 1e-10);
    KVCache cache;
    Pass pass{.cache = &cache};
    model.forward(slice(ids, 1, 0, 4), pass);
    CHECK_CLOSE(model.forward(slice(ids, 1, 4, 5), pass), slice(before, 1, 4, 5), 1e-10);
  }
}

TEST_CASE("the flags for RoPE are saved as transformers spells them, and resume exactly") {
  const ScratchFolder folder;
  const auto config_after = [&](const std::string& name, const std::string& flags) {
    const std::string train = "train --steps 4 " + flags + least_model + "--out ";
    const Json summary = json_from(folder, train + name);
    json_from(folder, train + name + "-cut --stop-after 2");
    json_from(folder, "train --resume --out " + name + "-cut");
    check_same_run(folder / name, folder / (name + "-cut"));
    CHECK(json_from(folder, "eval " + name)["results"][0]["loss"].get<double>() ==
          doctest::Approx(summary["val_loss"].get<double>()).epsilon(1e-6));
    return read_json(folder / name / "model/config.json");
  };
  const Json yarn = config_after("yarn", "--rope-base 500 --rope-scaling yarn --rope-factor 2");
  CHECK(yarn["model_type"] == "qwen3");
  CHECK(yarn["rope_theta"] == 500);
  CHECK(yarn["rope_scaling"]["original_max_position_embeddings"] == 4);
  CHECK(yarn["rope_scaling"]["attention_factor"].get<double>() == doctest::Approx(1.0693147));
  const Json tuned =
      config_after("tuned", "--init yarn/model --rope-scaling linear --rope-factor 3");
  CHECK(tuned["rope_scaling"] == Json{{"rope_type", "linear"}, {"factor", 3}});
  CHECK(tuned["rope_theta"] == 500);
  CHECK(config_after("dynamic",
                     "--rope-scaling dynamic --rope-factor 2")["max_position_embeddings"] == 8);
  CHECK(config_after("bare", "--no-rope-every 2 --value-norm")["model_type"] == "clearhead");

  check_refused(folder, "train --out x --rope-scaling yarn", "--rope-factor");
  check_refused(folder, "train --out x --rope-factor 2", "--rope-scaling");
  check_refused(folder, "train --out x --task needle --rope-base 5", "no RoPE");
  check_refused(folder, "train --out x --no-rope-every 5", "fewer layers");
}
