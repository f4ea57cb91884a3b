#include <cstdio>

#include "tests/course/markdown.hpp"
#include "tests/support.hpp"

namespace {

namespace fs = std::filesystem;
using markdown::Page;

fs::path in_repository(const fs::path& path) { return CLEARHEAD_ROOT / path; }

std::vector<fs::path> files_under(const fs::path& folder, const std::string& extension) {
  std::vector<fs::path> files;
  for (const auto& entry : fs::recursive_directory_iterator(in_repository(folder))) {
    if (entry.path().extension() == extension) files.push_back(entry.path());
  }
  return files;
}

// The folder reaches the shell as a variable, so that no character in its name is special.
std::string output_of_lesson(const std::string& name) {
  setenv("LESSON", (CLEARHEAD_LESSONS "/" + name).c_str(), 1);
  std::FILE* pipe = popen(CLEARHEAD_EMULATOR " \"$LESSON\"", "r");  // NOLINT(cert-env33-c)
  REQUIRE(pipe != nullptr);
  std::string output;
  for (int letter = 0; (letter = std::fgetc(pipe)) != EOF;) output += static_cast<char>(letter);
  const int status = pclose(pipe);
  CHECK_MESSAGE(status == 0, output);
  return output;
}

// Of the free functions that a header declares at the start of a line, as "Tensor name(".
std::vector<std::string> functions_in(const fs::path& header) {
  std::vector<std::string> names;
  for (const std::string& line : Page(header).prose) {
    const size_t space = line.find(' '), bracket = line.find('(');
    if (line.empty() || std::isalpha(line[0]) == 0 || bracket == std::string::npos) continue;
    const std::string name = line.substr(space + 1, bracket - space - 1);
    if (space < bracket && !contains(name, " ") && !name.starts_with("operator")) {
      names.push_back(name);
    }
  }
  return names;
}

}  // namespace

TEST_CASE("each chapter quotes its lesson's real output" * doctest::test_suite("lessons")) {
  for (const fs::path& source : files_under("examples/lessons", ".cpp")) {
    const std::string name = source.stem();
    if (std::isdigit(name[0]) == 0) continue;
    SUBCASE(name.c_str()) {
      const Page chapter(in_repository("docs/lessons") / (name + ".md"));
      const std::string output = output_of_lesson(name);
      INFO(output);
      CHECK_EQ(markdown::misquoted_output(chapter, output), "");
    }
  }
}

TEST_CASE("the manual's links lead somewhere, and its code is the real code") {
  std::vector<fs::path> pages = files_under("docs", ".md");
  for (const char* page : {"README.md", "CONTRIBUTING.md"}) pages.push_back(in_repository(page));
  REQUIRE(pages.size() > 15);
  for (const fs::path& path : pages) {
    const Page page(path);
    const bool is_chapter = path.parent_path().filename() == "lessons";
    CHECK_EQ(markdown::broken_links(page), "");
    CHECK_EQ(markdown::misquoted_code(page, CLEARHEAD_ROOT, is_chapter), "");
    CHECK_EQ(markdown::unrenderable_math(page), "");
  }
}

TEST_CASE("the API page has every op") {
  const std::string page = contents_of(in_repository("docs/api.md"));
  std::vector<fs::path> headers = files_under("autograd/ops", ".hpp");
  for (const fs::path& header : files_under("nn/ops", ".hpp")) {
    if (header.filename() != "fused.hpp" && header.filename() != "linear_mode.hpp")
      headers.push_back(header);
  }
  for (const char* header :
       {"tensor/create.hpp", "autograd/engine.hpp", "autograd/gradcheck.hpp",
        "autograd/jacobian.hpp", "autograd/show_graph.hpp", "nn/remedies.hpp"}) {
    headers.push_back(in_repository(header));
  }
  for (const fs::path& header : headers) {
    const std::vector<std::string> names = functions_in(header);
    CHECK_MESSAGE(!names.empty(), header.string());
    for (const std::string& name : names) {
      CHECK_MESSAGE((contains(page, "`" + name + "(") || contains(page, "`" + name + "`")),
                    "docs/api.md lacks ", name);
    }
  }
}

TEST_CASE("the checks of the manual can fail") {
  const ScratchFolder folder;
  const auto page = [&](const std::string& text) { return Page(folder.write("page.md", text)); };

  SUBCASE("links") {
    folder.write("other.md", "# Q & `A`\r\n# Twice\r\n# Twice\r\n");
    CHECK_EQ(markdown::broken_links(page("# Top\n[a](other.md#q--a) [b](#top) `[c](code)` "
                                         "[d](other.md#twice-1) [e](https://example.org)")),
             "");
    for (const char* text : {"[a](gone.md)", "[a](other.md#gone)", "[a](#gone)", "[a]: gone.md",
                             "<img src=\"gone.svg\">"}) {
      CHECK(contains(markdown::broken_links(page(text)), "gone"));
    }
  }

  SUBCASE("code") {
    folder.write("a.cpp", "  one();\n  two();\n  three();\n");
    const auto problems = [&](const std::string& code) {
      return markdown::misquoted_code(page("<!-- from a.cpp -->\n```cpp\n" + code + "```\n"),
                                      folder / "", true);
    };
    CHECK_EQ(problems("one();\n// ...\nthree();\n"), "");
    CHECK(contains(problems("one();\nthree();\n"), "three();"));
    CHECK(contains(problems("three();\n// ...\none();\n"), "one();"));
    CHECK(contains(markdown::misquoted_code(page("```cpp\none();\n```\n"), "", true), "PATH"));
  }

  SUBCASE("output") {
    const Page timed = page("<!-- within 2x 10x -->\n```text\nstep 5 ~1.0 ~100\n```\n");
    CHECK_EQ(markdown::misquoted_output(timed, "start\n step  5  1.9  11\n"), "");
    for (const char* output : {"step 6 1.0 100", "step 5 2.1 100", "step 5 1.0 9", "step 5 -1 100",
                               "step 5 nan 100", "step 5 1.0", "step 5 1.0s 100", ""}) {
      CHECK(contains(markdown::misquoted_output(timed, output), "step 5"));
    }
    CHECK_NE(markdown::misquoted_output(page("```text\n~1.0\n```\n"), "1.0"), "");
    CHECK_NE(markdown::misquoted_output(page("only prose"), "1.0"), "");
  }

  SUBCASE("mathematics") {
    CHECK_EQ(markdown::unrenderable_math(page("```math\n\\frac{a}{b}\n```\n")), "");
    CHECK_NE(markdown::unrenderable_math(page("```math\n\\frac{a}{b\n```\n")), "");
    CHECK_NE(markdown::unrenderable_math(page("```math\n\\operatorname{f}\n```\n")), "");
  }
}
