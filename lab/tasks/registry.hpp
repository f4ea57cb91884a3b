// The tasks that this program has besides `text`.
#pragma once

#include "lab/tasks/task.hpp"

namespace clearhead {

inline constexpr const char* text_task = "text";

// command_main calls this once, before anything reads the list.
void register_tasks(const TaskKinds& kinds);
const TaskKinds& registered_tasks();
// Refuses a name that is not registered, and says how to build a task in.
const TaskKind& task_named(const std::string& name);

}  // namespace clearhead
