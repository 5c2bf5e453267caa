// attend's side of the comparison. The one argument is a JSON object that names a job and its settings.
// Each line of input is a request, and gets one line in reply:
//   {"calls": [[text, ...], ...]}   makes one call for each list of texts, and replies with their seconds
//   {"save_output": path}           writes the last call's result as raw floats
#include <chrono>
#include <fstream>
#include <iostream>
#include <string>

#include "attend/runtime/thread_pool.hpp"
#include "job.hpp"

namespace {

using attend::Json;

Json answer(const peers::Job& job, const Json& request) {
  if (request.contains("save_output")) {
    const std::vector<float> values = job.output();
    std::ofstream(request.at("save_output").get<std::string>(), std::ios::binary)
        .write(reinterpret_cast<const char*>(values.data()), std::ssize(values) * sizeof(float));
    return values.size();
  }
  std::vector<double> seconds;
  for (const Json& call : request.at("calls")) {
    std::vector<std::string_view> texts;
    for (const Json& text : call) texts.emplace_back(text.get_ref<const std::string&>());
    const auto start = std::chrono::steady_clock::now();
    job.call(texts);
    seconds.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return seconds;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw attend::Error("this program is started by bench/peers/run or bench/gpu/compare.py");
  std::ios::sync_with_stdio(false);
  const attend::Config settings(attend::File::borrow("the job", argv[1]));
  const auto executor = std::make_shared<attend::ThreadPool>(settings.get<int>("threads"));
  std::optional<peers::Job> job = peers::model_job(settings, executor);
  if (!job) job = peers::operation_job(settings, executor);
  if (!job) throw attend::Error("there is no job ", settings.get<std::string>("job"));
  for (std::string line; std::getline(std::cin, line);)
    std::cout << answer(*job, Json::parse(line)) << '\n' << std::flush;
} catch (const std::exception& error) {
  std::cerr << "peers_worker: " << error.what() << '\n';
  return 1;
}
