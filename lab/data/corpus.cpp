#include "lab/data/corpus.hpp"

#include <algorithm>

#include <fmt/ranges.h>
#include "lab/data/data_files.hpp"
#include "lab/data/documents.hpp"
#include "lab/data/token_file.hpp"
#include "nn/stories.hpp"
#include "tensor/create.hpp"

namespace clearhead {

Corpus::Corpus(std::string text, int64_t context, const Tokenizer& tokenizer) : context_(context) {
  add_text({std::move(text), {}, frame_of(tokenizer, {})}, tokenizer);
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

void Corpus::add_text(Documents documents, const Tokenizer& tokenizer) {
  const Frame& frame = documents.frame;
  Hash hash;
  hash.add(documents.text);
  for (const size_t start : documents.starts)
    hash.add(fmt::format("{}@{}", fmt::join(frame.closing, ","), start));
  for (const int64_t id : frame.opening) hash.add(fmt::format("{}<", id));
  if (frame.closes_last) hash.add(fmt::format("{}", fmt::join(frame.closing, ",")));
  add_hash(hash.hexadecimal());
  text_bytes_ += std::ssize(documents.text);
  add(tokenized(std::move(documents), tokenizer));
}

void Corpus::add_files(const std::vector<std::filesystem::path>& files, const std::string& encoding,
                       const Tokenizer& tokenizer, const CorpusOptions& options,
                       std::optional<size_t> enough_to_score) {
  const auto has_tokens = [&](const std::filesystem::path& file) {
    return format_of(file, options.format) == DataFormat::tokens;
  };
  const int64_t vocabulary =
      options.vocabulary > 0 || tokenizer.is_bytes() ? options.vocabulary : tokenizer.size();
  if (std::none_of(files.begin(), files.end(), has_tokens)) {
    require(!tokenizer.is_bytes() || vocabulary == 0 || vocabulary == byte_vocabulary,
            "{} is text, and this model's {} tokens are not bytes; give --tokenizer",
            files[0].string(), vocabulary);
    Documents documents = read_documents(files, encoding, options, frame_of(tokenizer, options),
                                         enough_to_score.value_or(std::string::npos));
    if (enough_to_score && format_of(files.back(), options.format) != DataFormat::jsonl)
      documents.frame.closes_last = false;
    return add_text(std::move(documents), tokenizer);
  }
  Hash hash;
  for (const std::filesystem::path& file : files) {
    require(has_tokens(file), "{} is not a token file, as the others are; name only those",
            file.string());
    require(vocabulary > 0,
            "{} holds token ids, so it needs --vocabulary N or --tokenizer; if it is text, give "
            "--data-format text",
            file.string());
    add(open_token_file(file, vocabulary, options));
    if (!enough_to_score)
      (options.as_format_1 ? hash_sample : check_and_hash)(*shards_.back(), hash);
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
  require(
      !has_own_held_out_ || std::min(split_, size() - split_) > context_,
      "--data has {} tokens and --val-data {}, and each must fill a sequence of --context + 1 = {}",
      split_, size() - split_, context_ + 1);
  require(size() - split_ > context_,
          "the text has {} tokens, and needs at least {}: its last tenth is held out, and must "
          "fill a sequence of --context + 1 = {} tokens",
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

std::vector<int64_t> Corpus::ids(int64_t first, int64_t count) const {
  std::vector<int64_t> found;
  for (int64_t at = first, end = first + count; at < end;) {  // it may run on into the next shard
    const size_t shard = std::upper_bound(ends_.begin(), ends_.end(), at) - ends_.begin() - 1;
    const int64_t taken = std::min(end, ends_.at(shard + 1)) - at;
    shards_[shard]->append_ids(at - ends_[shard], taken, found);
    at += taken;
  }
  return found;
}

Tensor Corpus::windows_at(const std::vector<int64_t>& starts) const {
  std::vector<int64_t> all;
  for (const int64_t start : starts) {
    const std::vector<int64_t> window = ids(start, context_ + 1);
    all.insert(all.end(), window.begin(), window.end());
  }
  return index_tensor(all, {std::ssize(starts), context_ + 1});
}

Corpus load_corpus(const std::vector<std::string>& paths, const std::string& encoding,
                   int64_t context, const Tokenizer& tokenizer, const CorpusOptions& options) {
  Corpus corpus(context);
  const int64_t stories = std::max<int64_t>(4000, context);
  const DataFiles files = options.as_format_1
                              ? DataFiles{files_at(paths), files_at(options.held_out)}
                              : files_kept_apart(paths, options.held_out);
  if (!paths.empty()) {
    corpus.add_files(files.training, encoding, tokenizer, options);
  } else {
    require(
        !tokenizer.is_bytes() || options.vocabulary == 0 || options.vocabulary == byte_vocabulary,
        "the built-in stories are text, and this model's {} tokens are not bytes; give --data or "
        "--tokenizer",
        options.vocabulary);
    corpus.add_text({options.copying_stories ? generate_copying_stories(5 * stories)
                                             : generate_stories(stories),
                     {},
                     frame_of(tokenizer, options)},
                    tokenizer);
  }
  corpus.has_own_held_out_ = !options.held_out.empty();
  corpus.split_ = corpus.has_own_held_out_ ? corpus.size() : corpus.size() * 9 / 10;
  if (corpus.has_own_held_out_) corpus.add_files(files.validation, encoding, tokenizer, options);
  corpus.require_enough_text();
  return corpus;
}

Corpus load_text_to_score(const std::vector<std::string>& paths, const std::string& encoding,
                          const Tokenizer& tokenizer, const CorpusOptions& options, size_t enough) {
  Corpus corpus(1);
  corpus.add_files(files_at(paths), encoding, tokenizer, options, enough);
  return corpus;
}

}  // namespace clearhead
