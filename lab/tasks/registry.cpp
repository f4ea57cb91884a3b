#include "lab/tasks/registry.hpp"

#include <fmt/ranges.h>

#include <set>

namespace clearhead {
namespace {

TaskKinds& registry() {
  static TaskKinds kinds;
  return kinds;
}

}  // namespace

void register_tasks(const TaskKinds& kinds) {
  std::set<std::string> names = {text_task};
  for (const TaskKind& kind : kinds) {
    require(!kind.name.empty() && kind.make && names.insert(kind.name).second,
            "the task \"{}\" needs a name of its own, and a make function", kind.name);
    for (const std::string& score : kind.scores) {
      const std::set<std::string> taken = {"loss",   "lr",      "step",    "steps",    "seed",
                                           "status", "context", "entropy", "max_logit"};
      require(!taken.contains(score), "the task {} cannot call a score {}", kind.name, score);
    }
  }
  registry() = kinds;
}

const TaskKinds& registered_tasks() { return registry(); }

const TaskKind& task_named(const std::string& name) {
  std::vector<std::string> names = {text_task};
  for (const TaskKind& kind : registry()) {
    if (kind.name == name) return kind;
    names.push_back(kind.name);
  }
  refuse("this program has no task \"{}\", but only {}; build yours in with ./run --with FILE.cpp",
         name, fmt::format("{}", fmt::join(names, ", ")));
}

}  // namespace clearhead
