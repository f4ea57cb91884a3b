// Inspections as the terminal and --json show them.
#pragma once

#include "lab/inference/inspection.hpp"
#include "lab/support/json_file.hpp"

namespace clearhead::cli {

// A row for each layer, whose number of heads may differ from the others'.
void print_heads(const std::string& title, const std::vector<std::string>& layers,
                 const Tensors& values, bool are_logits);

void print_inspection(const Inspection& found);
// A row for each model, and then the findings.
void print_series(const std::vector<Inspection>& series);

Json inspection_json(const Inspection& found, const std::vector<Window>& windows);

}  // namespace clearhead::cli
