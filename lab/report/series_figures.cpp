#include "autograd/ops.hpp"
#include "lab/charts/chart.hpp"
#include "lab/report/head_figures.hpp"

namespace clearhead::reporting {

Figures series_figures(const std::vector<Inspection>& all) {
  // A folder's own model comes after its checkpoints, with no step. Models with none are numbered.
  std::vector<Inspection> series = all;
  const auto has_step = [](const Inspection& found) { return found.step.has_value(); };
  if (!series.back().step && series.size() > 2 &&
      std::all_of(series.begin(), series.end() - 1, has_step))
    series.pop_back();
  const bool by_step = std::all_of(series.begin(), series.end(), has_step);
  const Quantity x = by_step ? Quantity{"step", "step", Scale::linear}
                             : Quantity{"model, in the order given", "model", Scale::linear};
  const auto line = [&](std::string name, size_t style,
                        const std::function<double(const Inspection&)>& value) {
    Series drawn = {std::move(name), style};
    for (const Inspection& found : series)
      drawn.points.push_back(
          {static_cast<double>(by_step ? found.step.value_or(0) : std::ssize(drawn.points) + 1),
           value(found)});
    return drawn;
  };

  Figures figures = {
      draw_lines({{"loss", "Loss", ""},
                  "measure",
                  x,
                  {"loss (nats)", "loss"},
                  {line("loss", 0, [](const Inspection& found) { return found.loss; })}})};
  const auto layers_of = [](const Inspection& found) {
    return static_cast<size_t>(found.heads.at("entropy").size(0));
  };
  const bool are_alike = std::all_of(series.begin(), series.end(), [&](const Inspection& found) {
    return layers_of(found) == layers_of(series[0]);
  });
  const LayerGroups groups = {are_alike ? layers_of(series[0]) : 1};
  const auto draw = [&](const HeadMeasure& measure) {
    const bool takes_lowest = measure.name == std::string_view("entropy");
    Chart chart = {{measure.name, measure.title,
                    takes_lowest ? "Of the lowest head." : "Of the highest head."},
                   "layers",
                   x,
                   {measure.name, measure.name}};
    for (size_t group = 0; group < groups.count(); ++group) {
      const auto first = static_cast<int64_t>(groups.first_of(group)),
                 end = static_cast<int64_t>(groups.first_of(group + 1));
      const std::string name = !are_alike         ? "all layers"
                               : end - first == 1 ? fmt::format("layer {}", first)
                                                  : fmt::format("layers {} to {}", first, end - 1);
      chart.series.push_back(line(name, group, [&](const Inspection& found) {
        const Tensor &whole = found.heads.at(measure.name),
                     heads = are_alike ? slice(whole, 0, first, end) : whole;
        return (takes_lowest ? amin(heads) : amax(heads)).item();
      }));
    }
    figures.push_back(draw_lines(chart));
  };
  std::for_each(text_measures.begin(), text_measures.end(), draw);
  std::for_each(job_measures.begin(), job_measures.end(), draw);
  return figures;
}

}  // namespace clearhead::reporting
