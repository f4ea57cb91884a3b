#pragma once

#include "../tasks/task.hpp"

namespace clearhead {

// The whole `clearhead` command. Call it from a main of your own to add plugins and tasks, whose
// flags every subcommand then takes. It returns the exit status: 0 done, 1 failed, 2 bad usage or
// input, or 3 diverged.
int command_main(int argc, const char* const* argv, const Plugins& extra = {},
                 const TaskKinds& tasks = {});

}  // namespace clearhead
