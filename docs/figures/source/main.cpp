// draw_figures FOLDER            draws the lessons' figures
// draw_figures FOLDER RESULTS    draws Swin's accuracy with larger windows
#include <fstream>

#include "docs/figures/source/figures.hpp"

int main(int argc, char** argv) try {
  using namespace clearhead::charts;
  clearhead::require(argc == 2 || argc == 3, "give the folder to draw into, such as docs/figures");
  const auto draw = [&](const char* prefix, const Figures& figures) {
    for (const Figure& figure : figures) {
      const std::string path = fmt::format("{}/{}_{}.svg", argv[1], prefix, figure.caption.name);
      clearhead::require((std::ofstream(path) << standalone_svg(figure)).good(), "cannot write {}",
                         path);
    }
  };
  if (argc == 3) {
    draw("swin", window_figures(argv[2]));
    return 0;
  }
  for (const Figures& figures : {lesson_diagrams(), lesson_plots(), vision_figures()})
    draw("lesson", figures);
} catch (const std::exception& error) {
  fmt::print(stderr, "draw_figures: {}\n", error.what());
  return 1;
}
