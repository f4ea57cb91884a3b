#pragma once

#include "../../nn/plugin.hpp"

namespace clearhead {

// The whole `clearhead` command. Call it from a main of your own to add plugins: every verb then
// takes their flags. Returns the exit status: 0 done, 1 failed, 2 bad usage or input, 3 diverged.
int command_main(int argc, const char* const* argv, const Plugins& extra = {});

}  // namespace clearhead
