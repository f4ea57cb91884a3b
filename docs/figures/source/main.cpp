// draw_figures FOLDER
#include <fstream>

#include "docs/figures/source/figures.hpp"

int main(int argc, char** argv) try {
  using namespace clearhead::charts;
  clearhead::require(argc == 2, "give the folder to draw into, such as docs/figures");
  for (const Figures& figures : {lesson_diagrams(), lesson_plots()}) {
    for (const Figure& figure : figures) {
      const std::string path = fmt::format("{}/lesson_{}.svg", argv[1], figure.caption.name);
      clearhead::require((std::ofstream(path) << standalone_svg(figure)).good(), "cannot write {}",
                         path);
    }
  }
} catch (const std::exception& error) {
  fmt::print(stderr, "draw_figures: {}\n", error.what());
  return 1;
}
