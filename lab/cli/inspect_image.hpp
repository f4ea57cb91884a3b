// `inspect --image`, for a model that classifies images.
#pragma once

#include "lab/cli/model_settings.hpp"
#include "lab/cli/verbs.hpp"
#include "lab/report/report.hpp"

namespace clearhead::cli {

// Prints what it finds, and draws it at any of the paths. If `dumps`, it returns what --dump
// writes.
NamedTensors inspect_with_image(const Invocation& call, ModelSettings& source,
                                const std::string& image_file, const ReportPaths& drawn,
                                bool dumps);

}  // namespace clearhead::cli
