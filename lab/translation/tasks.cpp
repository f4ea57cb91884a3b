#include "lab/translation/tasks.hpp"

namespace clearhead {

TaskKinds translation_tasks() { return {}; }

}  // namespace clearhead
