#include <algorithm>
#include <cmath>

#include "autograd/ops.hpp"
#include "lab/cli/stop_signal.hpp"
#include "lab/cli/terminal.hpp"
#include "lab/cli/verbs.hpp"
#include "lab/inference/generate.hpp"
#include "lab/report/report.hpp"
#include "lab/runs/run_folder.hpp"
#include "lab/support/json_file.hpp"

namespace clearhead::cli {
namespace {

constexpr const char* story_start = "Ben found the blue map. Ada took the old pen. The ";

struct DemoRun {
  StepSeries loss, max_logit, entropy;
  RunSummary summary;
  std::string sample;
};

DemoRun run_one(RunSetup settings, QKNormForm form, const Corpus& corpus,
                const std::filesystem::path& out) {
  settings.model.qk_norm = form;
  const std::string name = form == QKNormForm::none ? "without QK-Norm" : "with QK-Norm";
  DemoRun run = {{name, {}}, {name, {}}, {name, {}}, {}, ""};
  Trainer trainer(settings);
  const StepObserver progress = progress_display(fmt::format("{:<15}", name), settings.steps);
  const auto observe = [&](int64_t step, const Measurements& measured) {
    run.loss.values.push_back(measured.at("loss").item());
    run.max_logit.values.push_back(amax(measured.at("max_logit")).item());
    run.entropy.values.push_back(mean(measured.at("entropy")).item());
    progress(step, measured);
  };
  run.summary = train_into(out / name_of(form), trainer, corpus,
                           {.should_stop = [](int64_t) { return stop_was_asked(); },
                            .observer = observe,
                            .write_page = write_own_report});
  if (run.summary.status == RunStatus::interrupted) {
    end_progress();
    throw Failure(
        fmt::format("stopped, and saved after step {}. To go on: ./run train --resume --out {}",
                    run.summary.steps, shell_word(out / name_of(form))));
  }
  if (!run.summary.diverged())
    run.sample =
        generate_text(trainer.model(), story_start, {.max_tokens = 76, .temperature = 0.5});
  return run;
}

std::string what_happened_to(const DemoRun& run, std::string_view subject) {
  if (run.summary.diverged())
    return fmt::format("{}, training stopped being finite after {} steps.", subject,
                       run.summary.steps);
  const double keys = std::exp(run.summary.entropy);
  return fmt::format(
      "{}, the largest attention logit went from {} to {}, and the entropy of attention from "
      "{:.2f} "
      "to {:.2f} nats: a query now spreads its weight over about {:.1f} keys{}.",
      subject, readable(run.max_logit.values[0]), readable(run.summary.max_logit),
      run.entropy.values[0], run.summary.entropy, keys,
      keys < 1.3 ? ". The softmax has saturated, and a saturated softmax passes almost no "
                   "gradient, so the heads can no longer learn where to look"
                 : "");
}

std::string comparison(const RunSummary& without, const RunSummary& with) {
  if (without.diverged() || with.diverged())
    return "A run that diverged has no held-out loss to compare.";
  const double gain = without.val_loss - with.val_loss;
  return fmt::format("On held-out text the loss is {:.2f} without QK-Norm and {:.2f} with it: {}.",
                     without.val_loss, with.val_loss,
                     std::abs(gain) < 0.05
                         ? "about the same"
                         : fmt::format("QK-Norm {} by {:.2f} nats a byte",
                                       gain > 0 ? "wins" : "loses", std::abs(gain)));
}

// runs/NAME, or else runs/NAME-2, and so on.
std::string unused_folder(const std::string& name) {
  std::string folder = "runs/" + name;
  for (int number = 2; std::filesystem::exists(folder); ++number)
    folder = fmt::format("runs/{}-{}", name, number);
  return folder;
}

std::string next_step(const DemoRun& without, double rate) {
  const bool collapsed = without.summary.diverged() || without.summary.max_logit > 1000;
  return wrapped(collapsed ? "Next, see whether a lower rate saves the model without QK-Norm, or "
                             "test what is often said about all this:"
                           : "Next, push the model without QK-Norm harder, or test what is often "
                             "said about all this:") +
         fmt::format("\n  ./run train --qk-norm none --lr {:g} --out {}\n  ./run claims\n",
                     collapsed ? rate / 100 : rate * 10,
                     unused_folder(collapsed ? "gentler" : "harder"));
}

void show(const DemoRun& without, const DemoRun& with, const std::string& explanation) {
  print_result("\n");
  draw_chart(stdout, "Loss, in nats a byte", {without.loss, with.loss}, false);
  draw_chart(stdout, "Largest attention logit (log scale)", {without.max_logit, with.max_logit},
             true);
  draw_chart(stdout, "Entropy of attention, in nats", {without.entropy, with.entropy}, false);
  for (const DemoRun* run : {&without, &with}) {
    if (run->summary.diverged()) continue;
    std::string text = fmt::format("  {}|{}", story_start, printable(run->sample));
    for (size_t at = 0; (at = text.find('\n', at)) != std::string::npos;) text.insert(++at, "  ");
    print_result("The model {} continues from the |:\n{}\n\n", run->loss.name, text);
  }
  print_result("{}\n", wrapped(explanation));
}

}  // namespace

ExitStatus demo(Invocation& call) {
  std::string out = unused_folder("demo");
  RunSetup settings;
  settings.lr = 0.1;
  settings.steps = 300;
  Settings table = {text_setting("out", out, "DIR", "where to write the two runs")};
  for (const Setting& setting : settings.table()) {
    if (setting.name == "steps" || setting.name == "lr" || setting.name == "seed" ||
        setting.name == "dtype") {
      table.push_back(setting);
    }
  }
  append(table, settings.machine.table());
  call.parse(table);
  require_unused(out);
  settings.machine.apply();
  warn_of_slow_bf16(settings);

  catch_stop_signals();
  const Corpus corpus = load_corpus({}, settings.encoding, settings.resolved().model.context);
  print_note("{}\n",
             wrapped(fmt::format("Two tiny GPTs will learn short stories, from the same weights "
                                 "and batches, at the learning rate {}. "
                                 "One of them normalises its queries and keys.",
                                 settings.lr)));
  const DemoRun without = run_one(settings, QKNormForm::none, corpus, out);
  const DemoRun with = run_one(settings, QKNormForm::rms, corpus, out);
  write_report({out}, out + "/report.html");
  const std::string explanation =
      fmt::format("{} {} {}", what_happened_to(without, "Without QK-Norm"),
                  what_happened_to(with, "With it"), comparison(without.summary, with.summary));
  if (call.json) {
    Json result = {{"out", out},
                   {"none", without.summary.to_json()},
                   {"rms", with.summary.to_json()},
                   {"explanation", explanation}};
    result["none"]["sample"] = without.sample;
    result["rms"]["sample"] = with.sample;
    fmt::print("{}", json_line(result));
  } else {
    show(without, with, explanation);
    print_result("There is more, with where each head looks, in {}/report.html\n\n{}", out,
                 next_step(without, settings.lr));
  }
  return done;
}

}  // namespace clearhead::cli
