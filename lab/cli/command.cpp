#include "lab/cli/command.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <thread>

#include "cuda/cuda.hpp"
#include "lab/cli/built_in_tasks.hpp"
#include "lab/cli/verbs.hpp"
#include "lab/tasks/registry.hpp"
#include "tensor/threads.hpp"

namespace clearhead {
namespace {

struct Verb {
  const char* name;
  cli::ExitStatus (*run)(cli::Invocation&);
  const char* summary;
  bool spreads = false;  // over the ranks of an MPI job
};

constexpr std::array verbs = {
    Verb{"demo", cli::demo, "Train one model with QK-Norm and one without, and show what happens"},
    Verb{"train", cli::train, "Train a model, and write its run directory", true},
    Verb{"eval", cli::eval, "Score a model, a run or a sweep without training it"},
    Verb{"sample", cli::sample, "Continue or translate a text with a trained model"},
    Verb{"sweep", cli::sweep,
         "Train every combination of comma-separated values, and compare the runs", true},
    Verb{"diagnose", cli::diagnose, "Say what went wrong in a run, or in a PyTorch training log"},
    Verb{"report", cli::report, "Draw runs, sweeps or logs in one self-contained HTML page"},
    Verb{"inspect", cli::inspect, "Measure a model's attention as it reads a text"},
    Verb{"tokenize", cli::tokenize, "Turn a text into token ids, or learn a tokenizer"},
    Verb{"gradcheck", cli::gradcheck,
         "Check every op, and whole models, against finite differences"},
    Verb{"claims", cli::claims, "Test thirteen things that are often said about QK-Norm"},
    Verb{"paper", cli::reproduce_paper, "Run the experiments of Wortsman et al., and judge each"},
    Verb{"bench", cli::bench, "Time a training step", true},
};

void print_usage(std::FILE* stream) {
  fmt::print(stream, "Usage: clearhead SUBCOMMAND [OPTIONS]\n\n");
  for (const Verb& verb : verbs) fmt::print(stream, "  {:<11}{}\n", verb.name, verb.summary);
  fmt::print(stream, "\n`clearhead SUBCOMMAND --help` lists a subcommand's options.\n");
}

// The ranks on a machine share out its CPUs and its GPUs, and only the leader has results to print.
void take_place_among(const Ranks& ranks) {
  if (ranks.count() == 1) return;
  if (std::getenv("OMP_NUM_THREADS") == nullptr)
    set_thread_count(available_cpus(ranks.local_count()));
  gpu::set_card_number(ranks.local_rank());
  if (!ranks.leads() && std::freopen("/dev/null", "w", stdout) == nullptr)
    throw Failure("cannot open /dev/null");
}

cli::ExitStatus dispatch(const std::vector<std::string>& words, const Plugins& extra,
                         Ranks& ranks) {
  if (words.empty()) {
    print_usage(stderr);
    return cli::bad_input;
  }
  if (words[0] == "--help" || words[0] == "-h" || words[0] == "help") {
    print_usage(stdout);
    return cli::done;
  }
  if (words[0] == "--version") {
    print_result("clearhead {}\n", CLEARHEAD_VERSION);
    return cli::done;
  }
  Setting::Words names;
  for (const Verb& verb : verbs) {
    names.emplace_back(verb.name);
    if (words[0] != verb.name) continue;
    // A scheduler's variables are also set for whatever else is typed in its shell.
    const auto is_help = [](const std::string& word) { return word == "--help" || word == "-h"; };
    if (verb.spreads && std::none_of(words.begin(), words.end(), is_help))
      take_place_among(ranks = Ranks::join());
    cli::Invocation call = {verb.name,
                            verb.summary,
                            {words.begin() + 1, words.end()},
                            with_built_in_plugins(extra),
                            ranks};
    return verb.run(call);
  }
  const std::string hint = suggestion(words[0], names);
  refuse("there is no subcommand \"{}\"{}", words[0], hint.empty() ? "; --help lists them" : hint);
}

int report_failure(const std::exception& error, const Ranks& ranks) {
  // Most errors meet every rank. The others wait, so that the leader's message is the only one.
  if (!ranks.leads()) std::this_thread::sleep_for(std::chrono::seconds(2));
  print_note("clearhead: {}{}\n", ranks.leads() ? "" : fmt::format("rank {}: ", ranks.rank()),
             error.what());
  const int status =
      dynamic_cast<const InputError*>(&error) != nullptr ? cli::bad_input : cli::failed;
  ranks.abort(status);
  return status;
}

}  // namespace

int command_main(int argc, const char* const* argv, const Plugins& extra, const TaskKinds& tasks) {
  std::signal(SIGXFSZ, SIG_IGN);  // so that a limit on file size is an error with a message
  // If a standard stream is closed, the next file to be opened would take its place, and its text.
  for (int stream = 0; stream <= STDERR_FILENO; ++stream) {
    if (fcntl(stream, F_GETFD) == -1) open("/dev/null", O_RDWR);
  }
  Ranks ranks;
  int status = cli::done;
  try {
    register_tasks(with_built_in_tasks(tasks));
    status = dispatch({argv + std::min(argc, 1), argv + argc}, extra, ranks);
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
      throw Failure("cannot write to standard output");
  } catch (const cli::HelpShown&) {
    status = cli::done;
  } catch (const std::bad_alloc&) {
    return report_failure(Failure("out of memory"), ranks);
  } catch (const std::exception& error) {
    return report_failure(error, ranks);
  }
  ranks.leave();
  return ranks.leads() ? status : cli::done;
}

}  // namespace clearhead
