// What runtime/system.hpp does on Windows. scripts/check-windows builds it.
#include <attend/io.hpp>
#include <attend/runtime/cpu_count.hpp>
#include <iostream>

#if defined(_WINDOWS_) || defined(max) || defined(near) || defined(ERROR)
#error "attend's headers leak the macros of <windows.h>"
#endif

#include <windows.h>  // its declarations must agree with those of runtime/system.hpp

namespace {

void expect(bool holds, const char* what) {
  if (!holds) throw attend::Error("failed: ", what);
}

}  // namespace

int main() try {
  const std::filesystem::path folder = std::filesystem::temp_directory_path() / u8"attend-模型-é";
  const std::filesystem::path config = folder / "config.json";
  remove_all(folder);

  for (const std::string_view text : {"first\r\n\x1a\n", "second"}) {
    attend::ModelWriter(folder, true).write({{"config.json", {text}}, {"model.safetensors", {}}});
    const attend::File file = attend::ModelFiles(folder).open("config.json");
    expect(file.bytes() == text, "a model is written, replaced and read");
  }
  expect(GetFileAttributesW(config.c_str()) != INVALID_FILE_ATTRIBUTES, "Windows knows the name");
  expect(attend::File::open(folder / "model.safetensors").bytes().empty(), "an empty file is read");
  attend::replace_file(config, {"third"});
  expect(attend::File::open(config).bytes() == "third", "a file is replaced");
  remove_all(folder);

  std::string message;
  try {
    attend::File::open(config);
  } catch (const attend::FileError& error) {
    message = error.what();
  }
  expect(message.contains("attend-模型-é"), "an error names the file in UTF-8");

  expect(attend::os::process_id() == static_cast<long>(GetCurrentProcessId()), "the process id");
  SetProcessAffinityMask(GetCurrentProcess(), 1);
  expect(attend::usable_cpus() == 1, "the affinity mask counts");
  std::cout << "files, names and CPUs work\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
