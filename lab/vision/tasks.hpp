// The tasks that classify images.
#pragma once

#include "lab/tasks/task.hpp"

namespace clearhead {

TaskKinds vision_tasks();

}  // namespace clearhead
