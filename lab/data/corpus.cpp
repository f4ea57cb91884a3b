#include "lab/data/corpus.hpp"

#include <algorithm>

#include "lab/data/documents.hpp"
#include "lab/data/stories.hpp"
#include "lab/data/token_file.hpp"
#include "tensor/create.hpp"

namespace clearhead {

Corpus::Corpus(std::string text, int64_t context, const Tokenizer& tokenizer,
               const Boundaries& boundaries)
    : context_(context) {
  add_text(std::move(text), tokenizer, boundaries);
  split_ = size() * 9 / 10;
  require_enough_text();
}

void Corpus::add(Shard shard) {
  ends_.push_back(size() + shard.size());
  shards_.push_back(std::make_shared<Shard>(std::move(shard)));
}

void Corpus::add_hash(const std::string& part) {
  hash_ = hash_.empty() ? part : Hash().add(hash_).add(part).hexadecimal();
}

void Corpus::add_text(std::string text, const Tokenizer& tokenizer, const Boundaries& boundaries) {
  Hash hash;
  hash.add(text);
  for (const size_t place : boundaries.places)
    hash.add(fmt::format("{}@{}", boundaries.token, place));
  add_hash(hash.hexadecimal());
  text_bytes_ += std::ssize(text);
  add(tokenized(std::move(text), tokenizer, boundaries));
}

void Corpus::add_files(const std::vector<std::string>& paths, const std::string& encoding,
                       const Tokenizer& tokenizer, const CorpusOptions& options) {
  const std::vector<std::filesystem::path> files = files_at(paths);
  const auto has_tokens = [&](const std::filesystem::path& file) {
    return format_of(file, options.format) == DataFormat::tokens;
  };
  const int64_t vocabulary =
      options.vocabulary > 0 || tokenizer.is_bytes() ? options.vocabulary : tokenizer.size();
  if (std::none_of(files.begin(), files.end(), has_tokens)) {
    require(!tokenizer.is_bytes() || vocabulary == 0 || vocabulary == byte_vocabulary,
            "{} is text, and this model's {} tokens are not bytes; give --tokenizer",
            files[0].string(), vocabulary);
    Documents documents = read_documents(files, encoding, options);
    return add_text(std::move(documents.text), tokenizer, documents.boundaries);
  }
  Hash hash;
  for (const std::filesystem::path& file : files) {
    require(has_tokens(file), "{} is not a token file, as the others are; name only those",
            file.string());
    require(vocabulary > 0,
            "{} holds token ids, so it needs --vocabulary N or --tokenizer; if it is text, give "
            "--data-format text",
            file.string());
    add(open_token_file(file, vocabulary, hash));
    text_bytes_ += std::ssize(shards_.back()->packed);
  }
  add_hash(hash.hexadecimal());
}

Corpus Corpus::with_context(int64_t context) const {
  Corpus other = *this;
  other.context_ = context;
  other.require_enough_text();
  return other;
}

void Corpus::require_enough_text() const {
  require(context_ > 0, "a corpus needs a positive context, not {}", context_);
  require(!has_own_held_out_ || std::min(split_, size() - split_) > context_,
          "--data has {} tokens and --val-data {}, and each must fill a window of context + 1 = {}",
          split_, size() - split_, context_ + 1);
  require(size() - split_ > context_,
          "the text has {} tokens, and needs at least {}: its last tenth is held out, and must "
          "fill a window of context + 1 = {} tokens",
          size(), 10 * context_ + 1, context_ + 1);
}

Tensor Corpus::training_batch(int64_t batch, uint64_t seed, int64_t step) const {
  const RandomKey key = RandomKey(seed).fork("batch").fork(step);
  std::vector<int64_t> starts;
  for (int64_t i = 0; i < batch; ++i) starts.push_back(key.below(split_ - context_, i));
  return windows_at(starts);
}

Tensor Corpus::held_out_windows(int64_t first, int64_t count) const {
  require(first >= 0 && first + count <= held_out_count(), "there are only {} held-out windows",
          held_out_count());
  std::vector<int64_t> starts;
  for (int64_t i = first; i < first + count; ++i) starts.push_back(split_ + i * context_);
  return windows_at(starts);
}

Tensor Corpus::windows_at(const std::vector<int64_t>& starts) const {
  std::vector<int64_t> ids;
  for (const int64_t start : starts) {
    for (int64_t at = start, end = start + context_ + 1;
         at < end;) {  // it may run on into the next shard
      const size_t shard = std::upper_bound(ends_.begin(), ends_.end(), at) - ends_.begin() - 1;
      const int64_t count = std::min(end, ends_[shard + 1]) - at;
      shards_[shard]->append_ids(at - ends_[shard], count, ids);
      at += count;
    }
  }
  return index_tensor(ids, {std::ssize(starts), context_ + 1});
}

Corpus load_corpus(const std::vector<std::string>& paths, const std::string& encoding,
                   int64_t context, const Tokenizer& tokenizer, const CorpusOptions& options) {
  Corpus corpus(context);
  const int64_t stories = std::max<int64_t>(4000, context);
  if (!paths.empty()) {
    corpus.add_files(paths, encoding, tokenizer, options);
  } else {
    require(
        !tokenizer.is_bytes() || options.vocabulary == 0 || options.vocabulary == byte_vocabulary,
        "the built-in stories are text, and this model's {} tokens are not bytes; give --data or "
        "--tokenizer",
        options.vocabulary);
    corpus.add_text(
        options.copying_stories ? generate_copying_stories(5 * stories) : generate_stories(stories),
        tokenizer, {});
  }
  corpus.has_own_held_out_ = !options.held_out.empty();
  corpus.split_ = corpus.has_own_held_out_ ? corpus.size() : corpus.size() * 9 / 10;
  if (corpus.has_own_held_out_) corpus.add_files(options.held_out, encoding, tokenizer, options);
  corpus.require_enough_text();
  return corpus;
}

}  // namespace clearhead
