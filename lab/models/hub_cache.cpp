#include "lab/models/hub_cache.hpp"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <optional>

#include "lab/support/text.hpp"
#include "tensor/error.hpp"

namespace clearhead {
namespace {

namespace fs = std::filesystem;

std::optional<std::string> variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value != nullptr && *value != 0 ? std::optional<std::string>(value) : std::nullopt;
}

// A Dockerfile or an .env file leaves ~ and $NAME as they were typed, and Python expands them.
std::string expanded(std::string path) {
  if (path.starts_with('~')) {
    const size_t end = std::min(path.find('/'), path.size());
    const passwd* user = end == 1 ? getpwuid(getuid()) : getpwnam(path.substr(1, end - 1).c_str());
    if (end == 1 && variable("HOME")) {
      path.replace(0, end, *variable("HOME"));
    } else if (user != nullptr) {
      path.replace(0, end, user->pw_dir);
    }
  }
  for (size_t at = 0; (at = path.find('$', at)) != path.npos;) {
    const bool is_braced = path[at + 1] == '{';
    const size_t start = at + (is_braced ? 2 : 1);
    size_t end = start;
    while (std::isalnum(static_cast<unsigned char>(path[end])) != 0 || path[end] == '_') ++end;
    const char* value = is_braced && path[end] != '}'
                            ? nullptr
                            : std::getenv(path.substr(start, end - start).c_str());
    if (value != nullptr) path.replace(at, end - at + (is_braced ? 1 : 0), value);
    at += value != nullptr ? std::strlen(value) : 1;
  }
  return path;
}

fs::path hub_cache() {
  constexpr std::pair<const char*, const char*> places[] = {{"HF_HUB_CACHE", ""},
                                                            {"HUGGINGFACE_HUB_CACHE", ""},
                                                            {"HF_HOME", "hub"},
                                                            {"XDG_CACHE_HOME", "huggingface/hub"}};
  for (const auto& [name, below] : places) {
    if (const auto value = variable(name)) return fs::path(expanded(*value)) / below;
  }
  return expanded("~/.cache/huggingface/hub");
}

// In letters that need no quoting in a command, and that cannot lead out of the cache.
bool is_hub_word(const std::string& word) {
  const auto is_allowed = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("-_./").find(letter) != std::string_view::npos;
  };
  return !word.empty() && std::isalnum(static_cast<unsigned char>(word[0])) != 0 &&
         word.back() != '/' && word.find("..") == word.npos &&
         std::all_of(word.begin(), word.end(), is_allowed);
}

std::string download_advice(const std::string& name, const std::string& revision) {
  return fmt::format(
      "With pip's huggingface_hub, this fetches it:\n"
      "  hf download {}{} --include '*.json' --include '*.safetensors' --include '*.jinja'",
      name, revision == "main" ? "" : " --revision " + revision);
}

}  // namespace

fs::path find_in_cache(const std::string& model) {
  const size_t at = model.find('@');
  const std::string name = model.substr(0, at),
                    revision = at == model.npos ? "main" : model.substr(at + 1);
  require(
      is_hub_word(name) && is_hub_word(revision) && std::count(name.begin(), name.end(), '/') <= 1,
      "there is no folder {}", model);
  std::string entry = "models--" + name;
  if (const size_t slash = entry.find('/'); slash != entry.npos) entry.replace(slash, 1, "--");
  std::string commit;
  std::ifstream(hub_cache() / entry / "refs" / revision) >> commit;
  fs::path snapshot = hub_cache() / entry / "snapshots" / (is_hub_word(commit) ? commit : revision);
  if (fs::is_directory(snapshot)) return snapshot;
  require(!fs::is_directory(fs::path(name).parent_path()), "there is no folder {}", model);
  refuse("there is no folder {}, and no such model in the Hugging Face cache. {}", model,
         download_advice(name, revision));
}

fs::path model_file(const fs::path& folder, const std::string& name, std::string_view consequence) {
  if (fs::exists(folder / name)) return folder / name;
  const std::string entry = folder.parent_path().parent_path().filename(),
                    commit = folder.filename();
  const bool is_cached = entry.starts_with("models--") && is_hub_word(entry) && is_hub_word(commit);
  refuse("{} has no {}{}{}", folder.string(), name, consequence,
         is_cached ? ". " + download_advice(with_all_replaced(entry.substr(8), "--", "/"), commit)
                   : "");
}

}  // namespace clearhead
