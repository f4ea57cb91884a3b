// lab/data/download.sh, with a catalogue of its own and a local copy.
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
  CHECK(contains(fetch("abd", "abc").errors, "the texts are: abc"));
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
