#include <fmt/ranges.h>
#include "lab/cli/model_settings.hpp"
#include "lab/cli/terminal.hpp"
#include "lab/cli/verbs.hpp"
#include "lab/data/documents.hpp"
#include "lab/inference/text_loss.hpp"
#include "lab/models/side_files.hpp"
#include "lab/records/evaluations.hpp"
#include "lab/records/results.hpp"
#include "lab/report/report.hpp"
#include "lab/runs/idle_flags.hpp"
#include "lab/runs/run_record.hpp"
#include "lab/support/json_file.hpp"
#include "lab/training/checkpoint.hpp"

namespace clearhead::cli {
namespace {

namespace fs = std::filesystem;

// The scores are still worth printing if the run is someone else's, and cannot be written to.
void if_writable(const std::function<void()>& write) try {
  write();
} catch (const std::exception& error) {
  print_note("The report will not show these results: {}\n", error.what());
}

// Gives a row of results for each sequence length.
class Evaluator {
 public:
  explicit Evaluator(Invocation& call) : call_(call) {
    Settings table = {
        text_setting("MODEL", name, "",
                     "A model directory, a name in your Hugging Face cache, a run, a checkpoint-N "
                     "in one, or a sweep")
            .required(),
        list_setting(
            "data", data_, "FILE...",
            "Files or folders to score, all of which are read (default: the run's validation set)"),
        text_setting("context", lengths_, "N,N...",
                     "Sequence lengths, with a row of results for each (default: the run's, or the "
                     "model's up to 2,048)")};
    table.back().takes_commas = true;
    append(table,
           reading_settings(encoding_, options_.format, options_.text_field, options_.token_type));
    append(table, language_settings(source_lang_, target_lang_));
    append(table, task_flags_.table());
    append(table, source_.machine_table());
    call.parse(table);
    contexts_ = whole_numbers("context", lengths_, a_size);
    IdleFlags idle = idle_reading_flags(files_at(data_), options_.format);
    idle.merge(source_.machine.idle_flags(source_.dtype == Precision::f32));
    if (data_.empty()) idle["tokenizer"] = "a run's validation set is read with its own tokenizer";
    call.refuse_idle(idle);
  }

  // A run keeps its results, for its report.
  std::vector<Json> rows_for(const fs::path& named) {
    const std::vector<Json> rows = evaluate(named);
    std::vector<std::string> data;
    for (const std::string& path : data_) data.push_back(fs::absolute(path).lexically_normal());
    const bool is_as_trained =
        !rows[0].contains("flags") && source_.dtype == Precision::f32 && source_.tokenizer.empty();
    if (holds_run(named) && rows[0].contains("context") && is_as_trained)
      if_writable([&] { record_evaluation(named, data, rows); });
    return rows;
  }

  std::vector<Json> evaluate(const fs::path& named) {
    const fs::path run = run_around(named);
    if (run.empty()) return of_text(named, {});
    const bool is_text = read_run(run).value("task", Json(text_task)) == text_task;
    if (is_text && !data_.empty()) return of_text(named, {});
    RunSetup setup = read_run_setup(run, call_.plugins);
    require(!is_text || fs::exists(run / "model"), "the run in {} has saved no model",
            run.string());
    if (is_text) return of_text(named, with_own_data(setup, run));
    return of_task(run == named ? run / "model" : named, setup, run);
  }

  std::string name;

 private:
  RunSetup with_own_data(const RunSetup& setup, const fs::path& run) {
    for (const std::vector<std::string>* paths : {&setup.data, &setup.val_data}) {
      for (const std::string& path : *paths)
        require(fs::exists(path),
                "cannot read {}, which the run was reading; name the files to score with --data",
                path);
    }
    // A sweep's runs usually share their text.
    const Json hash = read_run(run).value("data_hash", Json()), key = {hash, setup.source_hash};
    RunSetup loaded = setup.with_data(key == text_key_ ? text_ : std::nullopt);
    require(hash == loaded.data_hash,
            "the data of the run in {} has changed; name the files to score with --data",
            run.string());
    text_key_ = key;
    text_ = loaded.held_text;
    return loaded;
  }

