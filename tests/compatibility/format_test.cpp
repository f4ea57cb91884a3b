// fixtures/format1 is never made again: it is what earlier releases wrote, and stands for the
// directories that users have. Each run was stopped after 3 of 6 steps, and expected/ is how the
// release itself went on.
#include "tests/lab/command.hpp"

namespace {

std::filesystem::path copy_pinned(const std::string& recipe, const std::string& name,
                                  const ScratchFolder& folder) {
  const std::filesystem::path pinned =
      std::filesystem::path(CLEARHEAD_FIXTURES) / "format1" / recipe;
  std::filesystem::copy(pinned / name, folder / name, std::filesystem::copy_options::recursive);
  std::filesystem::copy(CLEARHEAD_FIXTURES "/format1/data", folder / "data",
                        std::filesystem::copy_options::recursive);
  return pinned / "expected";
}

void check_same_number(const Json& actual, const Json& expected) {
  CHECK(actual.get<double>() == doctest::Approx(expected.get<double>()).epsilon(1e-5));
}

}  // namespace

TEST_CASE("run folders of format 1 load, report, fork and resume") {
  // The first, at the top of the folder, is AdamW's.
  for (const std::string recipe : {".", "muon_latent", "quack", "cosine", "fine_tuned"}) {
    INFO(recipe);
    const ScratchFolder folder;
    const std::filesystem::path expected = copy_pinned(recipe, "run", folder);
    const Json config = read_json(folder / "run/model/config.json");

    check_same_number(json_from(folder, "inspect run --text 'Ada hid'")["loss"],
                      read_json(expected / "inspect.json")["loss"]);
    CHECK(json_from(folder, "report run --out page.html")["runs"] == 1);
    for (const char* train : {"train --fork run --out fork", "train --resume --out run"}) {
      check_same_number(json_from(folder, train)["val_loss"],
                        read_json(expected / "summary.json")["val_loss"]);
    }
    CHECK(metrics_of(folder / "run").size() == 6);
    CHECK(read_json(folder / "fork/model/config.json")["model_type"] == config["model_type"]);
    check_all_close(read_safetensors(folder / "run/model/model.safetensors").tensors,
                    read_safetensors(expected / "model.safetensors").tensors, 1e-3);
  }
}

TEST_CASE("runs of format 1 go on as they began, where a flag or a reader has changed since") {
  const std::map<std::string, std::string> data_of = {
      {"independent_decay", ""},
      {"coupled_decay", ""},
      {"family", ""},
      {"idle_flags", ""},
      {"start_token", " --data data/documents.jsonl"},
      {"validation_in_folder", " --data data/folder --val-data data/folder/val.txt"},
      {"wide_tokens", " --data data/wide.bin"}};
  for (const auto& entry : data_of) {
    INFO(entry.first);
    const ScratchFolder folder;
    const std::filesystem::path expected = copy_pinned(entry.first, "run", folder);
    check_same_number(json_from(folder, "inspect run --ids 1,2,3,4")["loss"],
                      read_json(expected / "inspect.json")["loss"]);
    CHECK(json_from(folder, "report run --out page.html")["runs"] == 1);
    // The second resumption reads the run.json that the first one wrote.
    json_from(folder, "train --fork run --out fork --stop-after 4" + entry.second);
    json_from(folder, "train --resume --out run --stop-after 4" + entry.second);
    for (const std::string run : {"fork", "run"}) {
      check_same_number(json_from(folder, "train --resume --out " + run)["val_loss"],
                        read_json(expected / "summary.json")["val_loss"]);
      check_all_close(read_safetensors(folder / run / "model/model.safetensors").tensors,
                      read_safetensors(expected / "model.safetensors").tensors, 1e-4);
    }
  }
}

TEST_CASE("sweeps of format 1 are finished by the commands that began them") {
  const std::map<std::string, std::string> flags_of = {
      {"decay_sweep",
       "--layers 1 --width 4 --heads 1 --mlp 4 --context 8 --batch 4 --lr 0.01 --cooldown 0.5 "
       "--weight-decay 0.01,0.05"},
      {"fine_tuning_sweep", "--init data/base --lr 1e-5,30"}};
  for (const auto& entry : flags_of) {
    INFO(entry.first);
    const ScratchFolder folder;
    const std::filesystem::path pinned = copy_pinned(entry.first, "sweep", folder);
    const Json expected = read_json(pinned / "sweep.json");
    CHECK(json_from(folder, "report sweep --out page.html")["sweeps"] == 1);
    for (int turn = 0; turn < 2; ++turn) {
      const Json found =
          json_from(folder, "sweep --out sweep --steps 6 --eval-windows 8 " + entry.second);
      REQUIRE(found["runs"].size() == 2);
      for (const size_t run : {0, 1})
        CHECK(found["runs"][run]["dir"] == expected["runs"][run]["dir"]);
      check_same_number(found["runs"][0]["val_loss"], expected["runs"][0]["val_loss"]);
      const Json& second = found["runs"][1];
      if (second["lr"] != 30) {
        check_same_number(second["val_loss"], expected["runs"][1]["val_loss"]);
        continue;
      }
      // At this learning rate each update magnifies a processor's rounding, so only the first loss
      // after the checkpoint is the same everywhere.
      const std::vector<Json> lines =
          metrics_of(folder / "sweep" / second["dir"].get<std::string>());
      REQUIRE(lines.size() == 6);
      check_same_number(lines[3]["loss"], read_json(pinned / "first_resumed_step.json")["loss"]);
    }
  }
}

