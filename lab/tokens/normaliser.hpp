// What a tokenizer does to a text before it cuts it into words.
#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

namespace clearhead {

class Normaliser {
 public:
  explicit Normaliser(const nlohmann::json& description);  // the "normalizer" of a tokenizer.json
  // A text that `continues` another gets nothing put before it.
  std::string operator()(std::string text, bool continues = false) const;

 private:
  void add(const nlohmann::json& step);

  std::vector<std::function<std::string(const std::string&, bool continues)>> steps_;
};

}  // namespace clearhead
