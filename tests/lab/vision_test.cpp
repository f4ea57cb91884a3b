// The ViT and Swin: against `transformers`, against finite differences, and through the command.
#include "lab/checks/model_checks.hpp"
#include "lab/vision/swin.hpp"
#include "lab/vision/tasks.hpp"
#include "tests/lab/image_fixtures.hpp"

namespace {

// Noisy stripes, which run across or down.
void write_stripes(const ScratchFolder& folder) {
  for (int number = 0; number < 40; ++number) {
    Image image = {8, 8, 1};
    for (int64_t i = 0; i < 64; ++i)
      image.bytes.push_back((number % 2 == 0 ? i / 8 : i) % 2 * 120 +
                            RandomKey(number).below(120, i));
    write_image(folder, fmt::format("d/{}/{}.png", number % 2 == 0 ? "across" : "<down>", number),
                image);
  }
}

std::string on_stripes(const std::string& task) {
  return " --data d --image-size 8 --patch-size 2 --width 8 --heads 2 --mlp 8 --batch 6 "
         "--probe-every 0 --task " +
         task + (task == "swin" ? " --layers 3 --window-size 2 " : " --layers 2 ");
}

std::string with_photo(const std::filesystem::path& model) {
  return fmt::format("inspect '{}' --image '{}'", model.string(),
                     vision_fixture("photo.png").string());
}

}  // namespace

TEST_CASE("Hugging Face ViT and Swin v2 folders give the logits and gradients of transformers") {
  for (const std::string name : {"vit", "vit-new_names", "swinv2-pretrained", "swinv2-padded"}) {
    INFO(name);
    const ScratchFolder folder;
    const Json printed =
        json_from(folder, with_photo(vision_fixture(name)) + " --dump out.safetensors");
    NamedTensors expected = read_safetensors(vision_fixture(name) / "expected.safetensors").tensors;
    // transformers gives the attention of only the last block in each of Swin's stages.
    const std::array<int, 2> layers = {name == "swinv2-pretrained" ? 1 : 0,
                                       name.starts_with("vit") ? 1 : 2};
    for (size_t i = 0; i < layers.size(); ++i) {
      const Tensor entropy = expected.extract(fmt::format("entropy.{}", i)).mapped();
      CHECK_CLOSE(f64(printed.at("entropy")[layers[i]].get<Values>()), entropy.to(DType::f64),
                  1e-4);
    }
    const NamedTensors dump = read_safetensors(folder / "out.safetensors").tensors;
    REQUIRE(dump.size() == expected.size());
    for (const auto& entry : expected) {
      INFO(entry.first);
      REQUIRE(dump.at(entry.first).shape() == entry.second.shape());
      // The floor is for a ViT's key bias, whose true gradient is zero.
      CHECK(amax(abs(dump.at(entry.first) - entry.second)).item() <
            1e-4 * std::max(amax(abs(entry.second)).item(), 1e-2));
    }
    const int64_t top = argmax(expected.at("logits"), 0).to_indices()[0];
    CHECK(printed.at("classes")[0].at("label") ==
          read_json(vision_fixture(name) / "config.json").at("id2label").at(std::to_string(top)));
  }
}

TEST_CASE("a Hugging Face folder that we would misread is refused") {
  const std::array<const char*, 4> cases[] = {
      {"config.json", "hidden_act", "\"relu\"", "hidden_act"},
      {"config.json", "image_size", "[12, 16]", "only a square"},
      {"config.json", "num_hidden_layers", "1", "was not expected"},
      {"config.json", "intermediate_size", "8", "does not fit"},
      {"config.json", "model_type", "\"deit\"", "needs vit or swinv2"},
      {"preprocessor_config.json", "do_center_crop", "true", "do_center_crop"}};
  for (const auto& [file, key, value, cause] : cases) {
    const ScratchFolder folder;
    std::filesystem::copy(vision_fixture("vit"), folder / "m");
    Json config = read_json(folder / "m" / file);
    config[key] = Json::parse(value);
    write_json(folder / "m" / file, config);
    check_refused(folder, with_photo("m"), cause);
  }
}

TEST_CASE("both whole models pass gradcheck" * doctest::skip(under_sanitizers)) {
  for (const TaskKind& kind : vision_tasks()) {
    const GradcheckResult result = check_task(*kind.make_smallest(), Device::cpu);
    CHECK_MESSAGE(result.passed, kind.name, ": ", result.message);
  }
}

