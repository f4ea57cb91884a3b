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

std::string compressed(const std::string& bytes, const char* kind) {
  const ScratchFolder folder;
  folder.write("in", bytes);
  folder.write(
      "pack.cmake",
      fmt::format("file(ARCHIVE_CREATE OUTPUT out PATHS in FORMAT raw COMPRESSION {})", kind));
  REQUIRE(run_in(folder, "-P pack.cmake", "cmake").status == 0);
  return contents_of(folder / "out");
}

std::string numpy_file(const std::string& type, const std::string& shape, const std::string& data) {
  const std::string header =
      fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': {}, }}\n", type, shape);
  return "\x93NUMPY\x01" + std::string(1, 0) +
         packed<uint16_t>({static_cast<uint16_t>(header.size())}) + header + data;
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
  // CMake can write each of these, and is always here.
  for (const auto& [kind, name] :
       {std::pair("GZip", "a.json.gz"), std::pair("Zstd", "a.jsonl.zst"),
        std::pair("XZ", "a.jsonl.xz"), std::pair("BZip2", "a.jsonl.bz2")}) {
    folder.write(name, compressed(lines, kind));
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
  check_refused(folder, "tokenize gpt2 --text a --out a.jsonl", "never overwritten");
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

  const std::string bare = train + "--data a.bin --val-data b.bin --vocabulary 400 ";
  std::filesystem::copy(folder / "a.bin", folder / "b.bin");
  CHECK(json_from(folder, bare + "--out whole")["val_bits_per_byte"].is_null());
  json_from(folder, bare + "--out parts --stop-after 1");
  json_from(folder, "train --resume --out parts");
  check_same_run(folder / "whole", folder / "parts");
  json_from(folder, "train --out tuned --init whole --data a.bin --steps 1");
  json_from(folder, "inspect tuned --ids 399,1");
  check_refused(folder, "sample whole", "no tokenizer.json");
  check_refused(folder, "train --out other --init whole", "not bytes");
}

TEST_CASE("a compressed file that is damaged anywhere is refused, or reads as the sound one") {
  const ScratchFolder folder;
  const std::string text = generate_stories(12), wanted = Corpus(text + text, 1).hash();
  const auto hash_of = [&](const std::string& bytes) {
    std::ofstream(folder / "a.txt.gz") << bytes;  // the contents decide how it is unpacked
    return load_corpus({folder / "a.txt.gz"}, "UTF-8", 1).hash();
  };
  for (const char* kind : {"GZip", "XZ", "BZip2"}) {
    INFO(kind);
    const std::string member = compressed(text, kind);
    CHECK(hash_of(member + member + std::string(8, 0)) == wanted);
    for (const size_t kept : {size_t{1}, size_t{5}, member.size() - 1})
      CHECK_REFUSED(hash_of(member + member.substr(0, kept)), "cannot be unpacked");
    CHECK_REFUSED(hash_of(member + "<html>"), "cannot be unpacked");
    size_t refused = 0;
    for (size_t at = 0; at < member.size(); ++at) {
      std::string flipped = member + member;
      flipped[at] = static_cast<char>(flipped[at] ^ 1 << at % 8);
      std::string found = wanted;
      refused += contains(refusal([&] { found = hash_of(flipped); }), "a.txt.gz") ? 1 : 0;
      CHECK(found == wanted);
    }
    CHECK(refused + 12 > member.size());  // gzip's time and system are not checked
  }
  CHECK_REFUSED(hash_of("<html>404 Not Found</html>"), "download it again");

  // A frame of zstd that asks for a window of 2 GiB, and then stores the text as it is.
  const auto block =
      packed<uint32_t>({static_cast<uint32_t>(2 * text.size() << 3 | 1)}).substr(0, 3);
  CHECK(hash_of("\x28\xB5\x2F\xFD" + std::string(1, 0) + "\xA8" + block + text + text) == wanted);
}

TEST_CASE("token ids of every width are read, or refused with the flag that would read them") {
  const ScratchFolder folder;
  const auto read = [&](const std::string& name, const std::string& bytes, int64_t vocabulary,
                        TokenType type = TokenType::automatic) {
    const Corpus corpus = load_corpus({folder.write(name, bytes)}, "UTF-8", 1, {},
                                      {.vocabulary = vocabulary, .token_type = type});
    REQUIRE(corpus.size() == 100);
    return corpus.ids(99, 1)[0];
  };
  CHECK(read("a.bin", counting<uint32_t>(128'000, 100), 128'256) == 128'099);
  CHECK(read("a.bin", counting<uint32_t>(0, 100), 128'256) == 99);
  CHECK(read("a.bin", counting<uint16_t>(9, 100), 128'256) == 108);
  CHECK_REFUSED(read("a.bin", counting<uint32_t>(0, 100), 256),
                "perhaps uint32; give their type with --token-type");
  CHECK_REFUSED(read("a.bin", counting<int64_t>(0, 100), 128'256), "perhaps int64");
  CHECK_REFUSED(read("a.bin", counting<float>(0, 100), 50'257), "--token-type");
  CHECK_REFUSED(read("a.bin", counting<uint8_t>(0, 100), 256), "--token-type");
  CHECK(read("a.bin", counting<uint8_t>(0, 100), 256, TokenType::uint8) == 99);
  CHECK(read("a.bin", counting<uint32_t>(0, 100), 256, TokenType::uint32) == 99);
  CHECK(read("a.bin", counting<int64_t>(0, 100), 256, TokenType::int64) == 99);
  CHECK_REFUSED(read("a.bin", counting<int16_t>(-1, 100), 128'256, TokenType::int16), "the id -1");

  CHECK(read("a.npy", numpy_file("|u1", "(100,)", counting<uint8_t>(0, 100)), 256) == 99);
  CHECK(read("a.npy", numpy_file("<i4", "(4, 25)", counting<int32_t>(0, 100)), 256) == 99);
  CHECK(read("a.npy.gz", compressed(numpy_file("<i8", "(100,)", counting<int64_t>(0, 100)), "GZip"),
             256) == 99);
  CHECK(read("a.npy", numpy_file(">u2", "(100,)", counting<uint16_t>(0, 100)), 1 << 16) ==
        99 * 256);
  CHECK_REFUSED(read("a.npy", numpy_file("<f4", "(100,)", counting<float>(0, 100)), 256),
                "must be integers");
  CHECK_REFUSED(read("a.npy", numpy_file("<u2", "(101,)", counting<uint16_t>(0, 100)), 256),
                "cut short");
  CHECK_REFUSED(
      read("a.npy", numpy_file("<u2", "(100,)", counting<uint16_t>(0, 100)), 256, TokenType::int64),
      "leave out --token-type");
}

TEST_CASE("one changed id anywhere in a large token file changes its hash") {
  const ScratchFolder folder;
  const std::filesystem::path path = folder.write("a.bin", counting<uint16_t>(0, 64));
  std::filesystem::resize_file(path, 18'000'000);
  const auto hash_with = [&](int64_t place, char id) {
    std::fstream(path).seekp(2 * place).put(id);
    return load_corpus({path}, "UTF-8", 1, {}, {.vocabulary = 65}).hash();
  };
  const std::string before = hash_with(0, 0);
  CHECK(hash_with(4'567'891, 1) != before);
  CHECK(hash_with(4'567'891, 0) == before);  // where there was a hole, there are now zeros
  CHECK_REFUSED(hash_with(4'567'891, 70), "token number 4567891 has the id 70");
}

TEST_CASE("JSON as Python writes it is read, and an error does not quote a whole document") {
  const ScratchFolder folder;
  const auto hash_of = [&](const std::string& line) {
    return load_corpus({folder.write("a.jsonl", line)}, "UTF-8", 1).hash();
  };
  CHECK(hash_of(R"({"text": "a\ud83d b\udc00 \ud83d\ude00 \\ud83d \ud83d"})") ==
        Corpus("a\uFFFD b\uFFFD 😀 \\ud83d \uFFFD", 1).hash());
  CHECK(refusal([&] { hash_of(R"({"text": ")" + std::string(9999, 'a') + R"(\q"})"); }).size() <
        300);

  const std::filesystem::path model = copy_of_model(folder, "gpt2");
  folder.write("gpt2/tokenizer_config.json", R"({"model_max_length": Infinity})");
  CHECK(load_tokenizer(model).size() == load_tokenizer(model_fixture("gpt2")).size());
  json_from(folder, "train --init gpt2 --out r --steps 1 --eval-windows 1");
}

TEST_CASE("inspect and tokenize read files as training does, with a tokenizer from anywhere") {
  const ScratchFolder folder;
  const std::filesystem::path model = copy_of_model(folder, "gpt2");
  folder.write("a.jsonl.gz", compressed("{\"text\": \"ab\"}\n{\"text\": \"c\"}\n", "GZip"));
  const Json ids = {65, 66, 0, 67, 0};
  json_from(folder, "tokenize gpt2 --file a.jsonl.gz --out a.bin");
  CHECK(json_from(folder, "tokenize gpt2 --file a.jsonl.gz")["ids"] == ids);
  CHECK(json_from(folder, "inspect gpt2 --file a.jsonl.gz")["ids"] == ids);
  folder.write("b.txt.xz", compressed("ab", "XZ"));
  CHECK(json_from(folder, "tokenize gpt2 --file b.txt.xz")["ids"] == Json({65, 66}));

  std::filesystem::rename(model / "tokenizer.json", folder / "other.json");
  CHECK(json_from(folder, "inspect gpt2 --file a.bin")["ids"] == ids);
  check_refused(folder, "inspect gpt2 --text ab", "--tokenizer");
  CHECK(json_from(folder, "inspect gpt2 --text ab --tokenizer other.json")["ids"] ==
        Json({65, 66}));
  CHECK(json_from(
            folder,
            "sample gpt2 --prompt ab --tokenizer other.json --max-tokens 1 --temperature 0")["ids"]
            .size() == 1);
}
