// Each subcommand binds its settings, parses the command line into them, and does its job.
#pragma once

#include <set>

#include "lab/records/setting.hpp"
#include "lab/support/console.hpp"
#include "lab/support/data_format.hpp"
#include "lab/training/ranks.hpp"

namespace clearhead::cli {

enum ExitStatus : std::uint8_t { done = 0, failed = 1, bad_input = 2, diverged = 3 };

// Thrown once --help has been answered.
struct HelpShown {};

struct Invocation {
  // Adds --config, --json and --help to the table.
  void parse(Settings table);
  // A flag that is given either has its effect or is refused.
  void refuse_idle(const IdleFlags& idle) const;

  std::string verb, summary;
  std::vector<std::string> arguments;
  Plugins plugins;
  Ranks ranks = {};
  bool json = false;
  std::set<std::string> given = {};  // the settings that flags or --config named
};

// At spaces, except inside a word that starts with a quote.
Setting::Words split_words(const std::string& line);

// Does all that `sweep` does but print its results, and returns the contents of sweep.json. That is
// null after a dry run, and on any rank but the first.
nlohmann::json carry_out_sweep(Invocation& call, std::string& out);

ExitStatus demo(Invocation& call);
ExitStatus train(Invocation& call);
ExitStatus eval(Invocation& call);
ExitStatus sweep(Invocation& call);
ExitStatus diagnose(Invocation& call);
ExitStatus report(Invocation& call);
ExitStatus sample(Invocation& call);
ExitStatus inspect(Invocation& call);
ExitStatus tokenize(Invocation& call);
ExitStatus gradcheck(Invocation& call);
ExitStatus claims(Invocation& call);
ExitStatus reproduce_paper(Invocation& call);
ExitStatus bench(Invocation& call);

}  // namespace clearhead::cli
