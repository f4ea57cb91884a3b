// A checkpoint has the weights and the optimizer's state. A GPT's is also a Hugging Face model
// folder.
#pragma once

#include <filesystem>

#include "lab/training/trainer.hpp"

namespace clearhead {

// Writes a new checkpoint, or brings this run's earlier one up to date. Wherever it is cut off, the
// folder holds the whole of the old checkpoint, or of the new.
void save_checkpoint(const std::filesystem::path& folder, const Trainer& trainer,
                     int64_t steps_done);

// Gives the trainer the checkpoint's weights and state, and returns its steps_done.
int64_t restore_checkpoint(const std::filesystem::path& folder, const Trainer& trainer);

// Makes a task other than text with the checkpoint's weights, and no optimizer, to use its model.
std::unique_ptr<Task> load_task(const std::filesystem::path& folder, RunSetup settings);

// Removes the optimizer states of other steps, which a kill in mid-save may have left.
void remove_stale_states(const std::filesystem::path& folder, int64_t steps_done);

// Gives every rank what the leader has restored, and returns the leader's steps_done.
int64_t share_checkpoint(const Trainer& trainer, int64_t steps_done);

// The same as restoring, for a trainer with other settings, which takes what fits it by name and
// shape.
Inheritance inherit_checkpoint(const std::filesystem::path& folder, const Trainer& trainer);

// Writes again the folder's small files, if any cannot be read. Returns what was wrong, or nothing.
std::string repair_checkpoint(const std::filesystem::path& folder, const Trainer& trainer);

}  // namespace clearhead
