attend_require(CLI11)
attend_require(CURL)
attend_require(ZLIB)
attend_require(libcsv)
find_package(Iconv REQUIRED)
find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto)

# Readers, progress, output and the hub, for the command and other examples. It instantiates no model.
file(GLOB support_sources CONFIGURE_DEPENDS
  data/*.cpp explain/*.cpp hub/*.cpp results/*.cpp support/*.cpp training/*.cpp)
add_library(attend_cli_support STATIC ${support_sources})
target_include_directories(attend_cli_support PUBLIC .)
target_link_libraries(attend_cli_support
  PUBLIC attend_internal PRIVATE libcsv::libcsv ZLIB::ZLIB Iconv::Iconv ${CMAKE_DL_LIBS})

# The system's libcurl is opened at the first download, to keep start-up short. A fetched one is linked in.
if(CURL_FOUND)
  set(curl_library $<IF:$<PLATFORM_ID:Darwin>,libcurl.4.dylib,libcurl.so.4>)
  target_compile_definitions(attend_cli_support PRIVATE ATTEND_CURL_LIBRARY="${curl_library}")
  target_include_directories(attend_cli_support SYSTEM PRIVATE
    $<TARGET_PROPERTY:CURL::libcurl,INTERFACE_INCLUDE_DIRECTORIES>)
else()
  target_link_libraries(attend_cli_support PRIVATE CURL::libcurl)
endif()

# So is OpenSSL's libcrypto, which checks downloads.
string(REGEX MATCH "^[0-9]+" crypto_version ${OPENSSL_VERSION})
set(crypto_library $<IF:$<PLATFORM_ID:Darwin>,${OPENSSL_CRYPTO_LIBRARY},libcrypto.so.${crypto_version}>)
target_compile_definitions(attend_cli_support PRIVATE ATTEND_CRYPTO_LIBRARY="${crypto_library}")
target_include_directories(attend_cli_support SYSTEM PRIVATE ${OPENSSL_INCLUDE_DIR})

file(GLOB command_sources CONFIGURE_DEPENDS commands/*.cpp)
add_executable(attend_cli main.cpp ${command_sources})
set_target_properties(attend_cli PROPERTIES OUTPUT_NAME attend)
target_link_libraries(attend_cli PRIVATE attend_cli_support CLI11::CLI11)

# Four units in all: the support library, the subcommands that run models, the one that trains, and the flags.
set_target_properties(attend_cli attend_cli_support PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
set_source_files_properties(commands/train.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(main.cpp PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON COMPILE_DEFINITIONS ATTEND_COMMAND_VERSION="${PROJECT_VERSION}"
  COMPILE_OPTIONS -Wno-free-nonheap-object)  # g++ 16 warns falsely about CLI11's get_options

attend_list_instruction_sets()
if(sets AND NOT ATTEND_ARCH STREQUAL portable)
  list(GET sets 0 oldest)
  attend_kernel_unit(processor_check processor_check.cpp ${${oldest}_flags} -Wall -Wextra)
  target_sources(attend_cli PRIVATE $<TARGET_OBJECTS:processor_check>)
endif()
