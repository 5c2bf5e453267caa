# attend_require(NAME) takes a dependency from the system, or else fetches a pinned version.
include(FetchContent)

macro(attend_require name)
  find_package(${name} QUIET)
  if(NOT ${name}_FOUND)
    cmake_language(CALL attend_fetch_${name})
  endif()
endmacro()
