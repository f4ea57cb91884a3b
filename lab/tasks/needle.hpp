// Finding one item among many, which is what bounded logits make hard.
#pragma once

#include "lab/tasks/task.hpp"

namespace clearhead {

TaskKind needle_task();

}  // namespace clearhead
