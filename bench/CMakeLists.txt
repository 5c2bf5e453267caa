attend_require(benchmark)

# They take minutes to compile, so only this target builds them all.
add_custom_target(benchmarks)

file(GLOB benchmarks CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS benchmarks)
  get_filename_component(name ${source} NAME_WE)
  add_executable(bench_${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(bench_${name} PRIVATE attend_internal benchmark::benchmark_main)
  add_dependencies(benchmarks bench_${name})
endforeach()

add_subdirectory(peers)
