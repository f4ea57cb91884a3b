#include "lab/vision/tasks.hpp"

namespace clearhead {

TaskKinds vision_tasks() { return {}; }

}  // namespace clearhead