  std::vector<Json> of_text(const fs::path& named, const std::optional<RunSetup>& run) {
    IdleFlags idle = task_flags_.idle_for(text_task);
    idle["source-lang"] = idle["target-lang"] = "it is for a run of --task translate";
    call_.refuse_idle(idle);
    const fs::path folder = find_model(named);
    require(run || !data_.empty(), "{} is not a run, so it has no validation set; give --data",
            named.string());
    source_.name = folder;
    const GPT model = source_.load(call_.plugins);
    const GPTConfig& config = model.config();
    const bool has_tokenizer =
        run ? run->has_tokenizer()
            : !source_.tokenizer.empty() || fs::exists(folder / "tokenizer.json") ||
                  format_of(files_at(data_)[0], options_.format) != DataFormat::tokens;
    const Tokenizer tokenizer = run             ? run->tokens
                                : has_tokenizer ? source_.tokenizer_for(folder)
                                                : Tokenizer();
    options_.end_token = run ? run->end_token() : source_.end_token_for(tokenizer, folder);
    options_.vocabulary = config.vocabulary;
    if (const Json key = {tokenizer.json(), config.vocabulary}; !run && key != text_key_) {
      text_ = load_text_to_score(data_, encoding_, tokenizer, options_);
      text_key_ = key;
    }
    const Corpus& corpus = text_.value();
    const int64_t first = corpus.training_size(), all = corpus.size() - first - 1;
    require(all > 0, "{} has {} tokens, and a loss needs at least 2",
            fmt::format("{}", fmt::join(data_, " with ")), corpus.size());

    std::vector<Json> rows;
    const int64_t usual = run ? run->model.context : std::min<int64_t>(config.longest_text(), 2048);
    for (const int64_t context : contexts_.empty() ? std::vector{usual} : contexts_) {
      require(!config.learned_positions || context <= config.longest_text(),
              "--context {} is more than the {} positions that this model has learned", context,
              config.longest_text());
      // A run validates on whole sequences, and perhaps on only the first few.
      const int64_t validated =
          !run ? all
               : usual * std::min(all / usual, run->eval_windows > 0 ? run->eval_windows : all);
      const int64_t count = std::min(std::max(validated, context), all);
      const auto [loss, by_position] =
          text_loss(model, corpus, first, count, context, reading_display(named));
      end_progress();
      if (count < context && !contexts_.empty())
        print_note("There are only {} tokens to predict, so no sequence reaches --context {}.\n",
                   count, context);
      rows.push_back(
          {{"context", context},
           {"loss", loss},
           {"perplexity", std::exp(loss)},
           {"tokens", count},
           {"loss_by_position", by_position},
           {"bits_per_byte", has_tokenizer ? bits_per_byte(loss, corpus, first + 1, count,
                                                           tokenizer, options_.end_token)
                                           : NAN}});
    }
    return rows;
  }

