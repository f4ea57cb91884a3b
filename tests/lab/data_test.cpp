// lab/data/download.sh, with a catalogue of its own and a local copy.
#include "lab/support/text.hpp"
#include "tests/lab/command.hpp"

TEST_CASE("a text is kept only if its hash is right, and never replaces another") {
  const ScratchFolder folder;
  std::filesystem::copy_file(CLEARHEAD_SOURCE "/lab/data/download.sh", folder / "data.sh");
  // The SHA-256 of "abc".
  folder.write(
      "datasets.tsv",
      "abc\tabc.txt\tba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad\tfile:///"
      "absent\tBy someone.\n");
  const auto fetch = [&](const std::string& name, const std::string& text) {
    std::string url = "file://" + folder.write("copy", text).string();
    for (size_t space = 0; (space = url.find(' ')) != std::string::npos;)
      url.replace(space, 1, "%20");
    return run_in(folder, fmt::format("data.sh {} --from '{}'", name, url), "bash");
  };
  CHECK(contains(fetch("abd", "abc").errors, "the data sets are: abc"));
  CHECK(contains(fetch("abc", "abd").errors, "does not have the SHA-256"));
  CHECK(run_in(folder, "abc", "./data.sh").status == 1);
  CHECK(std::filesystem::is_empty(folder / "data"));

  const Outcome fetched = fetch("abc", "abc");
  CHECK(fetched.out == "data/abc.txt\n");
  CHECK(fetched.errors == "By someone.\n");
  CHECK(contents_of(folder / "data/abc.txt") == "abc");

  folder.write("data/abc.txt", "mine");
  CHECK(fetch("abc", "abc").status == 2);
  CHECK(contents_of(folder / "data/abc.txt") == "mine");
}

TEST_CASE("a set of several files is unpacked from a folder, and only what is missing is fetched") {
  const ScratchFolder folder;
  std::filesystem::copy_file(CLEARHEAD_SOURCE "/lab/data/download.sh", folder / "data.sh");
  const char* hash = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
  folder.write("datasets.tsv", fmt::format("set\tset/a\t{0}\tfile:///absent/a.gz\tBy someone.\n"
                                           "set\tset/b\t{0}\tfile:///absent/b.gz\n",
                                           hash));
  const std::string fetch =
      "data.sh set --from 'file://" + with_all_replaced((folder / "").string(), " ", "%20") + "'";
  folder.write("a", "abc");
  run_in(folder, "a", "gzip");
  CHECK(contains(run_in(folder, fetch, "bash").errors, "b.gz"));

  std::filesystem::rename(folder / "a.gz", folder / "b.gz");
  CHECK(run_in(folder, fetch, "bash").out == "data/set\n");
  CHECK(contents_of(folder / "data/set/a") + contents_of(folder / "data/set/b") == "abcabc");
}
