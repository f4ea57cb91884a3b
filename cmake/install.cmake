# What `cmake --install` and CPack put on a machine: the command, the libraries and their public headers.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(header_folder ${CMAKE_INSTALL_INCLUDEDIR}/clearhead)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/clearhead)

install(TARGETS clearhead_core EXPORT clearhead INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
set_target_properties(clearhead_core PROPERTIES EXPORT_NAME core)
foreach(library IN LISTS clearhead_fetched_libraries)
  install(TARGETS ${library} EXPORT clearhead)
endforeach()
if(TARGET clearhead_fmt)  # the public headers include it, and it must not replace the system's copy
  install(DIRECTORY ${clearhead_fmt_folders}/fmt DESTINATION ${header_folder}/fetched)
  target_include_directories(clearhead_fmt INTERFACE $<INSTALL_INTERFACE:${header_folder}/fetched>)
endif()
if(CLEARHEAD_LAB)
  install(TARGETS clearhead clearhead_command EXPORT clearhead)
  set_target_properties(clearhead_command PROPERTIES EXPORT_NAME command)
endif()
install(EXPORT clearhead NAMESPACE clearhead:: FILE clearhead-targets.cmake
  DESTINATION ${package_folder})
install(FILES LICENSE README.md TYPE DOC)

foreach(header IN LISTS public_headers)
  cmake_path(GET header PARENT_PATH folder)
  install(FILES ${header} DESTINATION ${header_folder}/${folder})
endforeach()

configure_file(cmake/clearhead-config.cmake.in package/clearhead-config.cmake @ONLY)
write_basic_package_version_file(package/clearhead-config-version.cmake
  COMPATIBILITY AnyNewerVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${package_folder})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_CONTACT "Clearhead's maintainers")
  set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Tensors, autograd and a small Transformer, made to be read")
  set(CPACK_PACKAGE_DESCRIPTION "A C++20 library and a command for studying attention instabilities.")
  find_program(DPKG_SHLIBDEPS dpkg-shlibdeps)
  if(DPKG_SHLIBDEPS)
    list(APPEND CPACK_GENERATOR DEB)
  endif()
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  # The library is static, so a program that links it links these too.
  set(CPACK_DEBIAN_PACKAGE_DEPENDS
    "libbz2-dev, libfmt-dev, libhwy-dev, libicu-dev, liblzma-dev, libonig-dev, libzstd-dev, zlib1g-dev")
  string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", libexif-dev, libjpeg-dev, libpng-dev")
  if(CLEARHEAD_ONEDNN AND ONEDNN_LIBRARY)
    string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", libdnnl-dev")
  endif()
  if(clearhead_has_mpi)
    string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", mpi-default-dev | libopenmpi-dev | libmpich-dev")
  endif()
  include(CPack)
endif()
