// Giving a trained model a QK-Norm changes every logit of its attention. Calibration fits the new
// gains alone, so that its predictions change as little as they can.
#pragma once

#include "lab/training/trainer.hpp"

namespace clearhead {

// The trainer's gains and temperatures that the original has no counterpart for.
Parameters new_gains(const GPT& model, const GPT& original);

// On settings().calibrate batches.
void calibrate(const Trainer& trainer, const GPT& original);

}  // namespace clearhead