  std::vector<Json> of_task(const fs::path& checkpoint, RunSetup setup, const fs::path& run) {
    require(fs::exists(checkpoint), "the run in {} has saved no model", run.string());
    IdleFlags idle = idle_text_flags(task_named(setup.task), files_at(data_), options_.format);
    idle.merge(IdleFlags(task_named(setup.task).ignored_flags));
    idle.merge(task_flags_.idle_for(setup.task));
    idle["tokenizer"] = "it is for text";
    if (!task_named(setup.task).reads_files) idle["data"] = "this task reads no files";
    call_.refuse_idle(idle);
    task_flags_.override_in(setup, call_.given);
    setup.machine = source_.machine;
    setup.dtype = source_.dtype;
    if (data_.empty()) {
      setup = with_own_data(setup, run);
    } else {
      setup.files = {setup.initial_files.empty() ? files_at(setup.data) : Files(), files_at(data_)};
      setup.val_data = data_;
      setup.eval_windows = 0;
      setup.encoding = encoding_;
      setup.data_format = options_.format;
      setup.source_lang = source_lang_;
      setup.target_lang = target_lang_;
    }
    std::vector<Json> rows;
    for (const int64_t context : contexts_.empty() ? std::vector{setup.model.context} : contexts_) {
      setup.model.context = context;
      const Trainer trainer(setup);
      restore_checkpoint(checkpoint, trainer);
      for (const std::string& note : trainer.task().notes()) {
        if (noted_.insert(note).second) print_note("{}", wrapped(note));
      }
      Json& row = rows.emplace_back(trainer.validate());
      if (!idle.contains("context")) row["context"] = context;
      for (const auto& [flag, value] : task_flags_.values) {
        if (call_.given.contains(flag))
          row["flags"][json_key(flag)] = settings_to_json(setup.table()).at(json_key(flag));
      }
    }
    return rows;
  }

  Invocation& call_;
  Setting::Words data_;
  std::string lengths_, encoding_ = "UTF-8", source_lang_, target_lang_;
  std::vector<int64_t> contexts_;
  CorpusOptions options_;
  ModelSettings source_;
  TaskFlags task_flags_ = {.only_decoding = false};
  std::set<std::string> noted_;
  std::optional<Corpus> text_;  // the last that was read
  Json text_key_;
};

// Each row also says which run it is of. A run that has saved no model is left out.
std::vector<Json> rows_of_sweep(Evaluator& evaluator) {
  const SweepResults sweep = read_sweep(evaluator.name);
  std::vector<Json> rows;
  for (const auto& run : sweep.runs) {
    if (!fs::exists(run->folder / "model")) {
      print_note("{} has saved no model, so it is left out.\n", run->name);
      continue;
    }
    for (Json& row : evaluator.rows_for(run->folder)) {
      row.update({{"run", run->name},
                  {"lr", run->lr},
                  {"seed", run->seed},
                  {"status", run->status},
                  {"settings", sweep.variants[run->variant].settings}});
      rows.push_back(row);
    }
  }
  require(!rows.empty(), "no run of the sweep in {} has saved a model", evaluator.name);
  return rows;
}

void print_rows(const std::vector<Json>& rows) {
  std::set<std::string> keys, scores;
  for (const Json& row : rows) {
    for (const auto& entry : row.items())
      (entry.value().is_number_float() ? scores : keys).insert(entry.key());
  }
  std::vector<std::string> columns = {"run", "context"};
  std::erase_if(columns, [&](const std::string& column) { return !keys.contains(column); });
  columns.emplace_back("loss");
  std::ranges::copy_if(scores, std::back_inserter(columns),
                       [](const std::string& name) { return name != "lr" && name != "loss"; });
  std::vector<std::vector<std::string>> lines = {columns};
  for (const Json& row : rows) {
    lines.emplace_back();
    for (const std::string& column : columns) {
      const Json cell = row.value(column, Json("-"));
      lines.back().push_back(cell.is_number_float() ? fmt::format("{:.4f}", cell.get<double>())
                                                    : value_text(cell));
    }
  }
  print_result("{}", table_text(lines));
}

}  // namespace

ExitStatus eval(Invocation& call) {
  Evaluator evaluator(call);
  const bool is_sweep = fs::exists(fs::path(evaluator.name) / "sweep.json");
  const std::vector<Json> rows =
      is_sweep ? rows_of_sweep(evaluator) : evaluator.rows_for(evaluator.name);
  if (is_sweep || holds_run(evaluator.name)) if_writable([&] { write_own_report(evaluator.name); });
  call.json ? fmt::print("{}", json_line({{"results", rows}})) : print_rows(rows);
  return done;
}

}  // namespace clearhead::cli
