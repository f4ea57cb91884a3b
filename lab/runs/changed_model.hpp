// A run that starts from trained weights may give them another forward pass, such as a QK-Norm.
#pragma once

#include "lab/training/trainer.hpp"

namespace clearhead {

// If the trainer's model is not the one in `folder`, says what that does to the loss, and
// calibrates it if the settings ask for that.
void weigh_change(const std::filesystem::path& folder, const Trainer& trainer,
                  const std::function<void(const std::string&)>& say);

}  // namespace clearhead
