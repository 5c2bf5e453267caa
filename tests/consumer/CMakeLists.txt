# A user's project, built against an installed attend by tests/consumer/run.cmake.
cmake_minimum_required(VERSION 3.24)
project(consumer CXX)

find_package(attend 0.1 REQUIRED)
add_executable(sentiment ../../examples/sentiment.cpp)
target_link_libraries(sentiment PRIVATE attend::attend)
