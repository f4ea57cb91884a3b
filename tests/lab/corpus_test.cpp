#include "lab/support/text.hpp"
#include "lab/training/memory_estimate.hpp"
#include "lab/training/trainer.hpp"
#include "tests/support.hpp"

namespace {

std::string text_of(const std::string& bytes, const std::string& encoding = "UTF-8") {
  const ScratchFolder folder;
  std::string text;
  append_text_file(folder.write("text.txt", bytes), encoding, text);
  return text;
}

std::string repeated(const std::string& piece, int times) {
  std::string text;
  for (int i = 0; i < times; ++i) text += piece;
  return text;
}

}  // namespace

TEST_CASE("a text too short for the context is refused with the number needed") {
  for (const size_t size : {0, 1, 64, 640})
    CHECK_REFUSED(Corpus(std::string(size, 'a'), 64), "at least 641");
  CHECK(Corpus(std::string(641, 'a'), 64).held_out_count() == 1);
}

TEST_CASE("batches never reach the held-out tenth, whose windows make each token a target once") {
  std::string counting;
  for (int i = 0; i < 200; ++i) counting.push_back(static_cast<char>(i));
  const Corpus corpus(counting, 4);
  const Tensor batch = corpus.training_batch(2000, 0, 0);
  CHECK(Values{amin(batch).item(), amax(batch).item()} == Values{0, 179});
  CHECK(corpus.training_batch(3, 0, 0).to_vector() == slice(batch, 0, 0, 3).to_vector());
  CHECK(corpus.training_batch(3, 0, 1).to_vector() != slice(batch, 0, 0, 3).to_vector());
  CHECK(corpus.held_out_count() == 4);
  CHECK(slice(corpus.held_out_windows(0, 4), 1, 1, 5).to_vector() ==
        (arange(16) + 181).to_vector());
}

TEST_CASE("marks, line ends and UTF-16 give the clean text, across the reader's chunks") {
  using namespace std::string_literals;
  constexpr int lines = 30'000;
  const std::string clean = repeated("é語\n", lines);
  CHECK(text_of(clean) == clean);
  CHECK(text_of("\xEF\xBB\xBF" + repeated("é語\r\n", lines)) == clean);
  CHECK(text_of(repeated("é語\r", lines)) == clean);
  CHECK(text_of("\xFF\xFE" + repeated("\xE9\0\x9E\x8A\r\0\n\0"s, lines)) == clean);
  CHECK(text_of("\xFE\xFF" + repeated("\0\xE9\x8A\x9E\0\n"s, lines)) == clean);
  CHECK(text_of("caf\xE9", "windows-1252") == "café");
  CHECK(text_of("").empty());
}

