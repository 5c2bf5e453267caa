add_executable(peers_worker EXCLUDE_FROM_ALL worker.cpp model_jobs.cpp operation_jobs.cpp)
target_link_libraries(peers_worker PRIVATE attend_internal)

# All that bench/peers/run starts.
add_custom_target(peers_programs)
add_dependencies(peers_programs peers_worker bench_peak)
if(TARGET attend_cli)
  add_dependencies(peers_programs attend_cli)
endif()
add_dependencies(benchmarks peers_programs)

if(CMAKE_SYSTEM_NAME STREQUAL Linux AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_library(hold_to_avx2 MODULE EXCLUDE_FROM_ALL hold_to_avx2.cpp)
  set_target_properties(hold_to_avx2 PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  add_dependencies(peers_programs hold_to_avx2)
endif()
