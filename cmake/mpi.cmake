# scorch_mpi: the module through which the program works under a launcher. It is built where MPI is found,
# and has NCCL where LibTorch has CUDA. -DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON leaves it out.
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
if(NOT MPI_FOUND)
  message(STATUS "No MPI: scorch will run as a single process only")
  return()
endif()

add_library(scorch_mpi MODULE ${PROJECT_SOURCE_DIR}/src/mpi/mpi_world.cpp)
target_link_libraries(scorch_mpi PRIVATE scorch scorch_settings MPI::MPI_CXX)
add_dependencies(scorch_program scorch_mpi)

if(TARGET torch_cuda)
  find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
  find_library(NCCL_LIBRARY nccl HINTS ${CUDAToolkit_LIBRARY_DIR})
  if(NCCL_INCLUDE_DIR AND NCCL_LIBRARY)
    target_compile_definitions(scorch_mpi PRIVATE SCORCH_NCCL)
    target_include_directories(scorch_mpi SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
    target_link_libraries(scorch_mpi PRIVATE ${NCCL_LIBRARY})
  else()
    message(WARNING "No NCCL: scorch will train on one GPU only")
  endif()
endif()
