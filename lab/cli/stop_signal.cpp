#include "lab/cli/stop_signal.hpp"

#include <atomic>
#include <chrono>
#include <csignal>

namespace clearhead::cli {
namespace {

using Clock = std::chrono::steady_clock;

std::atomic<bool> asked = false;
std::atomic<Clock::time_point> first_insisted = Clock::time_point::max();

void ask_to_stop(int /*number*/) { asked = true; }

// One request may arrive twice, sent to the process and to its group, so a quick repeat is ignored.
void insist_on_stopping(int number) {
  asked = true;
  const Clock::time_point now = Clock::now();
  if (now < first_insisted.load()) first_insisted = now;
  if (now - first_insisted.load() < std::chrono::seconds(2)) return;
  std::signal(number, SIG_DFL);
  std::raise(number);
}

}  // namespace

void catch_stop_signals() {
  for (const int number : {SIGINT, SIGTERM}) std::signal(number, insist_on_stopping);
  for (const int number : {SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGXCPU, SIGALRM}) {
    // What nohup, or a user's own main, has arranged stands.
    struct sigaction present = {};
    if (sigaction(number, nullptr, &present) == 0 && present.sa_handler == SIG_DFL)
      std::signal(number, ask_to_stop);
  }
  std::signal(SIGPIPE, SIG_IGN);
}

bool stop_was_asked() { return asked; }

}  // namespace clearhead::cli
