// All of Clearhead: the core, and the lab's data, tokenizers, Hugging Face models, tasks and
// command. Link clearhead::clearhead.
#pragma once

#include "core.hpp"
#include "lab/cli/command.hpp"
#include "lab/data/corpus.hpp"
#include "lab/inference/generate.hpp"
#include "lab/logging/run_log.hpp"
#include "lab/models/model_folder.hpp"
#include "lab/tasks/task.hpp"
