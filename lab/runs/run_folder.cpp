#include "lab/runs/run_folder.hpp"

#include <fmt/ranges.h>

#include "lab/inference/patterns.hpp"
#include "lab/records/diagnosis.hpp"
#include "lab/records/events.hpp"
#include "lab/records/metrics.hpp"
#include "lab/runs/changed_model.hpp"
#include "lab/runs/run_record.hpp"
#include "lab/support/json_file.hpp"
#include "lab/training/checkpoint.hpp"

namespace clearhead {
namespace {

namespace fs = std::filesystem;

constexpr int64_t nothing_to_do = -1;
constexpr const char* resume_advice = ", or continue it with --resume";

std::string first_few(const std::vector<std::string>& names) {
  const auto shown = std::span(names).first(std::min<size_t>(names.size(), 8));
  return fmt::format(
      "{}{}.", fmt::join(shown, ", "),
      shown.size() < names.size() ? fmt::format(" and {} more", names.size() - shown.size()) : "");
}

// One call of train_into. Whenever it is cut off, the files on the disk agree: run.json comes
// before any metrics, a step's metrics before its checkpoint, and summary.json after both.
class FolderRun {
 public:
  FolderRun(fs::path folder, Trainer& trainer, const RunOptions& options)
      : folder_(std::move(folder)),
        trainer_(trainer),
        options_(options),
        record_(describe_run(trainer.settings())) {
    for (const Stack* stack : trainer.stacks()) {
      for (const Stack::Attention& attention : stack->attentions()) {
        if (!settings().is_text()) record_["attention_layers"].push_back(attention.name);
      }
    }
  }

  RunSummary run() {
    const bool continues = options_.resume && holds_run(folder_);
    if (!continues) require_unused(folder_, holds_run(folder_) ? resume_advice : "");
    if (!continues && !options_.fork.empty()) inherit(options_.fork, options_.fork_checkpoint);
    if (!continues && options_.fork.empty()) initialise();
    const OutputFolder& opened = opened_.emplace(folder_);
    const fs::path name = std::exchange(folder_, opened.path());
    RunSummary summary = opened.naming_errors([&] {
      if (continues) return resume();
      require_unused(folder_);  // again, now that no one else can take it
      return train_on(0);
    });
    if (opened.name() != name)
      note(fmt::format("{} was moved, and the run is in {}.", name.string(), opened.name()));
    return summary;
  }

 private:
  const RunSetup& settings() const { return trainer_.settings(); }
  void note(const std::string& text) const { options_.note(opened_ ? opened_->named(text) : text); }

  RunSummary resume() {
    require_same_run();
    if (fs::exists(folder_ / "model")) {
      const std::string damage = repair_checkpoint(folder_ / "model", trainer_);
      if (!damage.empty()) note(fmt::format("{}. It has been written again.", damage));
    }
    const std::optional<RunSummary> earlier =
        summary_if_whole(folder_, [this](const std::string& text) { note(text); });
    if (earlier && earlier->status != RunStatus::interrupted) {
      note("This run has already ended.");
      share_checkpoint(trainer_, nothing_to_do);
      if (!fs::exists(folder_ / "report.html")) options_.write_page(folder_);
      return *earlier;
    }
    restore();
    return train_on(earlier ? earlier->seconds : 0);
  }

