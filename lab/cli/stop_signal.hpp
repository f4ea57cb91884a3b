#pragma once

namespace clearhead::cli {

// From now on, a signal that would end the program only asks it to stop: Ctrl-C, a terminal that
// closes, and whatever a scheduler sends. A second Ctrl-C or SIGTERM, two seconds after the first,
// ends it at once. Output that no one reads any more is dropped.
void catch_stop_signals();
bool stop_was_asked();

}  // namespace clearhead::cli
