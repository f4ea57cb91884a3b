// The files of lab/report/assets/, which CMake builds into the library.
#pragma once

namespace clearhead::reporting {

extern const char *const page_css, *const page_js;

}  // namespace clearhead::reporting
