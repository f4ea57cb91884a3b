#include "lab/runs/changed_model.hpp"

#include "autograd/record.hpp"
#include "lab/models/model_folder.hpp"
#include "lab/models/weight_files.hpp"
#include "lab/training/calibration.hpp"

namespace clearhead {
namespace {

// On the first 2,048 or so held-out tokens.
double quick_loss(const GPT& model, const Trainer& trainer) {
  const RunSetup& run = trainer.settings();
  const NoGrad only_measuring;
  const int64_t windows =
      std::clamp<int64_t>(2048 / run.model.context, 1, trainer.validation_size());
  const int64_t at_once = run.batch / run.accumulate / run.ranks.count();
  double total = 0;
  for (int64_t first = 0; first < windows; first += at_once) {
    const int64_t count = std::min(at_once, windows - first);
    Pass pass;
    model.loss(run.corpus().held_out_windows(first, count).to(model.device()), pass);
    total += pass.metric("loss").item() * static_cast<double>(count);
  }
  return total / static_cast<double>(windows);
}

}  // namespace

void weigh_change(const std::filesystem::path& folder, const Trainer& trainer,
                  const std::function<void(const std::string&)>& say) {
  const RunSetup& run = trainer.settings();
  if (!run.is_text()) return;
  const GPT& model = trainer.text()->gpt();
  if (same_forward_pass(description_in(folder, run.plugins),
                        {model.config(), trainer.text()->started().needed, run.plugin_flags}))
    return;
  const GPT original = load_model(folder, run.plugins);
  original.to(run.machine.device);
  const double before = quick_loss(original, trainer), after = quick_loss(model, trainer);
  say(fmt::format(
      "The forward pass has changed: the held-out loss was {:.4f} before, and is {:.4f} after.",
      before, after));
  if (new_gains(model, original).empty()) return;
  if (run.calibrate == 0)
    return say(
        "--calibrate 20 would first fit the new gains alone, to change the model as little as it "
        "can.");
  say(fmt::format("Calibrating, which takes about as long as {} steps.", 3 * run.calibrate / 2));
  calibrate(trainer, original);
  const double fitted = quick_loss(model, trainer);
  say(fmt::format("After calibrating on {} batches, the loss is {:.4f}{}.", run.calibrate, fitted,
                  after > before ? fmt::format(", which wins back {:.0f}% of what was lost",
                                               100 * (after - fitted) / (after - before))
                                 : ""));
}

}  // namespace clearhead