  void inherit(const fs::path& parent, const std::string& checkpoint) {
    const Json before = read_whole_run(parent, settings().plugins);
    const std::string resized = changes(before, record_, {Effect::sizes});
    require(resized.empty(), "a fork keeps its parent's weights, so it cannot change {}", resized);
    require(fs::exists(parent / checkpoint), "the run in {} has saved no checkpoint to fork",
            parent.string());
    const Inheritance found = inherit_checkpoint(parent / checkpoint, trainer_);
    for (const auto& [flag, value] : settings().task_flags) {
      const bool has_changed =
          before.value(json_key(flag), Json()) != record_.value(json_key(flag), Json());
      for (const std::string& name : found.fresh)
        require(
            settings().is_text() || !has_changed || std::ranges::count(found.dropped, name) == 0,
            "a fork keeps its parent's weights, and with another --{} the weight {} would not fit",
            flag, name);
    }
    require(found.steps_done < settings().steps,
            "{} has already taken {} steps; give the fork more with --steps, or fork a run that "
            "--stop-after has stopped",
            parent.string(), found.steps_done);
    steps_done_ = found.steps_done;
    record_["forked_from"] = {{"dir", fs::absolute(parent).string()}, {"steps", steps_done_}};
    if (checkpoint != "model") record_["forked_from"]["checkpoint"] = checkpoint;

    const std::string changed = changes(before, record_, {Effect::recipe});
    note(fmt::format("Forking {} after step {}, and changing {}.", parent.string(), steps_done_,
                     changed.empty() ? "nothing" : changed));
    announce(found, parent / checkpoint);
  }

  void initialise() const {
    if (settings().initial_config)
      announce(trainer_.text()->started().inherited, settings().initial_folder);
  }

  void announce(const Inheritance& found, const fs::path& source) const {
    if (!found.fresh.empty()) note("Starting afresh: " + first_few(found.fresh));
    if (!found.dropped.empty()) note("Left behind: " + first_few(found.dropped));
    weigh_change(source, trainer_, options_.warn ? options_.warn : options_.note);
  }

  void require_same_run() {
    const Json before = read_whole_run(folder_, settings().plugins);
    const std::string changed = changes(before, record_, {Effect::recipe, Effect::sizes});
    require(
        changed.empty(),
        "resuming {} would change {}; to go on from it with changes, use --fork and another --out",
        folder_.string(), changed);
    if (const std::string moved = changes(before, record_, {Effect::logistics}); !moved.empty()) {
      note(fmt::format("Changing {}.", moved));
    }
    had_events_ = before.value("tensorboard", false) && fs::exists(folder_ / "tensorboard");
    if (before.contains("forked_from")) record_["forked_from"] = before.at("forked_from");
  }

  void restore() {
    for (const fs::path& left :
         std::vector<fs::path>(fs::recursive_directory_iterator(folder_), {})) {
      if (left.extension() == ".partial") fs::remove_all(left);  // by a kill in mid-save
    }
    if (fs::exists(folder_ / "model")) {
      saved_steps_ = steps_done_ = restore_checkpoint(folder_ / "model", trainer_);
      require(steps_done_ <= settings().steps, "the checkpoint in {} is past the run's last step",
              folder_.string());
      remove_stale_states(folder_ / "model", steps_done_);
      note(fmt::format("Resuming after step {}.", steps_done_));
    } else if (record_.contains("forked_from")) {
      const Json origin = record_["forked_from"];
      const auto [parent, checkpoint] = reading((folder_ / "run.json").string(), [&] {
        return std::pair(origin.at("dir").get<std::string>(), origin.value("checkpoint", "model"));
      });
      inherit(parent, checkpoint);
    } else {
      note("Nothing was saved yet, so the run starts from the beginning.");
      initialise();
    }
  }

  RunSummary train_on(double earlier_seconds) {
    share_checkpoint(trainer_, steps_done_);
    write_json(folder_ / "run.json", record_);
    fs::remove(folder_ / "summary.json");
    fs::remove(folder_ / "report.html");
    MetricsLog metrics(folder_ / "metrics.jsonl", steps_done_);
    if (const std::string gap = missing_lines(steps_done_, metrics.lines()); !gap.empty())
      note(gap);
    if (record_.contains("forked_from")) save(metrics, steps_done_);

    std::optional<EventFile> events;
    if (settings().tensorboard)
      events.emplace(folder_ / "tensorboard", folder_ / "metrics.jsonl",
                     had_events_ ? steps_done_ + 1 : 0);

    const auto observe = [&](int64_t step, const Measurements& measured) {
      const Json line = metrics.append(step, measured);
      if (events) events->append(line);
      if (Trainer::stepped(measured) && is_due(step, settings().keep_every) && has_finite_weights())
        save_checkpoint(folder_ / fmt::format("checkpoint-{}", step), trainer_, step);
      if (Trainer::stepped(measured) && is_due(step, settings().save_every)) save(metrics, step);
      if (options_.observer) options_.observer(step, measured);
    };
    RunSummary summary = train(trainer_, observe, options_.should_stop, steps_done_);
    // A checkpoint from before the trouble is worth more than the weights that met it.
    if (!summary.diverged() || !saved_steps_) save(metrics, summary.steps);

    summary.seconds += earlier_seconds;
    diagnose(summary);
    if (const std::string gap = missing_lines(summary.steps, metrics.lines()); !gap.empty())
      summary.diagnosis.push_back(gap);
    write_patterns();
    write_json(folder_ / "summary.json", summary.to_json());
    options_.write_page(folder_);
    return summary;
  }

