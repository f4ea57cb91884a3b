// The tasks that the command has besides text.
#pragma once

#include "lab/tasks/needle.hpp"
#include "lab/translation/tasks.hpp"
#include "lab/vision/tasks.hpp"

namespace clearhead {

// A user's task takes the place of one of ours that has its name.
inline TaskKinds with_built_in_tasks(TaskKinds tasks) {
  for (const TaskKinds& built_in :
       {vision_tasks(), translation_tasks(), TaskKinds{needle_task()}}) {
    for (const TaskKind& kind : built_in) {
      if (std::ranges::count(tasks, kind.name, &TaskKind::name) == 0) tasks.push_back(kind);
    }
  }
  return tasks;
}

}  // namespace clearhead
