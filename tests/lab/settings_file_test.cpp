#include "lab/cli/settings_file.hpp"

#include "lab/records/run_settings.hpp"
#include "tests/lab/command.hpp"

namespace {

Json settings_in(const std::string& text) {
  const ScratchFolder folder;
  RunSettings settings;
  cli::apply_config_file(folder.write("a.toml", text), settings.table());
  return settings_to_json(settings.table());
}

}  // namespace

TEST_CASE("a settings file is read as the TOML standard says") {
  const std::tuple<const char*, const char*, Json> cases[] = {
      {R"(init = "run#1" # a comment)", "init", "run#1"},
      {R"(init = "a\nb\u00e9\"")", "init", "a\nbé\""},
      {R"(init = 'C:\new')", "init", "C:\\new"},
      {"init = \"\"\"\na # \"b\"\nc\"\"\"\nsteps = 3", "init", "a # \"b\"\nc"},
      {"init = '''it's'''", "init", "it's"},
      {"steps = 10_000", "steps", 10000},
      {"steps = 0x10#sixteen", "steps", 16},
      {"\"lr\" = +1_0e-3", "lr", 0.01},
      {"recompute = true", "recompute", true},
      {"data = [\"a, b]\", # one\n 'c#',\n]", "data", Json::array({"a, b]", "c#"})}};
  for (const auto& [text, key, expected] : cases) {
    const Json found = settings_in(text)[key];
    CHECK_EQ(found, expected);
  }
}

TEST_CASE("a line that is not TOML, or has no meaning, is refused, by its number") {
  CHECK_REFUSED(settings_in("\ninit = run#1"), "a.toml, line 2: it is not TOML");
  CHECK_REFUSED(settings_in("data = [\n'a',\n]\ninit = \"run"), "line 4: it is not TOML");
  CHECK_REFUSED(settings_in("adam-eps = 1\nsteps = 2\nadam_eps = 2"),
                "line 3: adam-eps is set twice");
  CHECK_REFUSED(settings_in("[train]\nlr = 1"), "line 1: settings stand at the top");
  CHECK_REFUSED(settings_in("lr = {peak = 1}"), "a setting's value cannot be a table");
  CHECK_REFUSED(settings_in("qk-norm = none"), "a word or a path needs quotes");
  CHECK_REFUSED(settings_in("init = 1.10"), "put this value in quotes");
  CHECK_REFUSED(settings_in("data = " + std::string(100'000, '[') + "#"), "line 1");
}

TEST_CASE("a plugin keeps a flag whose name a later release takes") {
  RunSettings settings;
  settings.plugins.push_back({{{"join-files", ""}}, {}});
  settings_from_json(settings.table(), {{"join_files", 3}});
  CHECK(settings.plugin_flags.at("join-files") == 3);
}