TEST_CASE("a sweep of format 1 reports, is taken up again, and its runs load and fork") {
  const ScratchFolder folder;
  const Json expected = read_json(copy_pinned("sweep", "sweep", folder) / "sweep.json");
  const std::string ended = "sweep/qk-norm=none_lr=0.01_seed=0";
  const std::string stopped = "sweep/qk-norm=none_lr=0.1_seed=0";
  const std::string summary = contents_of(folder / ended / "summary.json");
  const Json first_step = metrics_of(folder / stopped)[0];

  CHECK(json_from(folder, "report sweep --out page.html")["sweeps"] == 1);
  CHECK(json_from(folder, "inspect " + ended + " --text Ada")["loss"] > 0);
  check_same_number(json_from(folder, "train --out fork --fork " + stopped)["val_loss"],
                    expected["runs"][1]["val_loss"]);
  const Json found =
      json_from(folder,
                "sweep --out sweep --layers 1 --width 4 --heads 1 --mlp 4 --context 8 --batch 4 "
                "--eval-windows 8 --steps 6 --qk-norm none --lr 0.01,0.1");
  REQUIRE(found["runs"].size() == 2);
  for (const size_t run : {0, 1}) {
    CHECK(found["runs"][run]["dir"] == expected["runs"][run]["dir"]);
    check_same_number(found["runs"][run]["val_loss"], expected["runs"][run]["val_loss"]);
  }
  check_same_number(found["lr_sensitivity"][0]["mean"], expected["lr_sensitivity"][0]["mean"]);
  CHECK(contents_of(folder / ended / "summary.json") == summary);
  CHECK(metrics_of(folder / stopped)[0] == first_step);
}

TEST_CASE("a run that joined its files, or took JSON Lines for text, goes on as it was") {
  const ScratchFolder folder;
  folder.write("a.jsonl", generate_stories(20));
  folder.write("b.txt", generate_stories(20, 1));
  const std::string flags =
      fmt::format("{} --steps 6 --data a.jsonl b.txt --tokenizer '{}/models/gpt2'", least_model,
                  CLEARHEAD_FIXTURES);
  const std::string as_then = " --join-files --data-format text",
                    run = "s/qk-norm=rms_lr=0.001_seed=0";
  json_from(folder, "train --out whole " + flags + as_then);
  json_from(folder, fmt::format("train --out {} --stop-after 3 {}{}", run, flags, as_then));
  Json record = read_json(folder / run / "run.json");
  for (const char* key : {"join_files", "data_format"}) REQUIRE(record.erase(key) == 1);
  write_json(folder / run / "run.json", record);
  std::filesystem::copy(folder / run, folder / "old", std::filesystem::copy_options::recursive);
  folder.write("s/sweep.json", "{}");
  json_from(folder, "train --out old --resume " + flags);
  check_same_run(folder / "whole", folder / "old");
  CHECK(json_from(folder, "sweep --out s " + flags)["runs"][0]["status"] == "finished");
}

TEST_CASE("a run that is older than a setting resumes, forks and is found by its sweep") {
  const ScratchFolder folder;
  const std::string sweep = fmt::format("sweep --out s {} --steps 40 --lr 0.01", least_model);
  const std::string run = "s/qk-norm=rms_lr=0.01_seed=0";
  json_from(folder, fmt::format("train --out whole {} --steps 40 --lr 0.01", least_model));
  json_from(folder,
            fmt::format("train --out {} {} --steps 40 --lr 0.01 --stop-after 3", run, least_model));
  // Among them are a plain default, a plugin's, and two that are worked out from other settings.
  Json record = read_json(folder / run / "run.json");
  for (const char* key : {"beta2", "z_loss", "warmup", "kv_heads", "softcap"})
    REQUIRE(record.erase(key) == 1);
  write_json(folder / run / "run.json", record);
  std::filesystem::copy(folder / run, folder / "old", std::filesystem::copy_options::recursive);
  folder.write("s/sweep.json", "{}");

  check_refused(folder, "train --out old --resume --beta2 0.5", "--beta2 from 0.95 to 0.5");
  CHECK(contains(run_in(folder, "train --out fork --fork old").errors, "changing nothing"));
  json_from(folder, "train --out old --resume");
  check_same_run(folder / "whole", folder / "old");
  CHECK(json_from(folder, sweep)["runs"][0]["dir"] == run.substr(2));
}
