set(MPI_CXX_SKIP_MPICXX ON)  # the C interface is enough
find_package(MPI QUIET COMPONENTS CXX)

file(GLOB examples CONFIGURE_DEPENDS *.cpp)
if(NOT MPI_FOUND)
  list(FILTER examples EXCLUDE REGEX "/mpi_finetune.cpp$")
endif()
foreach(source IN LISTS examples)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE attend_internal)
  target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:-O1>)  # their time goes to the kernels, which are linked in
endforeach()

# These read their data and find their model as the command does.
target_link_libraries(imdb_finetune PRIVATE attend_cli_support)
if(MPI_FOUND)
  target_link_libraries(mpi_finetune PRIVATE attend_cli_support MPI::MPI_CXX)
endif()
