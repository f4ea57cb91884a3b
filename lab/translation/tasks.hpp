// The task that translates sentences.
#pragma once

#include "lab/tasks/task.hpp"

namespace clearhead {

TaskKinds translation_tasks();

}  // namespace clearhead
