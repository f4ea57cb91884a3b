// Progress bars, and what the subcommands say alike.
#pragma once

#include <chrono>
#include <cstdio>
#include <string>
#include <vector>

#include "lab/charts/terminal.hpp"
#include "lab/runs/run.hpp"
#include "lab/support/console.hpp"

namespace clearhead::cli {

using namespace charts;

// On standard error: a bar on a terminal, and ten plain lines anywhere else.
StepObserver progress_display(std::string label, int64_t steps);

// The same bar, with the time left, for work that is not one run. Only a terminal sees it.
std::function<void(double share_done)> share_display(std::string label);
// For work that is often over at once: nothing for a second, and then the bar, or a line at each
// tenth.
std::function<void(double share_done)> reading_display(const std::string& label);
// Clears a bar that was left unfinished.
void end_progress();

// On standard error, if the run is in bf16 on a device that has no instructions for it.
void warn_of_slow_bf16(const RunSetup& run);

// Such as ", accuracy 0.9512". It is empty if there are no scores.
std::string scores_text(const Scores& scores);

// Quoted if need be, for a command that the user may paste.
std::string shell_word(const std::string& text);
}  // namespace clearhead::cli
