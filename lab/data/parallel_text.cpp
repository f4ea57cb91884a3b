#include "lab/data/parallel_text.hpp"

#include <span>

#include "lab/data/plain_text.hpp"
#include "lab/support/byte_source.hpp"
#include "lab/support/json_file.hpp"
#include "lab/support/text.hpp"

namespace clearhead {
namespace {

namespace fs = std::filesystem;

fs::path ending_of(const fs::path& file) { return unpacked_name(unpacked_name(file)).extension(); }

void add_aligned_files(const fs::path& source, const fs::path& target, const std::string& encoding,
                       ParallelText& text) {
  std::vector<std::string> sources = plain_lines(source, encoding),
                           targets = plain_lines(target, encoding);
  const size_t count = std::min(sources.size(), targets.size());
  // Blank lines after the last pair move no sentence.
  for (const std::vector<std::string>* lines : {&sources, &targets}) {
    for (size_t i = count; i < lines->size(); ++i) {
      require(as_one_line((*lines)[i]).empty(),
              "{} has {} lines and {} has {}, but each line needs its translation on the same line "
              "of the other file",
              source.string(), sources.size(), target.string(), targets.size());
    }
  }
  for (size_t i = 0; i < count; ++i)
    text.pairs.push_back({as_one_line(std::move(sources[i])), as_one_line(std::move(targets[i]))});
}

// Spreadsheets and pandas write the cell a "b" as "a ""b""". A file is read in that way only if all
// of its quotation marks can be.
void undo_quoting(std::span<SentencePair> pairs) {
  std::vector<std::pair<std::string*, std::string>> unquoted;
  for (SentencePair& pair : pairs) {
    for (std::string* cell : {&pair.source, &pair.target}) {
      if (cell->find('"') == cell->npos) continue;
      const std::string inner = with_all_replaced(cell->substr(1, cell->size() - 2), "\"\"", "\"");
      if (*cell != '"' + with_all_replaced(inner, "\"", "\"\"") + '"') return;
      unquoted.emplace_back(cell, as_one_line(inner));
    }
  }
  for (const auto& [cell, text] : unquoted) *cell = text;
}

void add_tab_separated(const fs::path& file, const std::string& encoding, ParallelText& text) {
  const std::vector<std::string> lines = plain_lines(file, encoding);
  const size_t earlier_pairs = text.pairs.size();
  int64_t whole = 0, ambiguous = 0;
  std::string first_problem;
  for (size_t i = 0; i < lines.size(); ++i) {
    const std::string& line = lines[i];
    const size_t tab = line.find('\t'), next_tab = line.find('\t', tab + 1);
    if (as_one_line(line).empty()) {
      text.pairs.emplace_back();
    } else if (tab != line.npos && line.find_first_not_of("\t ", next_tab) == line.npos) {
      text.pairs.push_back({as_one_line(line.substr(0, tab)), as_one_line(line.substr(tab + 1))});
      ++whole;
    } else if (ambiguous++ == 0) {
      first_problem = fmt::format(
          "line {} has {}", i + 1,
          tab == line.npos ? "no tab; if its translations are in another file, name that after it"
                           : "more columns; cut -f1,2 keeps the first two");
    }
  }
  require(ambiguous <= whole, "{} needs a sentence, a tab and its translation on each line, but {}",
          file.string(), first_problem);
  text.ambiguous_lines += ambiguous;
  undo_quoting(std::span(text.pairs).subspan(earlier_pairs));
}

// Fills in the languages that were not given, in the order in which this line has them.
void choose_languages(const Json& sentences, std::string_view line, Languages& languages) {
  std::multimap<size_t, std::string> others;
  for (const auto& item : sentences.items()) {
    if (item.key() != languages.source && item.key() != languages.target)
      others.emplace(line.find(Json(item.key()).dump(), line.find("\"translation\"")), item.key());
  }
  for (std::string* language : {&languages.source, &languages.target}) {
    if (!language->empty()) continue;
    require(sentences.size() == 2,
            "it needs two languages and has {}; among more, choose with --source-lang and "
            "--target-lang",
            sentences.size());
    *language = others.extract(others.begin()).mapped();
  }
  require(languages.source != languages.target, "--source-lang and --target-lang are both {}",
          languages.source);
}

SentencePair pair_in_json(std::string_view line, Languages& languages) {
  const Json object = parse_python_json(line);
  require(object.is_object() && object.contains("translation") && object["translation"].is_object(),
          "{}", R"(a line must look like {"translation": {"de": "Ja.", "en": "Yes."}})");
  const Json& sentences = object["translation"];
  choose_languages(sentences, line, languages);
  const auto sentence_in = [&](const std::string& language) {
    require(sentences.contains(language),
            "it has no sentence in {}: {}; --source-lang and --target-lang choose the languages",
            language, excerpt(sentences));
    return as_one_line(value_or<std::string>(sentences, language, ""));
  };
  return {sentence_in(languages.source), sentence_in(languages.target)};
}

void add_json_lines(const fs::path& file, const std::string& encoding, Languages& languages,
                    ParallelText& text) {
  size_t number = 0;
  for (const std::string& line : lines_of_file(file, encoding)) {
    ++number;
    if (line.find_first_not_of(" \t") == line.npos) continue;
    text.pairs.push_back(reading(fmt::format("{}, line {}", file.string(), number),
                                 [&] { return pair_in_json(line, languages); }));
  }
}

}  // namespace

bool is_parallel_json(const fs::path& file, DataFormat format) {
  return format_of(file, format) == DataFormat::jsonl ||
         (format == DataFormat::automatic && ending_of(file) == ".json");
}

ParallelText read_parallel_text(const Files& files, const std::string& encoding, DataFormat format,
                                Languages& languages) {
  const auto stands_alone = [&](const fs::path& file) {
    return is_parallel_json(file, format) || ending_of(file) == ".tsv" || files.size() == 1;
  };
  require(format != DataFormat::tokens && format != DataFormat::raw,
          "parallel text takes the --data-format auto, text or jsonl");
  ParallelText text;
  for (auto file = files.begin(); file != files.end(); ++file) {
    if (is_parallel_json(*file, format)) {
      add_json_lines(*file, encoding, languages, text);
    } else if (stands_alone(*file)) {
      add_tab_separated(*file, encoding, text);
    } else {
      const fs::path& source = *file++;
      require(file != files.end() && !stands_alone(*file),
              "{} needs the file of its translations after it; if it has both, with tabs between, "
              "name it .tsv",
              source.string());
      add_aligned_files(source, *file, encoding, text);
    }
  }
  return text;
}

std::string as_one_line(std::string text) {
  std::ranges::replace_if(
      text, [](char letter) { return '\t' <= letter && letter <= '\r'; }, ' ');
  text.erase(text.find_last_not_of(' ') + 1);
  return text.erase(0, text.find_first_not_of(' '));
}

}  // namespace clearhead
