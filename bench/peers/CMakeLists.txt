add_executable(peers_worker worker.cpp model_jobs.cpp operation_jobs.cpp)
target_link_libraries(peers_worker PRIVATE attend_internal)

if(CMAKE_SYSTEM_NAME STREQUAL Linux AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_library(hold_to_avx2 MODULE hold_to_avx2.cpp)
  set_target_properties(hold_to_avx2 PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
endif()
