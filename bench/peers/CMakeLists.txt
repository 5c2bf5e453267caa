add_executable(peers_worker worker.cpp model_jobs.cpp operation_jobs.cpp)
target_link_libraries(peers_worker PRIVATE attend_internal)