TEST_CASE("bytes that are not UTF-8 are refused with the file, the offset and the flag") {
  CHECK_REFUSED(text_of("caf\xE9 au lait"),
                "text.txt is not UTF-8 at byte 3; name its encoding with --encoding");
  CHECK_REFUSED(text_of(std::string(100'000, 'a') + "\xE8\xAA"), "at byte 100000");
  CHECK_REFUSED(text_of("a", "klingon"), "klingon");
  CHECK(valid_utf8("a\xFF") == "a\xEF\xBF\xBD");
}

TEST_CASE("each story ends by recalling an earlier pair of words, within the context") {
  const std::string stories = generate_stories(200);
  for (size_t start = 0, end = 0; start < stories.size(); start = end + 1) {
    end = stories.find('\n', start);
    const std::string story = stories.substr(start, end - start);
    const size_t thing = story.find("The ") + 4, quality = story.rfind(' ') + 1;
    const std::string recalled = fmt::format(
        "the {} {}.", story.substr(quality, story.size() - quality - 1), story.substr(thing, 3));
    CHECK_MESSAGE(contains(story, recalled), story);
    CHECK(story.size() <= 65);
  }
}

TEST_CASE("a folder is its files in the order of their paths, without the hidden ones") {
  const ScratchFolder folder;
  for (const char* inner : {"a", ".git", "empty"})
    std::filesystem::create_directory(folder / inner);
  folder.write("b.txt", "\xEF\xBB\xBFsecond\r\n");
  folder.write("a/z.txt", "first\n");
  folder.write(".git/index", "\xFF");
  folder.write(".DS_Store", "\xFF");
  CHECK(load_corpus({folder / ""}, "UTF-8", 1).hash() == Corpus("first\nsecond\n", 1).hash());
  CHECK_REFUSED(load_corpus({folder / "empty"}, "UTF-8", 1), "has no files");
}

TEST_CASE("sizes past 32 bits are counted right, and refused before anything is allocated") {
  RunSetup settings;
  settings.model = {
      .vocabulary = 50257, .layers = 1, .width = 8, .heads = 2, .mlp = 8, .context = 1024};
  settings.batch = 128;
  const double logits = 128.0 * 1024 * 50257 * 4;
  CHECK(least_training_bytes(settings.resolved()) / logits == doctest::Approx(1).epsilon(0.01));
  settings.batch = int64_t{128} * 1024;
  CHECK_REFUSED(Trainer{settings}, "GiB of memory");
}

TEST_CASE("a link to a folder is followed once, and UTF-7's mark is only text") {
  const ScratchFolder folder;
  for (const char* name : {"data", "elsewhere"}) std::filesystem::create_directory(folder / name);
  folder.write("elsewhere/a", "+/v8 is a path\n");
  std::filesystem::create_directory_symlink("../elsewhere", folder / "data/more");
  std::filesystem::create_directory_symlink("../data", folder / "elsewhere/back");
  CHECK(load_corpus({folder / "data"}, "UTF-8", 1).hash() == Corpus("+/v8 is a path\n", 1).hash());
}

TEST_CASE("a file that is not text is refused for what it is, whatever --encoding says") {
  using namespace std::string_literals;
  const std::string lines = repeated("{\"text\": \"a b\"}\n", 9);
  const std::array<std::string, 3> files[] = {
      {"a.parquet", "PAR1\x15", "read_parquet"},
      {"a.txt", "\xEF\xBB\xBF" + lines, "JSON Lines"},
      {"train.bin", repeated("\x12\0\x2F\0"s, 99), "token ids"},
      {"wide.txt", repeated("a\0\xE9\0"s, 99), "UTF-16LE"},
      {"late.txt", repeated("a", 99'999) + '\0', "NUL"},
      {"a.gz", "\x1F\x8B\x08\0"s + repeated("\xFF", 99), "cannot be unpacked"},
      {"renamed.txt", "\x28\xB5\x2F\xFD" + repeated("a", 99), "cannot be unpacked"}};
  const ScratchFolder folder;
  for (const auto& file : files) {
    for (const char* encoding : {"UTF-8", "windows-1252"})
      CHECK_REFUSED(load_corpus({folder.write(file[0], file[1])}, encoding, 1), file[2]);
  }
  CHECK(load_corpus({folder / "wide.txt"}, "UTF-16LE", 1).hash() ==
        Corpus(repeated("aé", 99), 1).hash());
  CHECK(load_corpus({folder.write("a.jsonl", lines)}, "UTF-8", 1, {}, {.format = DataFormat::text})
            .size() == std::ssize(lines));
  CHECK(load_corpus({folder.write("code.txt", "{}\n{ int a; }\n")}, "UTF-8", 1).size() == 14);
}

TEST_CASE("the end token follows each file, unless the run is to join them") {
  const ScratchFolder folder;
  RunSetup run;
  run.tokenizer = CLEARHEAD_FIXTURES "/models/gpt2";
  run.read_sources();
  run.model.context = 1;
  run.data = {folder.write("a", repeated("q", 40)), folder.write("empty", ""),
              folder.write("b", "zz")};
  const auto z = static_cast<double>(run.tokens.encode("z")[0]),
             q = static_cast<double>(run.tokens.encode("q")[0]);
  const auto last_window = [&] {
    return run.read_text().held_out_windows(run.read_text().held_out_count() - 3, 1).to_vector();
  };
  CHECK(last_window() == Values{0, z});
  run.join_files = true;
  CHECK(last_window() == Values{q, z});
}