TEST_CASE("no logit is large enough to see across the edge of a shifted window") {
  const vision::Windows windows = {4, 2, 1};
  const vision::WindowAttention layer({.width = 4, .heads = 1, .qk_norm = QKNormForm::none},
                                      windows, 2, {1, 1, 2, 4}, RandomKey(0));
  Pass pass{.patterns = true};
  layer.forward(1e4 * noise({1, 16, 4}, 0, DType::f32), {.site = {pass}});
  // The last window holds the image's four corners, so each can see only itself.
  const Tensor corners = select(pass.metrics.at("patterns").reports[0], 0, 3);
  CHECK(corners.to_vector() == Values{1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1});
}

TEST_CASE("interpolation keeps a ramp straight, away from the border") {
  const Tensor rows = reshape(repeat_interleave(arange(6, DType::f64), 6, 0), {36, 1});
  const Tensor column = select(reshape(vision::interpolated(rows, 6, 12), {12, 12}), 1, 0);
  CHECK_CLOSE(slice(column, 0, 3, 9), f64({1.25, 1.75, 2.25, 2.75, 3.25, 3.75}), 1e-12);
}

TEST_CASE("each image task learns, and can be scored and inspected without its data") {
  for (const std::string task : {"vit", "swin"}) {
    INFO(task);
    const ScratchFolder folder;
    write_stripes(folder);
    const Json summary =
        json_from(folder, "train --out r --steps 30 --lr 0.02 --threads 1" + on_stripes(task));
    CHECK(summary.at("accuracy") == 1);
    CHECK(summary.at("val_loss") < 0.3);
    const Json row = json_from(folder, "eval r").at("results")[0];
    CHECK(row.at("loss").get<double>() == doctest::Approx(summary.at("val_loss").get<double>()));
    const std::string larger = task == "vit" ? "eval r --image-size 10" : "eval r --window-size 4";
    CHECK(json_from(folder, larger).at("results")[0].at("loss") != row.at("loss"));
    check_refused(folder, "eval r --context 8", "--image-size");

    std::filesystem::rename(folder / "d", folder / "moved");
    CHECK(json_from(folder, "eval r --data moved").at("results")[0].at("accuracy") == 1);
    const Json printed =
        json_from(folder, "inspect r --image 'moved/<down>/1.png' --report a.html --charts charts");
    CHECK(printed.at("classes")[0].at("label") == "<down>");
    CHECK(printed.at("max_logit").size() == 3);  // for the ViT, the last is the pooling head
    CHECK(contains(contents_of(folder / "a.html"), "&lt;down&gt;"));
    CHECK(contains(contents_of(folder / "charts/heads_of_layer_2.svg"),
                   "data:image/png;base64,iVBOR"));
  }
}

TEST_CASE("the image tasks resume exactly, with stabilisers, dropout and bf16") {
  const std::pair<const char*, const char*> cases[] = {
      {"vit", "--qk-norm none --qk-clip 0.1 --dtype bf16"},
      {"swin", "--dropout 0.1 --gate head --recompute --position-bias table --dtype bf16"}};
  for (const auto& [task, more] : cases) {
    const ScratchFolder folder;
    write_stripes(folder);
    const std::string train = "train --steps 8" + on_stripes(task) + more;  // into a second epoch
    json_from(folder, train + " --out whole");
    json_from(folder, train + " --out cut --stop-after 3");
    json_from(folder, "train --resume --out cut");
    check_same_run(folder / "whole", folder / "cut");
  }
}

TEST_CASE("a flag that an image model would ignore is refused") {
  const ScratchFolder folder;
  write_stripes(folder);
  const std::string vit = "train --out r --steps 1" + on_stripes("vit");
  check_refused(folder, vit + "--context 9", "--patch-size");
  check_refused(folder, vit + "--window-size 2", "--window-size");
  check_refused(folder, vit + "--patch-size 3", "multiple");
  check_refused(folder, vit + "--attention mla", "RoPE");
  check_refused(folder, "train --out r --task swin", "--data DIR");
  check_refused(folder, with_photo(vision_fixture("vit")) + " --text a", "--text");
  CHECK_FALSE(std::filesystem::exists(folder / "r"));
}
