# attend_require(NAME) takes a dependency from the system, or else fetches a pinned version.

macro(attend_require name)
  if(COMMAND attend_find_${name})
    cmake_language(CALL attend_find_${name})
  else()
    find_package(${name} QUIET)
  endif()
  if(NOT ${name}_FOUND)
    cmake_language(CALL attend_fetch_${name})
  endif()
endmacro()

# Downloads the sources into ${name}_SOURCE_DIR, and leaves their own CMake project alone.
macro(attend_download name repository tag)
  include(FetchContent)
  string(TOLOWER ${name} lower_name)
  if(NOT ${lower_name}_POPULATED)
    message(STATUS "${name} is not installed: fetching ${tag}")
  endif()
  FetchContent_Declare(${name} GIT_REPOSITORY ${repository} GIT_TAG ${tag} SOURCE_SUBDIR no-project)
  FetchContent_MakeAvailable(${name})
endmacro()

function(attend_header_library target folder)
  if(NOT TARGET ${target})
    add_library(${target} INTERFACE IMPORTED GLOBAL)
    target_include_directories(${target} INTERFACE ${folder})
  endif()
endfunction()

# Builds a dependency's own project, as static libraries that are not installed. Further arguments are its
# options that are turned off.
function(attend_build_project target folder)
  if(NOT TARGET ${target})
    set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
    foreach(option BUILD_SHARED_LIBS BUILD_TESTING ${ARGN})
      set(${option} OFF)
    endforeach()
    string(MAKE_C_IDENTIFIER ${target} name)
    add_subdirectory(${folder} ${FETCHCONTENT_BASE_DIR}/${name}-objects EXCLUDE_FROM_ALL SYSTEM)
  endif()
endfunction()

function(attend_c_library target folder)
  if(NOT TARGET ${target})
    string(MAKE_C_IDENTIFIER attend_${target} name)
    list(TRANSFORM ARGN PREPEND ${folder}/)
    add_library(${name} STATIC EXCLUDE_FROM_ALL ${ARGN})
    target_include_directories(${name} SYSTEM PUBLIC ${folder})
    add_library(${target} ALIAS ${name})
  endif()
endfunction()

# Asking for 3.4 would reject 5, and a version range fails on 3.4.0, so the version is compared afterwards.
macro(attend_find_Eigen3)
  if(TARGET Eigen3::Eigen)
    set(Eigen3_FOUND TRUE)
  else()
    find_package(Eigen3 QUIET NO_MODULE)
    if(Eigen3_FOUND AND Eigen3_VERSION VERSION_LESS 3.4)
      message(FATAL_ERROR "attend needs Eigen 3.4 or later, and ${Eigen3_DIR} has ${Eigen3_VERSION}. "
                          "To fetch it instead, pass -DCMAKE_DISABLE_FIND_PACKAGE_Eigen3=ON.")
    endif()
  endif()
endmacro()

macro(attend_find_nlohmann_json)
  if(TARGET nlohmann_json::nlohmann_json)
    set(nlohmann_json_FOUND TRUE)
  else()
    find_package(nlohmann_json 3.10 QUIET)
  endif()
endmacro()

# Some systems package GoogleMock apart from GoogleTest.
macro(attend_find_GTest)
  find_path(ATTEND_GMOCK_HEADERS gmock/gmock.h)
  if(ATTEND_GMOCK_HEADERS)
    find_package(GTest QUIET)
  endif()
endmacro()

# libcsv has no CMake package.
macro(attend_find_libcsv)
  find_path(ATTEND_CSV_HEADERS csv.h)
  find_library(ATTEND_CSV_LIBRARY csv)
  if(ATTEND_CSV_HEADERS AND ATTEND_CSV_LIBRARY AND NOT CMAKE_DISABLE_FIND_PACKAGE_libcsv)
    set(libcsv_FOUND TRUE)
    attend_header_library(libcsv::libcsv ${ATTEND_CSV_HEADERS})
    target_link_libraries(libcsv::libcsv INTERFACE ${ATTEND_CSV_LIBRARY})
  endif()
endmacro()

macro(attend_fetch_Eigen3)
  attend_download(Eigen3 https://gitlab.com/libeigen/eigen.git 5.0.1)
  attend_header_library(Eigen3::Eigen ${eigen3_SOURCE_DIR})
endmacro()

macro(attend_fetch_nlohmann_json)
  attend_download(nlohmann_json https://github.com/nlohmann/json.git v3.12.0)
  attend_header_library(nlohmann_json::nlohmann_json ${nlohmann_json_SOURCE_DIR}/include)
endmacro()

macro(attend_fetch_CLI11)
  attend_download(CLI11 https://github.com/CLIUtils/CLI11.git v2.7.2)
  attend_header_library(CLI11::CLI11 ${cli11_SOURCE_DIR}/include)
endmacro()

macro(attend_fetch_GTest)
  attend_download(GTest https://github.com/google/googletest.git v1.18.0)
  attend_build_project(GTest::gtest ${gtest_SOURCE_DIR} INSTALL_GTEST)
endmacro()

macro(attend_fetch_benchmark)
  attend_download(benchmark https://github.com/google/benchmark.git v1.9.5)
  attend_build_project(benchmark::benchmark ${benchmark_SOURCE_DIR}
    BENCHMARK_ENABLE_TESTING BENCHMARK_ENABLE_INSTALL BENCHMARK_ENABLE_WERROR)
endmacro()

# TLS comes from the system's OpenSSL.
macro(attend_fetch_CURL)
  attend_download(CURL https://github.com/curl/curl.git curl-8_23_0)
  set(HTTP_ONLY ON)
  attend_build_project(CURL::libcurl ${curl_SOURCE_DIR}
    BUILD_CURL_EXE BUILD_EXAMPLES BUILD_LIBCURL_DOCS BUILD_MISC_DOCS ENABLE_CURL_MANUAL CURL_ENABLE_EXPORT_TARGET
    CURL_USE_LIBPSL CURL_USE_LIBSSH2 USE_LIBIDN2 USE_NGHTTP2 CURL_ZLIB CURL_BROTLI CURL_ZSTD)
endmacro()

# zlib's own project renames a file in its source folder, so its sources are listed here.
macro(attend_fetch_ZLIB)
  enable_language(C)
  attend_download(ZLIB https://github.com/madler/zlib.git v1.3.2)
  attend_c_library(ZLIB::ZLIB ${zlib_SOURCE_DIR}
    adler32.c crc32.c deflate.c inffast.c inflate.c inftrees.c trees.c zutil.c)
endmacro()

macro(attend_fetch_libcsv)
  enable_language(C)
  attend_download(libcsv https://github.com/rgamble/libcsv.git b1d5212831842ee5869d99bc208a21837e4037d5)
  attend_c_library(libcsv::libcsv ${libcsv_SOURCE_DIR} libcsv.c)
endmacro()
