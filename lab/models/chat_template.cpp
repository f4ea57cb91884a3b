#include "lab/models/chat_template.hpp"

#include <fmt/ranges.h>

#include <set>

#include "lab/models/side_files.hpp"
#include "lab/support/json_file.hpp"

namespace clearhead {
namespace {

std::string template_of(const SideFiles& files) {
  for (const char* name : {"chat_template.jinja", "chat_template.json"}) {
    if (files.contains(name)) return files.at(name);
  }
  if (!files.contains("tokenizer_config.json")) return "";
  const Json text = parse_json(files.at("tokenizer_config.json")).value("chat_template", Json());
  return text.is_string() ? text.get<std::string>() : text.empty() ? "" : text.dump();
}

// Such as <|im_start|>, <start_of_turn> and [INST]. Not all of them are tokens.
std::set<std::string> markers_in(std::string_view text, const Tokenizer& tokenizer) {
  constexpr size_t longest_marker = 48;
  std::set<std::string> markers;
  for (size_t at = 0; (at = text.find_first_of("<[", at)) != text.npos; ++at) {
    const std::string_view ahead = text.substr(at, longest_marker);
    const std::string marker(ahead.substr(0, ahead.find(ahead[0] == '<' ? '>' : ']') + 1));
    if (tokenizer.added_id(marker) ||
        (marker.starts_with("<|") && marker.ends_with("|>") && marker.find(' ') == marker.npos) ||
        marker == "[INST]")
      markers.insert(marker);
  }
  return markers;
}

}  // namespace

std::string note_on_template(const std::filesystem::path& model, const Tokenizer& tokenizer,
                             std::string_view prompt) {
  const std::string text = template_of(files_to_inherit({}, model));
  if (text.empty()) return "";
  const std::set<std::string> markers = markers_in(text, tokenizer);
  if (std::any_of(markers.begin(), markers.end(),
                  [&](const std::string& marker) { return prompt.find(marker) != prompt.npos; }))
    return "";
  return fmt::format(
      "This model has a chat template, and the prompt does not use it, so the model will continue "
      "the text and may not answer it. To chat, write the turns into --prompt as its template "
      "does{}.",
      markers.empty() ? "" : fmt::format(", with {}", fmt::join(markers, " ")));
}

}  // namespace clearhead
