#include <fmt/ranges.h>

#include <cmath>
#include <fstream>

#include "examples/track/checker/tensor_trial.hpp"

namespace track {
namespace {

constexpr int64_t letters = 128;  // the stories are ASCII
constexpr int64_t context = 24;

NamedTensors request_for(const ch::GPT& model, int64_t tile) {
  NamedTensors request = model.weights();
  request.insert({{"layers", whole(model.config().layers)},
                  {"heads", whole(model.config().heads)},
                  {"qk_norm", whole(model.config().qk_norm == ch::QKNormForm::rms ? 1 : 0)},
                  {"tile", whole(tile)}});
  return request;
}

void check_gpt(TensorTrial& t, int64_t layers, ch::QKNormForm form, int64_t tile) {
  const ch::GPT model(
      {.vocabulary = 7, .layers = layers, .width = 8, .heads = 2, .mlp = 5, .qk_norm = form});
  model.to(ch::DType::f64);
  for (const auto& [name, weight] : model.weights()) weight += t.normal(weight.shape()) / 2;
  const NamedTensors weights = model.weights();
  const Tensor ids = t.ids(7, {layers, 2 + layers}), logits = model.forward(ids);

  // The residual stream after each branch, which our model does not show by itself.
  Tensor x = ch::embedding(weights.at("embedding.table"), ids);
  Expected expected = {{"embedding", x}};
  ch::Pass pass;
  const ch::AttentionCall call = {
      {pass}, ch::rope_angles(ch::arange(ids.size(1)), 4, ch::DType::f64), {.causal = true}};
  for (int64_t layer = 0; layer < layers; ++layer) {
    const ch::Block& block = model.blocks()[layer];
    const std::string name = fmt::format("blocks.{}.", layer);
    expected.emplace_back(name + "attention",
                          x + block.attention().forward(
                                  ch::rms_norm(x, weights.at(name + "attention_norm.gain")), call));
    expected.emplace_back(name + "mlp", x = block.forward(x, call));
  }
  expected.emplace_back("logits", logits);

  NamedTensors request = request_for(model, tile);
  request.insert({{"ids", ids}, {"dlogits", t.normal(logits.shape())}});
  ch::backward(logits, {.cotangent = request["dlogits"]});
  for (const auto& [name, gradient] : model.gradients())
    expected.emplace_back("d(" + name + ")", gradient);
  t.expect("gpt", request, expected);
}

// Rounding grows as training goes on, so only the first steps are held to our own.
NamedTensors train_both(TensorTrial& t, const std::string& op, NamedTensors request,
                        const ch::CosineSchedule& schedule, const ch::Parameters& parameters,
                        const std::function<Tensor(const Tensor& windows)>& loss_of) {
  const std::string text = ch::generate_stories();
  ch::Tensors batches, ours;
  std::vector<double> rates;
  for (int64_t step = 0; step < schedule.steps; ++step) {
    batches.push_back(ch::random_sequences(text, 8, context + 1, t.key.fork("batch").fork(step)));
    rates.push_back(schedule.rate(step));
  }
  request.insert({{"windows", ch::stack(batches)},
                  {"rates", ch::tensor(rates, {schedule.steps}, ch::DType::f64)}});
  NamedTensors answer = t.ask(op, request, {.patience = 12});
  t.student.require(answer.contains("loss") && answer["loss"].shape() == ch::Shape{schedule.steps},
                    "it gave no losses");

  ch::AdamW optimizer(parameters);
  for (int64_t step = 0; step < 3; ++step) {
    const Tensor loss = loss_of(batches[step]);
    const std::string name = fmt::format("the loss of step {}", step + 1);
    t.compare({{name, ch::select(answer["loss"], 0, step)}}, {{name, loss}});
    optimizer.zero_grad();
    ch::backward(loss);
    optimizer.set_rate(rates[step]);
    optimizer.step();
  }
  answer["lr"] = request["rates"];
  return answer;
}

// A number or nested lists, in which JSON has null for what is not finite.
std::string json_of(const Tensor& x) {
  if (x.rank() == 0) return std::isfinite(x.item()) ? fmt::format("{}", x.item()) : "null";
  std::vector<std::string> rows(x.size(0));
  for (int64_t i = 0; i < x.size(0); ++i) rows[i] = json_of(ch::select(x, 0, i));
  return fmt::format("[{}]", fmt::join(rows, ", "));
}

// Writes the files of docs/files.md, for ./run report. Each metric has the steps as its first axis.
void write_run(const std::filesystem::path& folder, const NamedTensors& run,
               const std::string& settings) {
  if (folder.empty()) return;
  const int64_t steps = run.at("loss").size(0);
  std::string lines;
  for (int64_t step = 0; step < steps; ++step) {
    lines += fmt::format(R"({{"step": {})", step + 1);
    for (const char* name : {"lr", "loss", "max_logit", "entropy"}) {
      if (run.contains(name))
        lines += fmt::format(R"(, "{}": {})", name, json_of(ch::select(run.at(name), 0, step)));
    }
    lines += "}\n";
  }
  std::filesystem::create_directories(folder);
  for (const char* stale : {"report.html", "summary.json"}) std::filesystem::remove(folder / stale);
  const auto write = [&](const char* name, const std::string& text) {
    ch::require((std::ofstream(folder / name) << text << std::flush).good(), "cannot write in {}",
                folder.string());
  };
  write("run.json", fmt::format(R"({{"format": 2, {}}})", settings));
  write("metrics.jsonl", lines);
}

Tensor last_tenth(const Tensor& x) { return ch::slice(x, 0, x.size(0) * 9 / 10, x.size(0)); }

// On one line, and with ? for a character that a terminal cannot show.
std::string printable(const Tensor& ids) {
  std::string text;
  for (const double id : ids.to_vector())
    text += id == '\n' ? ' ' : id >= ' ' && id <= '~' ? static_cast<char>(id) : '?';
  return text;
}

struct Ending {
  double loss, max_logit;
};

// The student's GPT trains, and then continues a prompt.
Ending train_gpt(TensorTrial& t, ch::QKNormForm form, int64_t tile) {
  const ch::GPT model(
      {.vocabulary = letters, .layers = 2, .width = 32, .heads = 2, .mlp = 32, .qk_norm = form},
      t.key.below(1 << 30, 1));
  model.to(ch::DType::f64);
  NamedTensors request = request_for(model, tile);
  // The student's add_qk_norm must make the gains.
  std::erase_if(request, [](const auto& entry) { return entry.first.ends_with("_gain"); });
  std::vector<double> chances(64);
  for (size_t i = 0; i < chances.size(); ++i) chances[i] = t.key.fork("text").uniform(i);
  request.insert({{"prompt", wholes({'B', 'e', 'n', ' '})},
                  {"chances", ch::tensor(chances, {std::ssize(chances)}, ch::DType::f64)}});
  const ch::CosineSchedule schedule = {.peak = 0.1, .steps = 250, .warmup = 100};
  NamedTensors run = train_both(t, "train_gpt", request, schedule, model.parameters(),
                                [&](const Tensor& windows) { return model.loss(windows); });
  for (const char* name : {"max_logit", "entropy"}) {
    t.student.require(run.contains(name) && run[name].numel() == 4 * schedule.steps,
                      "each block must call gpt.attend once");
    run[name] = ch::reshape(run[name], {schedule.steps, 2, 2});
  }
  t.student.require(run.contains("text"), "it wrote no text");
  const Ending ending = {ch::mean(last_tenth(run["loss"])).item(),
                         ch::amax(last_tenth(run["max_logit"])).item()};
  fmt::print(
      "          {} QK-Norm, at the learning rate {}, your GPT ends with a loss of {:.2f},\n"
      "          logits up to {:.0f} and an entropy of {:.2f}. It writes:\n            {}\n",
      form == ch::QKNormForm::none ? "Without" : "With", schedule.peak, ending.loss,
      ending.max_logit, ch::mean(last_tenth(run["entropy"])).item(), printable(run["text"]));
  write_run(
      t.run_folder, run,
      fmt::format(R"("layers": 2, "lr": {}, "qk_norm": "{}")", schedule.peak, ch::name_of(form)));
  return ending;
}

void require_collapsed(TensorTrial& t, int64_t tile) {
  t.student.require(train_gpt(t, ch::QKNormForm::none, tile).max_logit > 500,
                    "without QK-Norm, the logits should pass 500");
}

void require_saved(TensorTrial& t, int64_t tile) {
  const Ending ending = train_gpt(t, ch::QKNormForm::rms, tile);
  t.student.require(ending.max_logit < 200 && ending.loss < 1.2,
                    "with QK-Norm, the logits should stay under 200, and the loss end under 1.2");
}

void check_adamw(TensorTrial& t, const std::vector<double>& scales, double decay) {
  const Tensor matrix = t.normal({1, 2}), vector = t.normal({2});
  const NamedTensors answer =
      t.ask("adamw", {{"matrix", matrix},
                      {"vector", vector},
                      {"decay", ch::full({}, decay, ch::DType::f64)},
                      {"scales", ch::tensor(scales, {std::ssize(scales)}, ch::DType::f64)}});
  ch::AdamW optimizer({matrix.set_requires_grad(), vector.set_requires_grad()},
                      {.rate = 0.1, .weight_decay = decay});
  for (const double scale : scales) {
    optimizer.zero_grad();
    ch::backward((ch::sum(matrix * matrix) + ch::sum(vector * vector)) * (scale / 2));
    optimizer.step();
  }
  t.compare(answer, {{"matrix", matrix}, {"vector", vector}});
}

void check_the_first_step(TensorTrial t) {
  for (const double scale : {1.0, 1e-8}) check_adamw(t, {scale}, 0);
}

void check_later_steps(TensorTrial t) {
  check_adamw(t, {1, -3}, 0);
  check_adamw(t, {1, 100, 0, -0.01, 2}, 0);
}

void check_weight_decay(TensorTrial t) { check_adamw(t, {1, 2}, 0.5); }

void check_a_bigram_model_learns(TensorTrial t) {
  const Tensor table = (t.normal({letters, letters}) / 100).set_requires_grad();
  const NamedTensors run =
      train_both(t, "train_bigram", {{"table", table}}, {.peak = 0.3, .steps = 100}, {table},
                 [&](const Tensor& windows) {
                   return ch::cross_entropy(ch::embedding(table, ch::slice(windows, 1, 0, -1)),
                                            ch::slice(windows, 1, 1, windows.size(1)));
                 });
  const double loss = ch::mean(last_tenth(run.at("loss"))).item();
  fmt::print("          Your bigram model ends with a loss of {:.2f}.\n", loss);
  write_run(t.run_folder, {{"loss", run.at("loss")}, {"lr", run.at("lr")}}, R"("lr": 0.3)");
  t.student.require(loss < 2, "the loss should end under 2");
}

void check_one_block(TensorTrial t) { check_gpt(t, 1, ch::QKNormForm::none, 0); }

void check_three_blocks(TensorTrial t) { check_gpt(t, 3, ch::QKNormForm::none, 0); }

void check_it_collapses(TensorTrial t) { require_collapsed(t, 0); }

void check_a_gpt_with_qk_norm(TensorTrial t) {
  for (const int64_t layers : {1, 2}) check_gpt(t, layers, ch::QKNormForm::rms, 0);
}

void check_the_bound(TensorTrial t) {
  const ch::GPT model({.layers = 1, .width = 4, .heads = 1});
  model.to(ch::DType::f64);
  const NamedTensors weights = model.weights();
  const Tensor q_gain = weights.at("blocks.0.attention.qk_norm.q_gain"),
               k_gain = weights.at("blocks.0.attention.qk_norm.k_gain");
  for (const double sign : {1, -1}) {
    ch::assign(q_gain, ch::abs(t.normal({4})) * sign);
    ch::assign(k_gain, 1 / ch::abs(q_gain));
    t.expect("logit_bound", {{"q_gain", q_gain}, {"k_gain", k_gain}},
             {{"y", ch::reshape(model.logit_bound(), {})}});
  }
}

void check_it_is_saved(TensorTrial t) { require_saved(t, 0); }

void check_tiles_in_the_gpt(TensorTrial t) { check_gpt(t, 2, ch::QKNormForm::rms, 3); }

// The track ends with the two models' texts, one above the other.
void check_it_trains_with_tiles(TensorTrial t) {
  require_collapsed(t, 12);
  require_saved(t, 12);
}

}  // namespace

std::vector<Check> training_checks() {
  return {
      {7, "the first step",
       "with the bias correction, the first step is the rate itself; eps goes outside the root",
       check_the_first_step},
      {7, "later steps",
       "keep m and v as they were before the correction, and count steps and not weights",
       check_later_steps},
      {7, "weight decay", "shrink the weight itself, before the update, and only if it is a matrix",
       check_weight_decay},
      {7, "a bigram model learns",
       "if only the first step is right, the last step's gradients were not cleared",
       check_a_bigram_model_learns},
      {10, "one block",
       "a branch reads the normalised stream and adds to the stream itself; v does not turn",
       check_one_block},
      {10, "three blocks", "each block has weights of its own, and the table is used at both ends",
       check_three_blocks},
      {10, "it collapses", "this model is meant to fail: nothing should limit q or k yet",
       check_it_collapses},
      {11, "a GPT with QK-Norm",
       "normalise each head, before RoPE, with the very tensors that are in gpt.weights",
       check_a_gpt_with_qk_norm},
      {11, "the bound",
       "a gain may be negative, and RoPE lets any channel of q meet another channel of k",
       check_the_bound},
      {11, "it is saved", "the gains start at 1, and must be in gpt.weights to be trained",
       check_it_is_saved},
      {12, "tiles in the GPT", "q, k and v come as transposed views here", check_tiles_in_the_gpt},
      {12, "it trains with tiles", "the backward pass must keep its own copies of what it needs",
       check_it_trains_with_tiles},
  };
}

}  // namespace track
