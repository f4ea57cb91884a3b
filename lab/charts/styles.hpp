// The files of lab/charts/assets/, which CMake builds into the library.
#pragma once

namespace clearhead::charts {

extern const char *const chart_css, *const dark_css;

// When dark_css applies. Paper is white, so a printed chart is light whatever the screen is.
constexpr const char* when_dark = "screen and (prefers-color-scheme: dark)";

}  // namespace clearhead::charts
