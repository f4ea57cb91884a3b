#include <fstream>

#include "tests/lab/model_fixtures.hpp"

namespace {

template <class Number>
std::string packed(const std::vector<Number>& numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(Number)};
}

std::string shard_header(int32_t magic, int32_t version, int32_t count) {
  std::vector<int32_t> header = {magic, version, count};
  header.resize(256);
  return packed(header);
}

template <class Number>
std::string counting(Number first, int count) {
  std::vector<Number> ids(count);
  for (int i = 0; i < count; ++i) ids[i] = static_cast<Number>(first + i);
  return packed(ids);
}

int64_t resident_bytes() {
  int64_t size = 0, pages = 0;
  std::ifstream("/proc/self/statm") >> size >> pages;
  return pages * sysconf(_SC_PAGESIZE);
}

}  // namespace

TEST_CASE("JSON Lines is its documents, packed or not, and a bad line is named") {
  const ScratchFolder folder;
  const std::string lines =
      "\xEF\xBB\xBF{\"text\": \"first caf\\u00e9\", \"n\": NaN}\r\n\r\n{\"text\": "
      "\"\"}\n{\"text\": \"NaN\\nsecond\"}";
  const std::string wanted = Corpus("first café\n\nNaN\nsecond", 1).hash();
  CHECK(load_corpus({folder.write("a.jsonl", lines)}, "UTF-8", 1).hash() == wanted);
  CHECK(
      load_corpus({folder.write("odd.name", lines)}, "UTF-8", 1, {}, {.format = DataFormat::jsonl})
          .hash() == wanted);
  // CMake has the same library, and is always here.
  for (const auto& [kind, name] : {std::pair("GZip", "a.json.gz"), std::pair("Zstd", "a.jsonl.zst"),
                                   std::pair("XZ", "a.jsonl.xz")}) {
    folder.write(
        "pack.cmake",
        fmt::format("file(ARCHIVE_CREATE OUTPUT {} PATHS a.jsonl FORMAT raw COMPRESSION {})", name,
                    kind));
    REQUIRE(run_in(folder, "-P pack.cmake", "cmake").status == 0);
    CHECK(load_corpus({folder / name}, "UTF-8", 1).hash() == wanted);
    const std::filesystem::path path = folder / name;
    std::filesystem::resize_file(path, std::filesystem::file_size(path) - 20);
    CHECK_REFUSED(load_corpus({path}, "UTF-8", 1), "cut short");
  }
  const auto read = [&](const std::string& text) {
    load_corpus({folder.write("b.jsonl", text)}, "UTF-8", 1);
  };
  CHECK_REFUSED(read("{\"text\": \"a\"}\n\n{\"text\": \"b\"\n"), "b.jsonl, line 3");
  CHECK_REFUSED(read(R"({"content": "a"})"), R"(but ["content"]; name one with --text-field)");
  CHECK_REFUSED(read(R"({"text": ["a"]})"), "must be a string");
}

TEST_CASE("token files of each layout are read, and other files may be held out") {
  const ScratchFolder folder;
  const std::string bare = folder.write("train.bin", counting<uint16_t>(60'000, 3));
  const std::string gpt2 =
      folder.write("a.bin", shard_header(20240520, 1, 2) + counting<uint16_t>(7, 2));
  const std::string llama =
      folder.write("b.bin", shard_header(20240801, 7, 3) + counting<uint32_t>(128'000, 3));
  const Corpus corpus =
      load_corpus({bare}, "UTF-8", 2, {}, {.held_out = {gpt2, llama}, .vocabulary = 128'256});
  CHECK(corpus.training_batch(1, 0, 0).to_vector() == Values{60'000, 60'001, 60'002});
  CHECK(corpus.held_out_windows(0, 2).to_vector() ==
        Values{7, 8, 128'000, 128'000, 128'001, 128'002});

  const auto read = [&](const std::string& bytes, int64_t vocabulary) {
    load_corpus({folder.write("c.bin", bytes)}, "UTF-8", 1, {}, {.vocabulary = vocabulary});
  };
  CHECK_REFUSED(read(counting<uint16_t>(0, 99), 0), "--vocabulary N or --tokenizer");
  CHECK_REFUSED(read(counting<uint16_t>(0, 99), 65), "token number 65 has the id 65");
  CHECK_REFUSED(read("odd", 65), "odd number");
  CHECK_REFUSED(read(shard_header(20240520, 1, 100) + counting<uint16_t>(0, 99), 99), "cut short");
  CHECK_REFUSED(read("", 65), "has 0 tokens");
}

TEST_CASE("ten gigabytes of tokens take no memory") {
  const ScratchFolder folder;
  std::filesystem::resize_file(folder.write("huge.bin", ""),
                               int64_t{10} << 30);  // a hole, of zeros
  const int64_t before = resident_bytes();
  const Corpus corpus = load_corpus({folder / "huge.bin"}, "UTF-8", 64, {}, {.vocabulary = 65});
  CHECK(corpus.size() == int64_t{5} << 30);
  for (int64_t step = 0; step < 100; ++step) corpus.training_batch(12, 0, step);
  if (!under_sanitizers) CHECK(resident_bytes() - before < 4 << 20);
}

TEST_CASE("a token file trains as its text does, and a model needs no tokenizer") {
  const ScratchFolder folder;
  copy_of_model(folder, "gpt2");
  std::string lines;
  for (int seed = 0; seed < 40; ++seed) lines += json_line({{"body", generate_stories(1, seed)}});
  folder.write("a.jsonl", lines);
  json_from(folder, "tokenize gpt2 --file a.jsonl --text-field body --out a.bin");
  check_refused(folder, "tokenize gpt2 --text a --out a.jsonl", "not replaced");
  const std::string train = fmt::format("train --steps 3 {} ", least_model);
  const Json from_text =
      json_from(folder, train + "--out text --tokenizer gpt2 --data a.jsonl --text-field body");
  json_from(folder, train + "--out tokens --tokenizer gpt2 --data a.bin");
  check_same_run(folder / "text", folder / "tokens");

  const Tokenizer tokenizer = load_tokenizer(folder / "gpt2");
  std::string held_out;
  for (const double id :
       slice(load_corpus({folder / "a.bin"}, "UTF-8", 8, tokenizer).held_out_windows(0, 8), 1, 1, 9)
           .to_vector())
    held_out += id == 0 ? "" : tokenizer.bytes_of(static_cast<int64_t>(id));
  CHECK(from_text["val_bits_per_byte"].get<double>() ==
        doctest::Approx(from_text["val_loss"].get<double>() * 64 / std::log(2) / held_out.size()));

  const std::string bare = train + "--data a.bin --val-data a.bin --vocabulary 400 ";
  CHECK(json_from(folder, bare + "--out whole")["val_bits_per_byte"].is_null());
  json_from(folder, bare + "--out parts --stop-after 1");
  json_from(folder, "train --resume --out parts");
  check_same_run(folder / "whole", folder / "parts");
  json_from(folder, "train --out tuned --init whole --data a.bin --steps 1");
  json_from(folder, "inspect tuned --ids 399,1");
  check_refused(folder, "sample whole", "no tokenizer.json");
  check_refused(folder, "train --out other --init whole", "not bytes");
}
