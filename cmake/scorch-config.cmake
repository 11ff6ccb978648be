# find_package(scorch) gives the target scorch::scorch, which brings LibTorch with it.
include(CMakeFindDependencyMacro)
find_dependency(Torch)
include(${CMAKE_CURRENT_LIST_DIR}/scorch-targets.cmake)
