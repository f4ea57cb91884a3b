#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "autograd/ops/reduce.hpp"
#include "lab/charts/svg.hpp"
#include "lab/inference/patterns.hpp"
#include "lab/report/head_figures.hpp"
#include "lab/support/console.hpp"
#include "tensor/json.hpp"

namespace clearhead::reporting {
namespace {

constexpr size_t most_heads = 16, enlarged_bytes = 28, enlarged_words = 22;
constexpr int shades = 8;

struct HeadPattern {
  std::string name() const { return fmt::format("layer {}, head {}", layer, head); }

  size_t layer, head;
  double entropy = 0;
  std::vector<std::vector<double>> weights = {};  // [query][key]
};

struct Sample {
  std::vector<std::string> tokens;
  std::vector<HeadPattern> heads;
};

std::vector<std::string> tokens_of(const TensorFile& file) {
  std::vector<std::string> tokens;
  if (!file.metadata.contains("tokens")) {
    for (const double id : file.tensors.at("ids").to_vector())
      tokens.push_back(fmt::format("{} ", id));
    return tokens;
  }
  for (const Json& text : parse_json(file.metadata.at("tokens")))
    tokens.push_back(visible(text.get<std::string>()));
  require(std::ssize(tokens) == file.tensors.at("ids").numel(),
          "its tokens and its ids differ in number");
  return tokens;
}

// From [layers, heads, queries, keys].
std::vector<HeadPattern> heads_in(const Tensor& patterns) {
  std::vector<HeadPattern> all;
  const std::vector<double> weights = patterns.to_vector();
  const size_t heads = patterns.size(1);
  for (auto row = weights.begin(); row != weights.end();) {
    HeadPattern pattern = {all.size() / heads, all.size() % heads};
    for (int64_t query = 0; query < patterns.size(2); ++query, row += patterns.size(3)) {
      for (const double p : pattern.weights.emplace_back(row, row + patterns.size(3)))
        pattern.entropy -= p > 0 ? p * std::log(p) : 0;
    }
    all.push_back(std::move(pattern));
  }
  return all;
}

Sample sample_of(const TensorFile& file) {
  const NamedTensors& tensors = file.tensors;
  require(tensors.contains("ids") && tensors.contains("patterns"),
          "it needs the tensors \"ids\" and \"patterns\"");
  const Tensor &ids = tensors.at("ids"), &patterns = tensors.at("patterns");
  require(ids.rank() == 1 && patterns.rank() == 4 && patterns.numel() > 0 &&
              ids.numel() <= most_pattern_tokens && patterns.size(2) == ids.numel() &&
              patterns.size(3) == ids.numel(),
          "it needs ids [T] and patterns [layers, heads, T, T] with T from 1 to {}, not {} and {}",
          most_pattern_tokens, ids.shape(), patterns.shape());

  return {tokens_of(file), heads_in(patterns)};
}

TensorFile read_patterns(const std::filesystem::path& path) {
  constexpr uintmax_t most_bytes = 256 << 20;
  require(std::filesystem::is_regular_file(path) && std::filesystem::file_size(path) <= most_bytes,
          "{} must be a file of at most {} bytes", path.string(), most_bytes);
  return read_safetensors(path);
}

// By the square root, or the many small weights of a broad head would all be blank.
int shade_of(double weight) {
  return weight > 0 ? static_cast<int>(std::lround(std::sqrt(std::min(weight, 1.0)) * shades)) : 0;
}

std::string opacity_of(int shade) {
  return fmt::format(R"( opacity="{}")", double(shade) / shades);
}

// Each shade is one path, in which a row's neighbours of that shade are one stroke.
void draw_shades(Svg& svg, const HeadPattern& pattern, size_t queries, size_t length, Box box) {
  svg.begin_group("weights", fmt::format(R"svg( transform="translate({}) scale({:.4f})")svg",
                                         coordinates(box.left, box.top), box.width / length));
  std::vector<std::string> strokes(shades + 1);
  for (size_t query = 0; query < queries; ++query) {
    const std::vector<double>& row = pattern.weights[query];
    for (size_t key = 0, end = 0; key < length; key = end) {
      while (end < length && shade_of(row[end]) == shade_of(row[key])) ++end;
      strokes[shade_of(row[key])] += fmt::format("M{} {}.5h{}", key, query, end - key);
    }
  }
  for (int shade = 1; shade <= shades; ++shade) {
    if (!strokes[shade].empty()) svg.path(strokes[shade], "shade", opacity_of(shade));
  }
  svg.end_group();
}

// A square, on which page.js shows the weight under the pointer.
void draw_weights(Svg& svg, const HeadPattern& pattern, size_t length, Box box, size_t group) {
  svg.begin_group("pattern", fmt::format(R"( data-group="{}")", group));
  svg.rect(box, "target");
  draw_shades(svg, pattern, length, length, box);
  svg.end_group();
  svg.rect(box, "frame");
}

// Returns the figure's height.
double draw_shade_key(Svg& svg, double top) {
  constexpr double left = 116, width = 16;
  svg.text(left - 8, top + 4, "weight", "end");
  for (int shade = 1; shade <= shades; ++shade)
    svg.rect({left + width * shade, top, width, 8}, "swatch", opacity_of(shade));
  svg.rect({left, top, width * (shades + 1), 8}, "frame");
  for (const double weight : {0.0, 0.06, 0.25, 0.56, 1.0})
    svg.text(left + width * (shade_of(weight) + 0.5), top + 17, short_number(weight),
             "tick middle");
  return top + 24 + margin;
}

// The numbers, and the text in which page.js marks the keys of the query under the pointer.
Figure figure_of_heads(const Caption& caption, const Sample& sample, size_t length) {
  Figure figure = {.caption = caption, .columns = {"head", "query"}};
  figure.html_below = "<p class=\"sample\">";
  for (size_t key = 0; key < length; ++key) {
    figure.columns.push_back(fmt::format("key_{}", key));
    figure.html_below += "<span>" + escaped(sample.tokens[key]) + "</span>";
  }
  figure.html_below += "</p>";
  for (const HeadPattern& pattern : sample.heads) {
    RowGroup& group = figure.groups.emplace_back(RowGroup{pattern.name(), {}});
    for (size_t query = 0; query < length; ++query) {
      std::string& row = group.rows.emplace_back(std::to_string(query));
      for (size_t key = 0; key < length; ++key) {
        const double weight = pattern.weights[query][key];
        const bool is_masked = key > query && weight == 0;
        row += ',' + (is_masked ? "" : csv_number(std::round(weight * 1000) / 1000));
      }
    }
  }
  return figure;
}

Figure draw_every_head(const Caption& caption, const Sample& sample) {
  const size_t length = sample.tokens.size(), columns = sample.heads.size() <= 4 ? 2 : 4;
  Figure figure = figure_of_heads(caption, sample, length);
  Svg svg(figure);
  constexpr double left = 40, gap = 7, heading = 16;
  const double pitch = (column_width - left - margin + gap) / columns, side = pitch - gap;
  const std::string last = std::to_string(length - 1);
  Box box = {};
  for (size_t i = 0; i < sample.heads.size(); ++i) {
    const HeadPattern& pattern = sample.heads[i];
    const size_t row = i / columns, column = i % columns;
    box = {left + pitch * column, title_height + heading + (side + heading + 2) * row, side, side};
    svg.text(box.left, box.top - 7,
             columns == 2 ? pattern.name() : fmt::format("L{} H{}", pattern.layer, pattern.head),
             "tick");
    draw_weights(svg, pattern, length, box, i);
    if (column == 0) {
      svg.text(box.left - 3, box.top + 4, "0", "tick end");
      svg.text(box.left - 3, box.bottom() - 4, last, "tick end");
    }
    if (row == (sample.heads.size() - 1) / columns) {
      svg.text(box.left, box.bottom() + 9, "0", "tick");
      svg.text(box.right() - 3, box.bottom() + 9, last, "tick end");
    }
  }
  svg.upright_text(margin + 5, (title_height + heading + box.bottom()) / 2, "query position");
  svg.text((left + column_width - margin) / 2, box.bottom() + 24, "key position", "middle");
  figure.height = draw_shade_key(svg, box.bottom() + 40);
  return figure;
}

Figure draw_enlarged_head(const Caption& caption, const Sample& sample) {
  // Tokens that are words need more room than bytes, and stand upright under the picture.
  const auto is_long = [](const std::string& token) { return characters_of(token).size() > 1; };
  const bool are_words = std::any_of(sample.tokens.begin(), sample.tokens.end(), is_long);
  const size_t length = std::min(sample.tokens.size(), are_words ? enlarged_words : enlarged_bytes);
  Figure figure = figure_of_heads(caption, sample, length);
  Svg svg(figure);
  const double room = are_words ? 48 : 0;
  const Box box = {40 + room, title_height + 4, 308 - room, 308 - room};
  draw_weights(svg, sample.heads[0], length, box, 0);
  for (size_t i = 0; i < length; ++i) {
    const double along = box.width * (i + 0.5) / length;
    const std::string token =
        are_words ? shortened(sample.tokens[i], room, font_size - 2) : sample.tokens[i];
    if (are_words) {
      svg.text(box.left - 4, box.top + along, token, "tick end");
      svg.upright_text(box.left + along, box.bottom() + 4, token, "tick end");
    } else {
      svg.text(box.left - 8, box.top + along, token, "token middle");
      svg.text(box.left + along, box.bottom() + 9, token, "token middle");
    }
  }
  svg.upright_text(margin + 5, box.top + box.height / 2, "query");
  svg.text(box.left + box.width / 2, box.bottom() + room + 24, "key", "middle");
  figure.height = draw_shade_key(svg, box.bottom() + room + 40);
  return figure;
}

// Keeps their order.
Sample sharpest_heads(const Sample& sample, size_t count) {
  std::multimap<double, size_t> by_entropy;
  for (size_t i = 0; i < sample.heads.size(); ++i) by_entropy.emplace(sample.heads[i].entropy, i);
  std::vector<bool> is_kept(sample.heads.size());
  for (auto head = by_entropy.begin(); head != by_entropy.end() && count > 0; ++head, --count)
    is_kept[head->second] = true;
  Sample kept = {sample.tokens, {}};
  for (size_t i = 0; i < sample.heads.size(); ++i) {
    if (is_kept[i]) kept.heads.push_back(sample.heads[i]);
  }
  return kept;
}

// A row for each query and a column for each key, which are tokens of different sentences.
Figure draw_cross_attention(const Caption& caption, const HeadPattern& pattern,
                            const Texts& queries, const Texts& keys) {
  Figure figure = {.caption = caption, .columns = {"layer", "query", "key", "weight"}};
  RowGroup& numbers = figure.groups.emplace_back(RowGroup{caption.title, {}});
  Svg svg(figure);
  constexpr double room = 56, left = 26 + room;
  const double cell =
      std::min(20.0, (column_width - left - margin) / static_cast<double>(keys.size()));
  const Box box = {left, title_height + 4, cell * keys.size(), cell * queries.size()};
  draw_shades(svg, pattern, queries.size(), keys.size(), box);
  svg.rect(box, "frame");
  for (size_t query = 0; query < queries.size(); ++query) {
    svg.text(left - 4, box.top + cell * (query + 0.5),
             shortened(queries[query], room, font_size - 2), "tick end");
    for (size_t key = 0; key < keys.size(); ++key) {
      const double weight = pattern.weights[query][key];
      numbers.rows.push_back(fmt::format("{},{},{}", query, key, csv_number(weight, 3)));
      if (weight >= 0.05)
        svg.rect({left + cell * key, box.top + cell * query, cell, cell}, "target",
                 tip(fmt::format("“{}” reads “{}”: {:.2f}", queries[query], keys[key], weight)));
    }
  }
  for (size_t key = 0; key < keys.size(); ++key)
    svg.upright_text(left + cell * (key + 0.5), box.bottom() + 4,
                     shortened(keys[key], room, font_size - 2), "tick end");
  svg.upright_text(margin + 5, box.top + box.height / 2, "target (queries)");
  svg.text(left + box.width / 2, box.bottom() + room + 16, "source (keys)", "middle");
  figure.height = draw_shade_key(svg, box.bottom() + room + 32);
  return figure;
}

// For each of the last few layers, the mean of its heads.
Figures cross_attention_figures(const TensorFile& file, const std::string& run, size_t number) {
  constexpr size_t most_layers = 6, most_tokens = 30;
  const auto listed = [&](const char* key) {
    require(file.metadata.contains(key), "its metadata has no {}", key);
    Texts texts = parse_json(file.metadata.at(key));
    for (std::string& text : texts) text = visible(text);
    return texts;
  };
  const Tensor& patterns = file.tensors.at("cross_patterns");
  Texts layers = listed("layers"), queries = listed("query_tokens"), keys = listed("key_tokens");
  require(patterns.rank() == 4 && patterns.numel() > 0 &&
              patterns.shape().without(1) ==
                  Shape{std::ssize(layers), std::ssize(queries), std::ssize(keys)},
          "its cross_patterns {} do not fit its lists of layers and tokens", patterns.shape());
  std::string note =
      "The mean of the heads on the first validation example, with the final weights. A row is "
      "named for the token that it predicts.";
  if (std::max(queries.size(), keys.size()) > most_tokens)
    note += fmt::format(" Only the first {} tokens are drawn.", most_tokens);
  for (Texts* tokens : {&queries, &keys}) tokens->resize(std::min(tokens->size(), most_tokens));
  Figures figures;
  for (const HeadPattern& layer : heads_in(mean(patterns.to(DType::f64), {1}, keep_dims))) {
    if (layer.layer + most_layers < layers.size()) continue;
    figures.push_back(
        draw_cross_attention({fmt::format("cross_attention_{}_layer_{}", number, layer.layer),
                              layers[layer.layer] + ": " + run, note},
                             layer, queries, keys));
  }
  return figures;
}

}  // namespace

Figures pattern_figures(const RunHistory& run, size_t number) try {
  const std::filesystem::path path = run.run->folder / "patterns.safetensors";
  if (!std::filesystem::exists(path)) return {};
  const TensorFile file = read_patterns(path);
  if (file.tensors.contains("cross_patterns"))
    return reading(path.string(), [&] { return cross_attention_figures(file, run.name, number); });
  const Sample sample = reading(path.string(), [&] { return sample_of(file); }),
               sharpest = sharpest_heads(sample, 1);
  const std::string which = sample.heads.size() <= most_heads
                                ? "Every head"
                                : fmt::format("The {} of the {} heads with the lowest entropy",
                                              most_heads, sample.heads.size());
  return {draw_every_head({fmt::format("patterns_{}", number), "Attention: " + run.name,
                           which + " on this text, with the final weights."},
                          sharpest_heads(sample, most_heads)),
          draw_enlarged_head({fmt::format("sharpest_head_{}", number),
                              fmt::format("Layer {}, head {}: {}", sharpest.heads[0].layer,
                                          sharpest.heads[0].head, run.name),
                              "The head with the lowest entropy on the text, enlarged."},
                             sharpest)};
} catch (const InputError& error) {
  if (!run.run->may_be_damaged) throw;
  print_note("The report leaves out {}\n", error.what());
  return {};
}

Figures layer_figures(const TensorFile& patterns) {
  const Sample all = sample_of(patterns), sharpest = sharpest_heads(all, 1);
  Figures figures = {draw_enlarged_head(
      {"sharpest_head", "The sharpest head: " + sharpest.heads[0].name(), ""}, sharpest)};
  const int64_t heads = patterns.tensors.at("patterns").size(1);
  for (auto first = all.heads.begin(); first != all.heads.end(); first += heads) {
    figures.push_back(draw_every_head(
        {fmt::format("layer_{}", first->layer), fmt::format("Layer {}", first->layer), ""},
        {all.tokens, {first, first + heads}}));
  }
  return figures;
}

}  // namespace clearhead::reporting
