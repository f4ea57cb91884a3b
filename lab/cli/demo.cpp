#include <algorithm>
#include <cmath>

#include "autograd/ops.hpp"
#include "lab/cli/demo_quiz.hpp"
#include "lab/cli/stop_signal.hpp"
#include "lab/cli/terminal.hpp"
#include "lab/cli/verbs.hpp"
#include "lab/report/report.hpp"
#include "lab/runs/run_folder.hpp"
#include "lab/support/json_file.hpp"

namespace clearhead::cli {
namespace {

struct DemoRun {
  StepSeries loss, max_logit, entropy;
  RunSummary summary;
  Quiz quiz;
};

DemoRun run_one(RunSetup settings, QKNormForm form, const OutputFolder& out) {
  settings.model.qk_norm = form;
  const std::string name = form == QKNormForm::none ? "without QK-Norm" : "with QK-Norm";
  DemoRun run = {{name, {}}, {name, {}}, {name, {}}, {}, {}};
  Trainer trainer(settings.with_data());
  const StepObserver progress = progress_display(fmt::format("{:<15}", name), settings.steps);
  const auto observe = [&](int64_t step, const Measurements& measured) {
    run.loss.values.push_back(measured.at("loss").item());
    run.max_logit.values.push_back(amax(measured.at("max_logit")).item());
    run.entropy.values.push_back(mean(measured.at("entropy")).item());
    progress(step, measured);
  };
  run.summary = out.naming_errors([&] {
    return train_into(out / name_of(form), trainer,
                      {.should_stop = [](int64_t) { return stop_was_asked(); },
                       .observer = observe,
                       .write_page = write_own_report});
  });
  if (run.summary.status == RunStatus::interrupted) {
    end_progress();
    throw Failure(
        fmt::format("stopped, and saved after step {}. To go on: ./run train --resume --out {}",
                    run.summary.steps, shell_word(out.named(out / name_of(form)))));
  }
  if (!run.summary.diverged()) run.quiz = take_quiz(trainer.text()->gpt());
  return run;
}

// The fair question is whether QK-Norm is needed, or only a lower rate.
double accuracy_at_lower_rate(RunSetup settings) {
  settings.model.qk_norm = QKNormForm::none;
  Trainer trainer(settings.with_data());
  const RunSummary summary =
      train(trainer, progress_display(fmt::format("{:<15}", "without, slower"), settings.steps),
            [](int64_t) { return stop_was_asked(); });
  if (summary.status == RunStatus::interrupted) throw Failure("stopped; the two runs are saved");
  return summary.diverged() ? 0 : take_quiz(trainer.text()->gpt()).accuracy;
}

std::string lower_rate_verdict(double rate, double accuracy) {
  return fmt::format(
      "At the lower learning rate {:g}, the model without QK-Norm gets {:.0f}% right{}.", rate,
      100 * accuracy,
      accuracy >= 0.9
          ? ", so a lower learning rate saves it too: QK-Norm makes the learning rate matter less"
      : accuracy >= 0.3 ? ", so a lower learning rate helps it too"
                        : "");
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
  return collapsed
             ? "Next, test what is often said about all this, or build it yourself:\n  ./run "
               "claims\n  ./run lesson 1\n"
             : fmt::format("Next, push the model without QK-Norm harder:\n  ./run demo --lr {:g}\n",
                           rate * 10);
}

void show(const DemoRun& without, const DemoRun& with, const std::string& explanation) {
  print_result("\n");
  draw_chart(stdout, "Loss, in nats a byte", {without.loss, with.loss}, false);
  draw_chart(stdout, "Largest attention logit (log scale)", {without.max_logit, with.max_logit},
             true);
  draw_chart(stdout, "Entropy of attention, in nats", {without.entropy, with.entropy}, false);
  const Quiz& asked = with.summary.diverged() ? without.quiz : with.quiz;
  print_result("The question: \"{}\", and the right answer is {}.\n", asked.question,
               asked.right_answer);
  for (const DemoRun* run : {&without, &with}) {
    if (run->summary.diverged()) continue;
    std::string answer = run->quiz.answer;
    std::replace(answer.begin(), answer.end(), '\n', ' ');
    print_result("  The model {:<15} says {}, and gets {:.0f}% of 200 new questions right.\n",
                 run->loss.name, answer, 100 * run->quiz.accuracy);
  }
  if (!with.summary.diverged()) {
    print_result(
        "\nWith QK-Norm, head {} of layer {} gives {:.0f}% of its weight to the digit to "
        "copy:\n{}\n",
        asked.head, asked.layer, 100 * asked.weight_on_digit, asked.gaze);
  }
  print_result("{}\n", wrapped(explanation));
}

}  // namespace

ExitStatus demo(Invocation& call) {
  std::string out = unused_folder("demo");
  RunSetup settings;
  settings.lr = 0.1;
  settings.steps = 300;
  settings.model = {.layers = 1, .width = 128, .heads = 8, .mlp = 64, .context = 64};
  settings.batch = 32;
  settings.schedule = ScheduleKind::linear;
  settings.stories = Stories::copy;
  settings.eval_windows = 256;
  Settings table = {text_setting("out", out, "DIR", "Directory to write the two runs to")};
  for (const Setting& setting : settings.table()) {
    if (setting.name == "steps" || setting.name == "lr" || setting.name == "seed" ||
        setting.name == "dtype") {
      table.push_back(setting);
      table.back().help = setting.help.substr(0, setting.help.find("; with --init"));
    }
  }
  append(table, settings.machine.table());
  call.parse(table);
  call.refuse_idle(settings.machine.idle_flags(settings.dtype == Precision::f32));
  settings.warmup = settings.steps / 6;  // with less, some seeds never find the digits to copy
  require_unused(out);
  settings.machine.apply();
  warn_of_slow_bf16(settings);

  const OutputFolder folder(out);
  catch_stop_signals();
  print_note("{}\n",
             wrapped(fmt::format("Two tiny GPTs will learn to copy a number, from the same weights "
                                 "and batches, at the learning rate {}. "
                                 "One of them normalises its queries and keys.",
                                 settings.lr)));
  const DemoRun without = run_one(settings, QKNormForm::none, folder);
  const DemoRun with = run_one(settings, QKNormForm::rms, folder);
  write_own_report(folder.path());
  settings.lr /= 10;
  const double slower = accuracy_at_lower_rate(settings);
  const std::string explanation =
      fmt::format("{} {} {} {}", what_happened_to(without, "Without QK-Norm"),
                  what_happened_to(with, "With it"), comparison(without.summary, with.summary),
                  lower_rate_verdict(settings.lr, slower));
  if (call.json) {
    Json result = {{"out", out},
                   {"none", without.summary.to_json()},
                   {"rms", with.summary.to_json()},
                   {"accuracy", {{"none", without.quiz.accuracy}, {"rms", with.quiz.accuracy}}},
                   {"question", with.quiz.question},
                   {"lower_rate", {{"lr", settings.lr}, {"accuracy", slower}}},
                   {"explanation", explanation}};
    result["none"]["sample"] = without.quiz.answer;
    result["rms"]["sample"] = with.quiz.answer;
    fmt::print("{}", json_line(result));
  } else {
    show(without, with, explanation);
    print_result("There is more, with where each head looks, in {}/report.html\n\n{}", out,
                 next_step(without, 10 * settings.lr));
  }
  return done;
}

}  // namespace clearhead::cli
