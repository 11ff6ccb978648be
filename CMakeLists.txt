cmake_minimum_required(VERSION 3.25)
project(scorch VERSION 0.1.0 DESCRIPTION "Score-based diffusion models on LibTorch" LANGUAGES CXX)

option(SCORCH_BUILD_PROGRAM "Build the scorch program, which needs libvips and CLI11" ${PROJECT_IS_TOP_LEVEL})
option(SCORCH_BUILD_TESTS "Define the tests; the target `tests` builds them" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

include(cmake/folders.cmake)

find_package(Torch REQUIRED)
find_package(OpenMP REQUIRED)
find_package(hwy REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(spdlog REQUIRED)
find_package(ZLIB REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
target_link_libraries(scorch_settings INTERFACE torch nlohmann_json::nlohmann_json spdlog::spdlog)

# The library: all that sampling and training on tensors need.
add_library(scorch SHARED)
add_library(scorch::scorch ALIAS scorch)
target_compile_features(scorch PUBLIC cxx_std_20)
target_include_directories(scorch PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(scorch PUBLIC torch)
scorch_add_folder(scorch base LINK PkgConfig::xxhash)
scorch_add_folder(scorch process)
scorch_add_folder(scorch ops)
scorch_add_folder(scorch ops/cpu SEPARATE LINK hwy::hwy OpenMP::OpenMP_CXX)
scorch_add_folder(scorch nn)
scorch_add_folder(scorch sample)
scorch_add_folder(scorch io LINK ZLIB::ZLIB OpenMP::OpenMP_CXX)
scorch_add_folder(scorch model)
scorch_add_folder(scorch train)
scorch_add_folder(scorch api)

if(SCORCH_BUILD_PROGRAM)
  find_package(CLI11 REQUIRED)
  pkg_check_modules(vips REQUIRED IMPORTED_TARGET vips-cpp)

  # What only the program needs: users' files, pictures and run folders.
  add_library(scorch_app STATIC)
  target_link_libraries(scorch_app PUBLIC scorch)
  scorch_add_folder(scorch_app image LINK PkgConfig::vips OpenMP::OpenMP_CXX)
  scorch_add_folder(scorch_app data LINK OpenMP::OpenMP_CXX)
  scorch_add_folder(scorch_app run)
  scorch_add_folder(scorch_app eval)

  add_executable(scorch_program)
  set_target_properties(scorch_program PROPERTIES OUTPUT_NAME scorch)
  target_link_libraries(scorch_program PRIVATE scorch_app)
  scorch_add_folder(scorch_program cli LINK CLI11::CLI11)
  set_source_files_properties(src/cli/parser.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endif()

include(cmake/install.cmake)

if(SCORCH_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