  // Where each head looks in the first validation example.
  void write_patterns() const {
    const Tensors example = trainer_.task().validation_batch(0, 1);
    TensorFile patterns =
        trainer_.text() != nullptr
            ? sample_patterns(trainer_.text()->gpt(), example[0], settings().tokens)
            : sample_patterns(trainer_.task(), example, settings().machine.device);
    if (settings().is_text() && !settings().has_tokenizer())
      patterns.metadata.clear();  // then the ids stand for the tokens
    if (!patterns.tensors.empty()) write_safetensors(folder_ / "patterns.safetensors", patterns);
  }

  std::string missing_lines(int64_t steps, int64_t lines) const {
    const int64_t own_steps =
        steps -
        (record_.contains("forked_from") ? record_["forked_from"].value("steps", int64_t{0}) : 0);
    if (lines >= own_steps) return "";
    return fmt::format(
        "metrics.jsonl was damaged: {} of its lines are missing. The weights are not affected.",
        own_steps - lines);
  }

  bool has_finite_weights() const { return first_not_finite(trainer_.model().weights()).empty(); }

  void save(MetricsLog& metrics, int64_t steps) {
    if (saved_steps_ == steps || !has_finite_weights()) return;
    metrics.sync();
    save_checkpoint(folder_ / "model", trainer_, steps);
    saved_steps_ = steps;
  }

  // From the file, so that the steps before a resumption count too.
  void diagnose(RunSummary& summary) const {
    Diagnosis diagnosis(record_);
    read_metrics(folder_ / "metrics.jsonl", [&](const Json& line) {
      if (line.at("step") == 1) {
        summary.initial_loss = number_or_nan(line.at("loss"));
        summary.initial_val_loss = number_entry(line, "initial_val_loss");
      }
      diagnosis.observe(line);
      return true;
    });
    for (const std::string& sentence : diagnosis.sentences()) summary.diagnosis.push_back(sentence);
    if (!summary.diverged()) return;
    summary.diagnosis.push_back(
        saved_steps_ ? fmt::format("The checkpoint is from after step {}.", *saved_steps_)
                     : "There were no finite weights to save.");
  }

  fs::path folder_;
  Trainer& trainer_;
  const RunOptions& options_;
  Json record_;
  std::optional<OutputFolder> opened_;
  bool had_events_ = false;
  int64_t steps_done_ = 0;
  std::optional<int64_t> saved_steps_;
};

}  // namespace

RunSummary train_into(const fs::path& folder, Trainer& trainer, const RunOptions& options) {
  require_same_on_every_rank(trainer.ranks(), {describe_run(trainer.settings())});
  if (trainer.ranks().leads()) return FolderRun(folder, trainer, options).run();
  const int64_t steps_done = share_checkpoint(trainer, 0);
  return steps_done == nothing_to_do ? RunSummary()
                                     : train(trainer, {}, options.should_stop, steps_done);
}

std::optional<RunSummary> summary_if_whole(
    const fs::path& folder, const std::function<void(const std::string&)>& note) try {
  return read_summary(folder);
} catch (const InputError& error) {
  if (note) note(fmt::format("{}. It will be written again.", error.what()));
  return std::nullopt;
}

}  // namespace clearhead
