// The tasks that classify images.
#pragma once

#include "lab/tasks/task.hpp"
#include "lab/vision/image_model.hpp"

namespace clearhead {

TaskKinds vision_tasks();

// The model of one of those tasks. It is empty for any other task.
std::optional<vision::ImageClassifier> image_classifier_of(const Task& task);

}  // namespace clearhead
