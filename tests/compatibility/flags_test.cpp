#include "tests/lab/command.hpp"

namespace {

// From a line of help such as "--dtype f32|bf16=f32".
struct Option {
  explicit Option(const std::string& line) {
    std::istringstream words(line.substr(0, line.find("  ")));
    std::string values;
    words >> name >> values;
    if (values == "...") values.clear();  // one word may have become several
    const size_t equals = values.find('=');
    if (equals != std::string::npos) fallback = values.substr(equals + 1);
    std::istringstream list(values.substr(0, equals));
    for (std::string choice; std::getline(list, choice, '|');) choices.insert(choice);
  }

  // It may have gained choices.
  bool stands_for(const Option& old) const {
    return name == old.name && fallback == old.fallback && choices.empty() == old.choices.empty() &&
           (old.choices.size() < 2 ||
            std::includes(choices.begin(), choices.end(), old.choices.begin(), old.choices.end()));
  }

  std::string name, fallback;
  std::set<std::string> choices;
};

bool offers(const std::string& help, const std::string& option) {
  std::istringstream lines(help);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("  ") && Option(line.substr(2)).stands_for(Option(option))) return true;
  }
  return false;
}

}  // namespace

TEST_CASE("each verb keeps release 1's flags, with their choices and defaults") {
  const ScratchFolder folder;
  std::map<std::string, std::string> helps;
  std::istringstream lines(contents_of(CLEARHEAD_SOURCE "/tests/compatibility/flags_1.txt"));
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with('#')) continue;
    const std::string verb = line.substr(0, line.find(' '));
    if (!helps.contains(verb)) helps[verb] = run_in(folder, verb + " --help").out;
    CHECK_MESSAGE(offers(helps[verb], line.substr(verb.size() + 1)), line);
  }
  REQUIRE(helps.size() == 10);
  for (const char* never : {"--step N=600", "--steps N=601", "--dtype f32|f16=f32", "--resume N"})
    CHECK_FALSE(offers(helps["train"], never));
}
