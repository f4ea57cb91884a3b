#include "lab/tokens/tokenizer.hpp"

#include "tests/fuzz/fuzz.hpp"

// The input is a tokenizer.json and, after a zero byte, a text for it.
void read_input(std::string_view bytes) {
  const size_t end = std::min(bytes.find('\0'), bytes.size());
  const auto tokenizer = clearhead::Tokenizer::from_json(std::string(bytes.substr(0, end)));
  tokenizer.decode(tokenizer.encode("It's 42  café 注意 <|end|> <mask> aaaa\r\n"));
  tokenizer.decode(tokenizer.encode(bytes.substr(end)));
  tokenizer.decode(tokenizer.encode_more(" more"));
}
