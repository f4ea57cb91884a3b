#include "lab/training/schedule.hpp"

#include "nn/optim/schedule.hpp"

namespace clearhead {

double rate_at(const RunSettings& run, int64_t step) {
  CosineSchedule cosine = {run.lr, run.steps, run.warmup};
  if (run.final_lr >= 0) cosine.floor = run.final_lr;
  if (step < run.warmup) return cosine.rate(step);  // they all warm up alike
  const auto progress_from = [&](int64_t start) {
    return step <= start ? 0
                         : std::min(static_cast<double>(step - start) /
                                        static_cast<double>(run.steps - start),
                                    1.0);
  };
  switch (run.schedule) {
    case ScheduleKind::constant: return run.lr;
    case ScheduleKind::linear: return std::lerp(run.lr, cosine.floor, progress_from(run.warmup));
    case ScheduleKind::wsd: {  // it falls as 1 − √p (Hägele et al., arXiv 2405.18392)
      const int64_t falling = std::llround(run.cooldown * static_cast<double>(run.steps));
      return std::lerp(run.lr, cosine.floor,
                       std::sqrt(progress_from(std::max(run.steps - falling, run.warmup))));
    }
    case ScheduleKind::cosine: break;
  }
  return cosine.rate(step);
}

}  // namespace clearhead
